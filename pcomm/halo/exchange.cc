#include "pcomm/halo/exchange.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/base/optimization.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/channel/message_type.h"
#include "pcomm/collective/erased.h"
#include "pcomm/core/group.h"
#include "pcomm/core/named_call.h"
#include "pcomm/core/receiver.h"
#include "pcomm/core/sender.h"
#include "pcomm/datatype/cursor.h"
#include "pcomm/datatype/datatype.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/halo/erased_halo.h"
#include "pcomm/halo/pattern.h"
#include "pcomm/halo/shared_nodes.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::collective_internal {
namespace {

std::string Describe(HaloHeader header) {
  return absl::StrCat(
      header.fields, header.fields == 1 ? " field" : " fields",
      header.direction == Direction::kForward ? " forward" : " in reverse");
}

// Packs the same cells of each field. Returns the end of what it has written.
std::byte* PackFields(const internal::Datatype& cells, ErasedFields fields,
                      std::byte* packed) {
  for (size_t field = 0; field < fields.count; ++field) {
    internal::Cursor(fields.at(field).data(), cells.size(), &cells)
        .Pack({packed, cells.size()});
    packed += cells.size();
  }
  return packed;
}

// Unpacks them, or combines them with what the cells hold if there is a
// reducer.
void UnpackFields(const std::byte* packed, const internal::Datatype& cells,
                  const Reducer* reducer, ErasedFields fields) {
  for (size_t field = 0; field < fields.count; ++field) {
    std::byte* const data = fields.at(field).data();
    if (reducer == nullptr) {
      internal::Cursor(data, cells.size(), &cells)
          .Unpack({packed, cells.size()});
      packed += cells.size();
      continue;
    }
    for (const auto [offset, size] : cells.runs()) {
      (*reducer)(data + offset, packed, {data + offset, size});
      packed += size;
    }
  }
}

}  // namespace

HaloExchange::HaloExchange(std::shared_ptr<CollectiveContext> context,
                           const ElementType& type, std::string_view name)
    : context_(std::move(context)),
      type_(type),
      name_(name.empty() ? absl::StrCat("halo plan ", context_->NextSerial())
                         : std::string(name)) {}

internal::CallFacts HaloExchange::FactsOf(const char* call) const {
  return {.name = call,
          .site = internal::SiteOfTwin(context_->group()),
          .detail = "of " + internal::Quoted(name_),
          .hides_channels = true};
}

absl::Status HaloExchange::CheckIdle() const {
  if (ABSL_PREDICT_TRUE(!started_)) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "the HaloPlan has started ", Describe(*started_), "; finish that first"));
}

void HaloExchange::Adopt(Pattern pattern) {
  const auto own = pattern.borders.find(context_->topology().rank());
  origins_due_ = pattern.from_lists && own != pattern.borders.end() &&
                 !SharedNodesOf(own->second, /*with_itself=*/true).empty();
  fold_planner_.reset();
  peers_.clear();
  for (auto& [peer, border] : pattern.borders) {
    internal::Datatype owned = border.owned.LayoutFor(type_.size());
    internal::Datatype ghosts = border.ghosts.LayoutFor(type_.size());
    peers_.push_back({Rank(peer), std::move(border), &channels_[peer],
                      std::move(owned), std::move(ghosts)});
  }
  field_size_ = pattern.field_size;
  from_lists_ = pattern.from_lists;
}

absl::Status HaloExchange::CheckFields(ErasedFields fields) const {
  for (size_t field = 0; field < fields.count; ++field) {
    const size_t size = fields.at(field).size();
    if (size_t needed = 0;
        !__builtin_mul_overflow(field_size_, type_.size(), &needed) &&
        (size == needed || (size > needed && from_lists_))) {
      continue;
    }
    return absl::InvalidArgumentError(absl::StrCat(
        "on rank ", context_->topology().rank(), ", field ", field, " has ",
        size / type_.size(), " elements, but the plan needs ",
        from_lists_ ? "at least " : "", field_size_));
  }
  return absl::OkStatus();
}

absl::Status HaloExchange::Start(Direction direction, ErasedFields fields,
                                 const Deadline& deadline) {
  const internal::NamedCall named(
      deadline, [this] { return FactsOf("HaloPlan::Start"); });
  PCOMM_RETURN_IF_ERROR(context_->status());
  PCOMM_RETURN_IF_ERROR(CheckIdle());
  started_ = {fields.count, direction};
  const absl::Status status = SendAll(fields, deadline);
  if (ABSL_PREDICT_TRUE(status.ok())) return absl::OkStatus();
  started_.reset();
  return context_->Fail("starting a halo exchange", status);
}

absl::Status HaloExchange::Finish(ErasedFields fields, const Reducer* reducer,
                                  const Deadline& deadline) {
  const internal::NamedCall named(
      deadline, [this] { return FactsOf("HaloPlan::Finish"); });
  PCOMM_RETURN_IF_ERROR(context_->status());
  const HaloHeader finished = {fields.count, reducer == nullptr
                                                 ? Direction::kForward
                                                 : Direction::kReverse};
  if (ABSL_PREDICT_FALSE(started_ != finished)) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the HaloPlan cannot finish ", Describe(finished), ": it has started ",
        started_ ? Describe(*started_) : "nothing"));
  }
  const absl::Status status = ReceiveAll(fields, reducer, deadline);
  started_.reset();
  if (ABSL_PREDICT_TRUE(status.ok())) return absl::OkStatus();
  return context_->Fail("finishing a halo exchange", status);
}

absl::Status HaloExchange::MakeRoom(Peer& peer, size_t size,
                                    const Deadline& deadline) {
  Channels& channels = *peer.channels;
  if (channels.out) {
    // Lists that have grown once tend to grow again.
    return channels.out->Grow(size + size / 2, deadline);
  }
  GroupState* const group = context_->group();
  const auto type = internal::MessageType::Of<std::byte, HaloHeader>();
  PCOMM_ASSIGN_OR_RETURN(auto in, OpenReceiver(group, peer.rank, name_, type));
  channels.in.emplace(std::move(in));
  PCOMM_ASSIGN_OR_RETURN(
      auto out, OpenSender(group, peer.rank, name_, type, {.capacity = size}));
  channels.out.emplace(std::move(out));
  return absl::OkStatus();
}

internal::WaitTarget HaloExchange::wait_target() {
  if (arrival_ == nullptr) {
    arrival_ =
        internal::NewCondition(*context_->group(), [this](auto is_ready) {
          return started_ && std::ranges::all_of(peers_, [&](const Peer& peer) {
                   return is_ready(WaitTargetOf(peer.channels->in->get()));
                 });
        });
  }
  return WaitTargetOf(arrival_.get());
}

absl::Status HaloExchange::SendAll(ErasedFields fields,
                                   const Deadline& deadline) {
  PCOMM_RETURN_IF_ERROR(CheckFields(fields));
  const bool forward = started_->direction == Direction::kForward;
  for (Peer& peer : peers_) {
    const internal::Datatype& cells = forward ? peer.owned : peer.ghosts;
    const size_t origins_size =
        origins_due_ ? peer.border.ghosts.count() * sizeof(size_t) : 0;
    const size_t size = cells.size() * fields.count + origins_size;
    auto& out = peer.channels->out;
    if (ABSL_PREDICT_FALSE(!out || out->capacity() < size)) {
      PCOMM_RETURN_IF_ERROR(MakeRoom(peer, size, deadline));
    }
    internal::RawLoan loan;
    PCOMM_RETURN_IF_ERROR(out->Reserve(deadline, loan));
    std::byte* const packed = PackFields(cells, fields, loan.payload());
    if (ABSL_PREDICT_FALSE(origins_size > 0)) {
      std::memcpy(packed, peer.border.ghosts.Indices().data(), origins_size);
    }
    loan.header<HaloHeader>() = {started_->fields, started_->direction,
                                 origins_size > 0};
    PCOMM_RETURN_IF_ERROR(loan.Send(size));
  }
  origins_due_ = false;
  return absl::OkStatus();
}

absl::Status HaloExchange::CheckMessage(const Peer& peer, HaloHeader theirs,
                                        size_t size, size_t expected) const {
  if (ABSL_PREDICT_TRUE(theirs == *started_ && size == expected)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "the group's ranks disagree: rank ", context_->topology().rank(),
      " expects ", Describe(*started_), " (", expected, " bytes), but rank ",
      peer.rank, " sends ", Describe(theirs), " (", size, " bytes)"));
}

absl::StatusOr<ConstByteSpan> HaloExchange::SaveOwnShares(ErasedFields fields) {
  if (ABSL_PREDICT_FALSE(!fold_planner_.has_value())) {
    const int rank = context_->topology().rank();
    std::vector<size_t> nodes;
    for (const Peer& peer : peers_) {
      const std::vector<size_t> more =
          SharedNodesOf(peer.border, peer.rank.value() == rank);
      nodes.insert(nodes.end(), more.begin(), more.end());
    }
    shared_nodes_ = fold_planner_.emplace(rank, std::move(nodes))
                        .own_shares()
                        .LayoutFor(type_.size());
  }
  PCOMM_ASSIGN_OR_RETURN(
      const ByteSpan shares,
      own_shares_.Provide(shared_nodes_.size() * fields.count));
  PackFields(shared_nodes_, fields, shares.data());
  return shares;
}

void HaloExchange::FoldMessage(Peer& peer, const std::byte* packed,
                               ConstByteSpan own_shares, const Reducer& reducer,
                               ErasedFields fields) {
  const Cells& cells = peer.border.owned;
  if (ABSL_PREDICT_FALSE(peer.fold_steps.empty())) {
    peer.fold_steps = fold_planner_->Plan(
        peer.rank.value(), &peer == &peers_.back(), cells, peer.origins);
  }
  const size_t size = type_.size();
  for (size_t field = 0; field < fields.count; ++field) {
    Fold(peer.fold_steps, packed + field * cells.count() * size,
         &own_shares[field * shared_nodes_.size()], size, reducer,
         fields.at(field).data());
  }
}

absl::Status HaloExchange::ReceiveAll(ErasedFields fields,
                                      const Reducer* reducer,
                                      const Deadline& deadline) {
  PCOMM_RETURN_IF_ERROR(CheckFields(fields));
  // Flushing comes first, because only that tells of a channel that its peer
  // has refused.
  for (const Peer& peer : peers_) {
    if (!peer.channels->needs_flush) continue;
    PCOMM_RETURN_IF_ERROR(Flush(peer.channels->out->get(), deadline));
    peer.channels->needs_flush =
        context_->topology().IsRemote(peer.rank.value());
  }
  ConstByteSpan own_shares;
  if (reducer != nullptr && from_lists_) {
    PCOMM_ASSIGN_OR_RETURN(own_shares, SaveOwnShares(fields));
  }
  for (Peer& peer : peers_) {
    const internal::Datatype& cells =
        reducer == nullptr ? peer.ghosts : peer.owned;
    internal::RawMessage message;
    PCOMM_RETURN_IF_ERROR(peer.channels->in->Receive(deadline, message));
    const HaloHeader header = message.header<HaloHeader>();
    const size_t size = cells.size() * fields.count;
    const size_t origins_size =
        header.has_origins ? peer.border.owned.count() * sizeof(size_t) : 0;
    PCOMM_RETURN_IF_ERROR(
        CheckMessage(peer, header, message.count(), size + origins_size));
    const std::byte* const packed = message.payload();
    if (ABSL_PREDICT_FALSE(origins_size > 0)) {
      peer.origins.resize(peer.border.owned.count());
      std::memcpy(peer.origins.data(), packed + size, origins_size);
    }
    if (reducer != nullptr && !own_shares.empty()) {
      FoldMessage(peer, packed, own_shares, *reducer, fields);
    } else {
      UnpackFields(packed, cells, reducer, fields);
    }
  }
  return absl::OkStatus();
}

}  // namespace pcomm::collective_internal
