#include "pcomm/collective/peer_channels.h"

#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "pcomm/base/options.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/channel/channel_name.h"
#include "pcomm/channel/message_type.h"
#include "pcomm/collective/erased.h"
#include "pcomm/collective/plan_identity.h"
#include "pcomm/collective/schedule.h"
#include "pcomm/core/receiver.h"
#include "pcomm/core/sender.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::collective_internal {
namespace {

constexpr int kSmallDepth = 4;

internal::MessageType ChunkType() {
  return internal::MessageType::Of<std::byte, ChunkHeader>();
}

std::string_view ChannelName(bool bulk) {
  return bulk ? "collectives, bulk" : "collectives";
}

absl::Status FlushEach(std::vector<PeerChannels::SendChannel*>& channels,
                       const Deadline& deadline) {
  for (; !channels.empty(); channels.pop_back()) {
    PeerChannels::SendChannel& channel = *channels.back();
    PCOMM_RETURN_IF_ERROR(internal::Flush(channel.sender.get(), deadline));
    // Within a host, a message on an accepted channel has arrived once sent.
    channel.flush_after_send = channel.remote;
  }
  return absl::OkStatus();
}

}  // namespace

void PeerChannels::LookUp(int rank) {
  last_peer_ = &peers_[rank];
  last_rank_ = rank;
}

absl::Status PeerChannels::OpenTo(int rank, bool bulk) {
  const BulkSlots slots = BulkSlots::For(topology_);
  const ChannelOptions options = {
      (bulk ? slots.size : kSmallTransfer + PlanChoices::kMostBytes) +
          kLongestTypeName,
      bulk ? slots.depth : kSmallDepth};
  PCOMM_ASSIGN_OR_RETURN(
      auto sender,
      OpenSender(&group_, Rank(rank), ChannelName(bulk), ChunkType(), options));
  auto& channel = peers_[rank].to[bulk ? 1 : 0];
  channel = std::make_unique<SendChannel>(SendChannel{
      internal::RawSender(std::move(sender)), topology_.IsRemote(rank)});
  unaccepted_.push_back(channel.get());
  return absl::OkStatus();
}

absl::Status PeerChannels::OpenFrom(int rank, bool bulk) {
  PCOMM_ASSIGN_OR_RETURN(
      auto channel,
      OpenReceiver(&group_, Rank(rank), ChannelName(bulk), ChunkType()));
  peers_[rank].from[bulk ? 1 : 0] =
      std::make_unique<ReceiveChannel>(std::move(channel));
  return absl::OkStatus();
}

absl::Status PeerChannels::AwaitAcceptance(const Deadline& deadline) {
  return FlushEach(unaccepted_, deadline);
}

absl::Status PeerChannels::CheckForRefusals() {
  for (SendChannel* const channel : unaccepted_) {
    // Any other failure may come from a peer that has all it wanted.
    internal::RawLoan loan;
    absl::Status status = channel->sender.Reserve(kDoNotWait, loan);
    if (absl::IsResourceExhausted(status)) return status;
  }
  return absl::OkStatus();
}

void PeerChannels::ListAsUnflushed(SendChannel& channel) {
  channel.flush_after_send = false;
  unflushed_.push_back(&channel);
}

absl::Status PeerChannels::FlushBoth(const Deadline& deadline) {
  PCOMM_RETURN_IF_ERROR(FlushEach(unaccepted_, deadline));
  return FlushEach(unflushed_, deadline);
}

void PeerChannels::SetBlockedOn(SendChannel& channel) {
  blocked_on_ = WaitTargetOf(channel.sender.get());
}

void PeerChannels::SetBlockedOn(ReceiveChannel& channel) {
  blocked_on_ = WaitTargetOf(channel.get());
}

}  // namespace pcomm::collective_internal
