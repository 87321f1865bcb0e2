#include "pcomm/halo/exchange.h"

#include <cstring>
#include <utility>

#include "absl/base/optimization.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/status_macros.h"

namespace pcomm::collective_internal {
namespace {

std::string Describe(HaloHeader header) {
  return absl::StrCat(
      header.fields, header.fields == 1 ? " field" : " fields",
      header.direction == Direction::kForward ? " forward" : " in reverse");
}

}  // namespace

HaloExchange::HaloExchange(std::shared_ptr<CollectiveContext> context,
                           const ElementSignature& type, std::string_view name)
    : context_(std::move(context)),
      type_(type),
      name_(name.empty() ? absl::StrCat("halo plan ", context_->NextSerial())
                         : std::string(name)) {}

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
    peers_.push_back({Rank(peer), std::move(border), &channels_[peer]});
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
                                 Countdown& wait) {
  PCOMM_RETURN_IF_ERROR(context_->status());
  PCOMM_RETURN_IF_ERROR(CheckIdle());
  started_ = {fields.count, direction};
  const absl::Status status = SendAll(fields, wait);
  if (ABSL_PREDICT_TRUE(status.ok())) return absl::OkStatus();
  started_.reset();
  return context_->Fail("starting a halo exchange", status);
}

absl::Status HaloExchange::Finish(ErasedFields fields, const Reducer* reducer,
                                  Countdown& wait) {
  PCOMM_RETURN_IF_ERROR(context_->status());
  const HaloHeader finished = {fields.count, reducer == nullptr
                                                 ? Direction::kForward
                                                 : Direction::kReverse};
  if (ABSL_PREDICT_FALSE(started_ != finished)) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the HaloPlan cannot finish ", Describe(finished), ": it has started ",
        started_ ? Describe(*started_) : "nothing"));
  }
  const absl::Status status = ReceiveAll(fields, reducer, wait);
  started_.reset();
  if (ABSL_PREDICT_TRUE(status.ok())) return absl::OkStatus();
  return context_->Fail("finishing a halo exchange", status);
}

absl::Status HaloExchange::MakeRoom(Peer& peer, size_t size, Countdown& wait) {
  Channels& channels = *peer.channels;
  if (channels.out) {
    // Lists that have grown once tend to grow again.
    return channels.out->Grow(size + size / 2, wait.Rest());
  }
  Group& group = context_->group();
  PCOMM_ASSIGN_OR_RETURN(
      channels.in, group.OpenReceiver<std::byte, HaloHeader>(peer.rank, name_));
  PCOMM_ASSIGN_OR_RETURN(channels.out,
                         group.OpenSender<std::byte, HaloHeader>(
                             peer.rank, name_, {.capacity = size}));
  return absl::OkStatus();
}

absl::Status HaloExchange::SendAll(ErasedFields fields, Countdown& wait) {
  PCOMM_RETURN_IF_ERROR(CheckFields(fields));
  const bool forward = started_->direction == Direction::kForward;
  for (Peer& peer : peers_) {
    const Cells& cells = forward ? peer.border.owned : peer.border.ghosts;
    const size_t origins_size =
        origins_due_ ? peer.border.ghosts.count() * sizeof(size_t) : 0;
    const size_t size =
        cells.count() * type_.size() * fields.count + origins_size;
    auto& out = peer.channels->out;
    if (ABSL_PREDICT_FALSE(!out || out->capacity() < size)) {
      PCOMM_RETURN_IF_ERROR(MakeRoom(peer, size, wait));
    }
    PCOMM_ASSIGN_OR_RETURN(auto loan, out->Reserve(wait.Rest()));
    std::byte* packed = loan.span().data();
    for (size_t field = 0; field < fields.count; ++field) {
      packed = cells.Pack(fields.at(field).data(), type_.size(), packed);
    }
    if (ABSL_PREDICT_FALSE(origins_size > 0)) {
      std::memcpy(packed, peer.border.ghosts.Indices().data(), origins_size);
    }
    loan.header() = {started_->fields, started_->direction, origins_size > 0};
    PCOMM_RETURN_IF_ERROR(std::move(loan).Send(size));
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
    shared_nodes_ = fold_planner_.emplace(rank, std::move(nodes)).own_shares();
  }
  PCOMM_ASSIGN_OR_RETURN(
      const ByteSpan shares,
      own_shares_.Provide(shared_nodes_.count() * type_.size() * fields.count));
  std::byte* packed = shares.data();
  for (size_t field = 0; field < fields.count; ++field) {
    packed = shared_nodes_.Pack(fields.at(field).data(), type_.size(), packed);
  }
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
         &own_shares[field * shared_nodes_.count() * size], size, reducer,
         fields.at(field).data());
  }
}

absl::Status HaloExchange::ReceiveAll(ErasedFields fields,
                                      const Reducer* reducer, Countdown& wait) {
  PCOMM_RETURN_IF_ERROR(CheckFields(fields));
  // Flushing comes first, because only that tells of a channel that its peer
  // has refused.
  for (const Peer& peer : peers_) {
    if (!peer.channels->needs_flush) continue;
    PCOMM_RETURN_IF_ERROR(peer.channels->out->Flush(wait.Rest()));
    peer.channels->needs_flush =
        context_->topology().IsRemote(peer.rank.value());
  }
  ConstByteSpan own_shares;
  if (reducer != nullptr && from_lists_) {
    PCOMM_ASSIGN_OR_RETURN(own_shares, SaveOwnShares(fields));
  }
  for (Peer& peer : peers_) {
    const Cells& cells =
        reducer == nullptr ? peer.border.ghosts : peer.border.owned;
    PCOMM_ASSIGN_OR_RETURN(const auto message,
                           peer.channels->in->Receive(wait.Rest()));
    const size_t size = cells.count() * type_.size() * fields.count;
    const size_t origins_size = message.header().has_origins
                                    ? peer.border.owned.count() * sizeof(size_t)
                                    : 0;
    PCOMM_RETURN_IF_ERROR(CheckMessage(
        peer, message.header(), message.span().size(), size + origins_size));
    const std::byte* packed = message.span().data();
    if (ABSL_PREDICT_FALSE(origins_size > 0)) {
      peer.origins.resize(peer.border.owned.count());
      std::memcpy(peer.origins.data(), packed + size, origins_size);
    }
    if (reducer != nullptr && !own_shares.empty()) {
      FoldMessage(peer, packed, own_shares, *reducer, fields);
      continue;
    }
    for (size_t field = 0; field < fields.count; ++field) {
      std::byte* const data = fields.at(field).data();
      packed = reducer == nullptr
                   ? cells.Unpack(packed, type_.size(), data)
                   : cells.Accumulate(packed, type_.size(), *reducer, data);
    }
  }
  return absl::OkStatus();
}

}  // namespace pcomm::collective_internal
