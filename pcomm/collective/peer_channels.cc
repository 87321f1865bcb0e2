#include "pcomm/collective/peer_channels.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/options.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/base/traffic.h"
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

struct LaneSlots {
  size_t capacity;
  int depth;
};

// Only the largest chunks come in streams, which have to cover the round trip.
constexpr std::array<LaneSlots, kLanes> kSlotsOfLanes = {
    {{kSmallTransfer + PlanChoices::kMostBytes + kLongestTypeName, 4},
     {512, 2},
     {2 << 10, 2},
     {8 << 10, 2},
     {32 << 10, 2},
     {128 << 10, 4}}};

internal::MessageType ChunkType() {
  return internal::MessageType::Of<std::byte, ChunkHeader>();
}

std::string ChannelName(Lane lane) {
  if (lane == kCheckLane) return std::string(internal::kChannelOfCollectives);
  return absl::StrCat(internal::kChannelOfCollectives, ", up to ",
                      kSlotsOfLanes[lane].capacity, " bytes");
}

absl::Status FlushEach(std::vector<PeerChannels::SendChannel*>& channels,
                       const Deadline& deadline) {
  for (; !channels.empty(); channels.pop_back()) {
    PeerChannels::SendChannel& channel = *channels.back();
    PCOMM_RETURN_IF_ERROR(internal::Flush(channel.sender.get(), deadline));
    channel.flush_after_send = true;
  }
  return absl::OkStatus();
}

}  // namespace

Lane LaneOf(const Schedule& schedule, const Step& step, ChunkLimit limit) {
  if (step.in_check) return kCheckLane;
  const size_t chunk = std::min(step.size, schedule.ChunkSizeOf(step, limit));
  Lane lane = kCheckLane + 1;
  while (kSlotsOfLanes[lane].capacity < chunk) ++lane;
  return lane;
}

size_t PeerChannels::CostOfOpening(const Schedule& schedule, ChunkLimit limit) {
  // A ring has a few cache lines of its own for each slot.
  constexpr size_t kOverheadOfSlot = 256;
  std::set<std::tuple<int, Lane, bool>> missing;
  size_t cost = 0;
  for (const Step& step : schedule.steps()) {
    for (const bool sends : {true, false}) {
      const int rank = sends ? step.to : step.from;
      if (rank == kNobody || !topology_.IsRemote(rank)) continue;
      const Lane lane = LaneOf(schedule, step, limit);
      const Peer& peer = PeerOf(rank);
      if ((sends ? peer.to[lane] == nullptr : peer.from[lane] == nullptr) &&
          missing.emplace(rank, lane, sends).second) {
        cost += (kSlotsOfLanes[lane].capacity + kOverheadOfSlot) *
                kSlotsOfLanes[lane].depth;
      }
    }
  }
  return cost;
}

void PeerChannels::LookUp(int rank) {
  last_peer_ = &peers_[rank];
  last_rank_ = rank;
}

absl::Status PeerChannels::OpenTo(int rank, Lane lane) {
  const ChannelOptions options = {kSlotsOfLanes[lane].capacity,
                                  kSlotsOfLanes[lane].depth};
  // A collective that has ended here promises nothing of the others' fate.
  PCOMM_ASSIGN_OR_RETURN(
      auto sender, OpenSender(&group_, Rank(rank), ChannelName(lane),
                              ChunkType(), options, {.excuses_losses = true}));
  auto& channel = peers_[rank].to[lane];
  channel = std::make_unique<SendChannel>(
      SendChannel{internal::RawSender(std::move(sender))});
  unaccepted_.push_back(channel.get());
  return absl::OkStatus();
}

absl::Status PeerChannels::OpenFrom(int rank, Lane lane) {
  PCOMM_ASSIGN_OR_RETURN(
      auto channel,
      OpenReceiver(&group_, Rank(rank), ChannelName(lane), ChunkType()));
  peers_[rank].from[lane] =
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

}  // namespace pcomm::collective_internal
