#include "pcomm/collective/peer_channels.h"

#include <string_view>
#include <utility>

#include "pcomm/access.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective/plan_identity.h"
#include "pcomm/collective/schedule.h"

namespace pcomm::collective_internal {
namespace {

constexpr int kSmallDepth = 4;

std::string_view ChannelName(bool bulk) {
  return bulk ? "collectives, bulk" : "collectives";
}

absl::Status FlushEach(std::vector<PeerChannels::SendChannel*>& channels,
                       Countdown& wait) {
  for (; !channels.empty(); channels.pop_back()) {
    PeerChannels::SendChannel& channel = *channels.back();
    PCOMM_RETURN_IF_ERROR(channel.sender.Flush(wait.Rest()));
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
          ElementSignature::kLongestName,
      bulk ? slots.depth : kSmallDepth};
  PCOMM_ASSIGN_OR_RETURN(auto sender,
                         group_.OpenSender<std::byte, ChunkHeader>(
                             Rank(rank), ChannelName(bulk), options));
  auto& channel = peers_[rank].to[bulk ? 1 : 0];
  channel = std::make_unique<SendChannel>(
      SendChannel{std::move(sender), topology_.IsRemote(rank)});
  unaccepted_.push_back(channel.get());
  return absl::OkStatus();
}

absl::Status PeerChannels::OpenFrom(int rank, bool bulk) {
  PCOMM_ASSIGN_OR_RETURN(ReceiveChannel channel,
                         group_.OpenReceiver<std::byte, ChunkHeader>(
                             Rank(rank), ChannelName(bulk)));
  peers_[rank].from[bulk ? 1 : 0] =
      std::make_unique<ReceiveChannel>(std::move(channel));
  return absl::OkStatus();
}

absl::Status PeerChannels::AwaitAcceptance(Countdown& wait) {
  return FlushEach(unaccepted_, wait);
}

absl::Status PeerChannels::CheckForRefusals() {
  for (SendChannel* const channel : unaccepted_) {
    // Any other failure may come from a peer that has all it wanted.
    absl::Status status = channel->sender.TryReserve().status();
    if (absl::IsResourceExhausted(status)) return status;
  }
  return absl::OkStatus();
}

void PeerChannels::ListAsUnflushed(SendChannel& channel) {
  channel.flush_after_send = false;
  unflushed_.push_back(&channel);
}

absl::Status PeerChannels::FlushBoth(Countdown& wait) {
  PCOMM_RETURN_IF_ERROR(FlushEach(unaccepted_, wait));
  return FlushEach(unflushed_, wait);
}

void PeerChannels::SetBlockedOn(SendChannel& channel) {
  blocked_on_ =
      internal::AsMember(internal::Access::StateOf(channel.sender).get());
}

void PeerChannels::SetBlockedOn(ReceiveChannel& channel) {
  blocked_on_ = internal::AsMember(internal::Access::StateOf(channel).get());
}

}  // namespace pcomm::collective_internal
