#include "pcomm/collective/executor.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

#include "absl/base/optimization.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective/argument_check.h"
#include "pcomm/collective/fold.h"
#include "pcomm/collective/one_way.h"
#include "pcomm/core/group.h"

namespace pcomm::collective_internal {
namespace {

using internal::Board;
using internal::BoardPost;

bool FitsHeader(size_t size) { return size <= sizeof(ChunkHeader::tiny); }

// A single number is the usual case, and is not worth a call to memmove.
void CopyTo(ByteSpan to, const std::byte* from) {
  if (to.size() == sizeof(uint64_t)) {
    std::memmove(to.data(), from, sizeof(uint64_t));
  } else if (!to.empty()) {
    std::memmove(to.data(), from, to.size());
  }
}

// Names the other end of a message.
struct Way {
  int peer;
  // Within a host, only whether it is that one matters.
  Lane lane = kCheckLane;
  int readers = 1;
  int parts = 1;
};

// Moves single messages for one collective. After the first that fails or would
// have to wait, it does nothing more.
class ChunkMover {
 public:
  ChunkMover(Routes& routes, const CollectiveArgs& args, CheckNews& news,
             const Deadline& deadline)
      : routes_(routes),
        topology_(routes.topology()),
        args_(args),
        news_(news),
        deadline_(deadline) {}

  bool stopped() const { return stopped_; }
  absl::Status& status() { return status_; }

  void Move(const Chunk& chunk, CollectiveOperation& operation) {
    const Step& step = *chunk.step;
    if (step.is_local()) return Check(operation.RunLocal(chunk));
    if (step.kind == StepKind::kFold) return Fold(chunk, operation);
    const Lane lane = step.in_check ? kCheckLane
                      : topology_.spans_hosts()
                          ? LaneOf(operation.schedule(), step, news_.limit)
                          : kCheckLane + 1;
    const auto fill = [&](ByteSpan into) {
      if (step.kind == StepKind::kDeal) return Deal(chunk, operation, into);
      const std::byte* const own = operation.SourceOf(step) + chunk.offset;
      if (step.kind == StepKind::kSend) return CopyTo(into, own);
      Take({step.from, lane, 1, step.parts}, into.size(),
           [&](const std::byte* data) {
             Apply(data, step.message, step.merges, own, into);
           });
    };
    if (step.kind == StepKind::kReceive)
      return fill({operation.TargetOf(step) + chunk.offset, chunk.size});
    Put({step.to, lane, step.readers, step.parts}, chunk.size * step.parts,
        fill);
  }

  // Has the next five leave the lane of the argument check.
  void SkipCheck() { lane_ = kCheckLane + 1; }

  // These five make it a Mover for argument_check.h.
  void Send(int to, ConstByteSpan data, int readers = 1) {
    Put({to, lane_, readers}, data.size(),
        [&](ByteSpan into) { CopyTo(into, data.data()); });
  }
  void Receive(int from, ByteSpan into) {
    Take({from, lane_}, into.size(),
         [&](const std::byte* data) { CopyTo(into, data); });
  }
  void Ignore(int from, ConstByteSpan like) {
    Take({from, lane_}, like.size(), [](const std::byte* /*data*/) {});
  }
  void Combine(int from, Operand message, ConstByteSpan own, ByteSpan into) {
    Take({from, lane_}, into.size(), [&](const std::byte* data) {
      Apply(data, message, /*merges=*/false, own.data(), into);
    });
  }
  static void Copy(ConstByteSpan from, ByteSpan to) {
    if (from.data() != to.data()) CopyTo(to, from.data());
  }

 private:
  WireArgs WireFor(Lane lane) const {
    WireArgs wire = args_.ToWire();
    if (lane != kCheckLane) wire.name_size = 0;
    return wire;
  }

  template <typename Fill>
  void Put(const Way& way, size_t size, Fill fill) {
    if (ABSL_PREDICT_FALSE(stopped_)) return;
    WireArgs wire = WireFor(way.lane);
    ConstByteSpan choices;
    if (way.lane == kCheckLane) {
      choices = news_.choices.bytes();
      wire.plan_choices = static_cast<uint8_t>(news_.choices.size());
      wire.chunk_limit = news_.limit.bits;
    }
    const size_t data_size = FitsHeader(size) ? 0 : size;
    const size_t length = data_size + choices.size() + wire.name_size;
    const auto compose = [&](ChunkHeader& header, std::byte* payload) {
      if (ABSL_PREDICT_FALSE(length > data_size))
        AppendTrailer(payload + data_size, choices, wire.name_size);
      // The reader polls the header's cache line, so that is written last.
      fill({data_size > 0 ? payload : header.tiny.data(), size});
      header.args = wire;
      return !stopped_;
    };
    const int local = topology_.LocalRankOf(way.peer);
    if (local == kNobody) return PutOnChannel(way, length, compose);
    Board& board = *routes_.board();
    const internal::Audience audience = {local, way.readers};
    BoardPost<std::byte> post;
    Check(board.Reserve(audience, length, deadline_, post));
    if (ABSL_PREDICT_FALSE(post.header == nullptr))
      return StopAt(board.blocked_on());
    // A board's header is aligned for this, and holds nothing else.
    if (compose(*reinterpret_cast<ChunkHeader*>(post.header),
                post.payload.data())) {
      board.Publish(audience, length, way.parts == 1 ? size : size / way.parts);
    }
  }

  template <typename Compose>
  [[gnu::noinline]] void PutOnChannel(const Way& way, size_t length,
                                      Compose compose) {
    PeerChannels::SendChannel* const channel =
        routes_.channels().To(way.peer, way.lane, status_);
    if (ABSL_PREDICT_FALSE(channel == nullptr)) return StopAt({});
    internal::RawLoan loan;
    Check(channel->sender.Reserve(deadline_, loan));
    if (loan.empty()) return StopAt(WaitTargetOf(channel->sender.get()));
    if (!compose(loan.header<ChunkHeader>(), loan.payload())) return;
    Check(loan.Send(length));
    routes_.channels().NoteSent(*channel);
  }

  [[gnu::noinline]] void AppendTrailer(std::byte* at, ConstByteSpan choices,
                                       size_t name_size) const {
    std::memcpy(std::ranges::copy(choices, at).out, args_.type->name().data(),
                name_size);
  }

  // Calls `use` with the `size` bytes that the next message has for this rank.
  template <typename Use>
  void Take(const Way& way, size_t size, Use use) {
    if (ABSL_PREDICT_FALSE(stopped_)) return;
    const int local = topology_.LocalRankOf(way.peer);
    if (local == kNobody) return TakeFromChannel(way, size, use);
    const std::byte* const data = Peek(way, local, size);
    if (ABSL_PREDICT_FALSE(stopped_)) return;
    use(data);
    routes_.board()->Release(local, size);
  }

  const std::byte* Peek(const Way& way, int local, size_t size) {
    BoardPost<const std::byte> post;
    Check(routes_.board()->Peek(local, deadline_, post));
    if (ABSL_PREDICT_FALSE(post.header == nullptr)) {
      StopAt(routes_.board()->blocked_on());
      return nullptr;
    }
    const std::byte* const data =
        Open(way, *reinterpret_cast<const ChunkHeader*>(post.header),
             post.payload, size * way.parts);
    return way.parts == 1 || stopped_ ? data
                                      : data + topology_.local_rank() * size;
  }

  template <typename Use>
  [[gnu::noinline]] void TakeFromChannel(const Way& way, size_t size, Use use) {
    PeerChannels::ReceiveChannel* const channel =
        routes_.channels().From(way.peer, way.lane, status_);
    if (ABSL_PREDICT_FALSE(channel == nullptr)) return StopAt({});
    internal::RawMessage message;
    Check(channel->Receive(deadline_, message));
    if (message.empty()) return StopAt(WaitTargetOf(channel->get()));
    const std::byte* const data =
        Open(way, message.header<ChunkHeader>(),
             {message.payload(), message.count()}, size);
    if (!stopped_) use(data);
  }

  // Checks a message that should have `size` bytes of data, and returns those.
  const std::byte* Open(const Way& way, const ChunkHeader& header,
                        ConstByteSpan payload, size_t size) {
    const WireArgs wire = WireFor(way.lane);
    const size_t data_size = FitsHeader(size) ? 0 : size;
    if (ABSL_PREDICT_FALSE(std::memcmp(&header.args, &wire, sizeof wire) != 0 ||
                           payload.size() != data_size + wire.name_size)) {
      Examine(way, header.args, payload, data_size);
    }
    return data_size > 0 ? payload.data() : header.tiny.data();
  }

  // Handles a message that brings news, or else is wrong.
  [[gnu::noinline]] void Examine(const Way& way, WireArgs theirs,
                                 ConstByteSpan payload, size_t data_size) {
    const size_t choices_size =
        std::exchange(theirs.plan_choices, 0) * sizeof(PlanChoice);
    const uint8_t limit = std::exchange(theirs.chunk_limit, 0);
    if (theirs != WireFor(way.lane)) {
      return Check(DisagreementError(topology_.rank(), args_, way.peer, theirs,
                                     payload));
    }
    if (payload.size() != data_size + choices_size + theirs.name_size ||
        limit >= std::numeric_limits<size_t>::digits) {
      return Check(absl::DataLossError(absl::StrCat(
          "rank ", way.peer, " sent ", payload.size(), " bytes that rank ",
          topology_.rank(), " did not expect")));
    }
    news_.limit.Lower(limit);
    Check(news_.choices.Merge(payload.subspan(data_size, choices_size)));
  }

  void Apply(const std::byte* message, Operand operand, bool merges,
             const std::byte* own, ByteSpan into) const {
    if (operand == Operand::kIgnored || into.empty()) return;
    if (operand == Operand::kNone) return CopyTo(into, message);
    const Reducer& reducer = args_.reducer;
    const CombineFunction combine = merges ? XorReducer().combine
                                    : reducer.accumulator != nullptr
                                        ? reducer.accumulator->combine
                                        : reducer.combine;
    const bool is_left = operand == Operand::kLeft;
    combine(reducer.function, is_left ? message : own, is_left ? own : message,
            into);
  }

  [[gnu::noinline]] void Deal(const Chunk& chunk,
                              const CollectiveOperation& operation,
                              ByteSpan post) const {
    const std::span<const Slice> parts = operation.schedule().parts();
    for (size_t local = 0; local < parts.size(); ++local) {
      const size_t size = chunk.SizeWithin(parts[local].size);
      if (size == 0 || std::cmp_equal(local, topology_.local_rank())) continue;
      CopyTo(post.subspan(local * chunk.size, size),
             operation.AddressOf(parts[local].buffer,
                                 parts[local].offset + chunk.offset));
    }
  }

  // All posts are held at once, so that a fold that has to wait keeps no state.
  [[gnu::noinline]] void Fold(const Chunk& chunk,
                              const CollectiveOperation& operation) {
    const Step& step = *chunk.step;
    const int own = topology_.local_rank();
    const std::span<const std::byte*> operands = routes_.operands();
    for (int local = 0; local < step.parts && !stopped_; ++local) {
      if (local == own) continue;
      operands[local] =
          Peek({topology_.RankOfLocal(local), kCheckLane + 1, 1, step.parts},
               local, chunk.size);
    }
    if (stopped_) return;
    if (const size_t size = chunk.SizeWithin(step.other.size); size > 0) {
      operands[own] = operation.AddressOf(step.other.buffer,
                                          step.other.offset + chunk.offset);
      const Accumulator* const accumulator = args_.reducer.accumulator;
      const size_t offset =
          accumulator == nullptr || step.ranks > 0
              ? chunk.offset
              : chunk.offset / args_.type->size() * accumulator->size;
      FoldOperands(args_, operands, own, size, step.ranks,
                   operation.TargetOf(step) + offset);
    }
    for (int local = 0; local < step.parts; ++local) {
      if (local != own) routes_.board()->Release(local, chunk.size);
    }
  }

  void Check(const absl::Status& status) {
    if (ABSL_PREDICT_FALSE(!status.ok())) Fail(status);
  }
  [[gnu::noinline]] void Fail(const absl::Status& status) {
    status_ = status;
    stopped_ = true;
  }
  void StopAt(internal::WaitTarget target) {
    routes_.set_blocked_on(target);
    stopped_ = true;
  }

  Routes& routes_;
  const Topology& topology_;
  const CollectiveArgs& args_;
  CheckNews& news_;
  const Deadline& deadline_;
  Lane lane_ = kCheckLane;
  bool stopped_ = false;
  absl::Status status_;
};

// Returns whether the operation has done all of its steps.
[[gnu::flatten]] absl::StatusOr<bool> DoSteps(Routes& routes,
                                              CollectiveOperation& operation,
                                              const Deadline& deadline) {
  PeerChannels& channels = routes.channels();
  ChunkIterator& chunks = operation.chunks();
  CheckNews& news = operation.news();
  size_t moved = 0;
  for (Chunk chunk; (chunk = chunks.Current(news.limit)).step != nullptr;) {
    // A peer that has refused a channel would wait for it in vain, and this
    // rank for that peer. So nothing else is waited for until all are accepted.
    ChunkMover mover(routes, operation.args(), news,
                     channels.all_accepted() ? deadline : kDoNotWait);
    mover.Move(chunk, operation);
    if (ABSL_PREDICT_TRUE(!mover.stopped())) {
      chunks.Next();
      moved += chunk.size * chunk.step->parts;
      // Peers that keep up never make this rank wait, and look at its deadline.
      if (ABSL_PREDICT_FALSE(moved > internal::kLongStepBytes) &&
          chunks.Current(news.limit).step != nullptr) {
        moved = 0;
        PCOMM_RETURN_IF_ERROR(CheckTimeLeft(routes.group(), deadline));
      }
      continue;
    }
    PCOMM_RETURN_IF_ERROR(mover.status());
    if (!deadline.waits()) {
      PCOMM_RETURN_IF_ERROR(channels.CheckForRefusals());
      return false;
    }
    PCOMM_RETURN_IF_ERROR(channels.AwaitAcceptance(deadline));
  }
  return true;
}

}  // namespace

absl::StatusOr<bool> Advance(Routes& routes, CollectiveOperation& operation,
                             const Deadline& deadline) {
  if (!operation.has_begun()) {
    PCOMM_ASSIGN_OR_RETURN(operation.news().limit,
                           routes.Provide(operation.schedule()));
    operation.Begin(routes.board() == nullptr ? 0 : routes.board()->posted());
  }
  PCOMM_ASSIGN_OR_RETURN(const bool is_done,
                         DoSteps(routes, operation, deadline));
  if (!is_done) return false;
  if (Board* const board = routes.board()) {
    // All ranks have come to the check, and so have read what came before.
    if (operation.schedule().checked())
      board->AssumeRead(operation.posted_before());
    if (board->has_buffer()) {
      if (deadline.waits())
        PCOMM_RETURN_IF_ERROR(routes.channels().AwaitAcceptance(deadline));
      routes.set_blocked_on(board->blocked_on());
      PCOMM_ASSIGN_OR_RETURN(const bool is_returned,
                             board->ReturnBuffer(deadline));
      if (!is_returned) return false;
    }
  }
  operation.End();
  return true;
}

// This is flattened, as DoSteps is, because a handle that passes through memory
// costs more than all that is done with it.
[[gnu::flatten, gnu::noinline]] absl::Status RunCheckDirectly(
    Routes& routes, const CollectiveArgs& args, CheckNews& news,
    ConstByteSpan in, ByteSpan out, const Deadline& deadline) {
  Board* const board = routes.board();
  const uint64_t posted_before = board == nullptr ? 0 : board->posted();
  ChunkMover mover(routes, args, news, deadline);
  if (args.collective == Collective::kBroadcast) {
    CheckAndBroadcast(routes.topology(), out, args.root, mover);
  } else {
    CheckAndReduce(routes.topology(), in, out, mover);
  }
  if (board != nullptr && !mover.stopped()) board->AssumeRead(posted_before);
  return std::move(mover.status());
}

[[gnu::flatten, gnu::noinline]] absl::Status RunOneWayDirectly(
    Routes& routes, const CollectiveArgs& args, CheckNews& news,
    ConstByteSpan in, ByteSpan out, const Deadline& deadline) {
  const Topology& topology = routes.topology();
  ChunkMover mover(routes, args, news, deadline);
  mover.SkipCheck();
  if (args.collective == Collective::kBroadcast) {
    BroadcastOnHost(topology, out, args.root, mover);
  } else {
    alignas(internal::kCacheLine) std::byte scratch[kSmallTransfer];
    if (topology.rank() != args.root) out = {scratch, in.size()};
    ReduceTowards(topology, in, out, args.root, mover);
  }
  return std::move(mover.status());
}

}  // namespace pcomm::collective_internal
