#include "pcomm/collective/lanes.h"

#include <string_view>
#include <utility>

#include "pcomm/access.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective/plan_identity.h"
#include "pcomm/collective/schedule.h"

namespace pcomm::collective_internal {
namespace {

constexpr int kSmallDepth = 4;

std::string_view NameOfLane(bool bulk) {
  return bulk ? "collectives, bulk" : "collectives";
}

absl::Status FlushEach(std::vector<Lanes::Outlet*>& outlets, Countdown& wait) {
  for (; !outlets.empty(); outlets.pop_back()) {
    Lanes::Outlet& outlet = *outlets.back();
    PCOMM_RETURN_IF_ERROR(outlet.sender.Flush(wait.Rest()));
    // Within a host, a message on an accepted channel has arrived once sent.
    outlet.to_be_listed = outlet.remote;
  }
  return absl::OkStatus();
}

}  // namespace

void Lanes::LookUp(int rank) {
  last_peer_ = &peers_[rank];
  last_rank_ = rank;
}

absl::Status Lanes::OpenOutlet(int rank, bool bulk) {
  const BulkSlots slots = BulkSlots::For(topology_);
  const ChannelOptions options = {
      (bulk ? slots.size : kSmallTransfer + PlanChoices::kMostBytes) +
          ElementSignature::kLongestName,
      bulk ? slots.depth : kSmallDepth};
  PCOMM_ASSIGN_OR_RETURN(auto sender,
                         group_.OpenSender<std::byte, LaneHeader>(
                             Rank(rank), NameOfLane(bulk), options));
  auto& outlet = peers_[rank].outlets[bulk ? 1 : 0];
  outlet = std::make_unique<Outlet>(
      Outlet{std::move(sender), topology_.IsRemote(rank)});
  unaccepted_.push_back(outlet.get());
  return absl::OkStatus();
}

absl::Status Lanes::OpenInlet(int rank, bool bulk) {
  PCOMM_ASSIGN_OR_RETURN(
      Inlet inlet,
      group_.OpenReceiver<std::byte, LaneHeader>(Rank(rank), NameOfLane(bulk)));
  peers_[rank].inlets[bulk ? 1 : 0] = std::make_unique<Inlet>(std::move(inlet));
  return absl::OkStatus();
}

absl::Status Lanes::AwaitAcceptance(Countdown& wait) {
  return FlushEach(unaccepted_, wait);
}

absl::Status Lanes::CheckForRefusals() {
  for (Outlet* const outlet : unaccepted_) {
    // Any other failure may come from a peer that has all it wanted.
    absl::Status status = outlet->sender.TryReserve().status();
    if (absl::IsResourceExhausted(status)) return status;
  }
  return absl::OkStatus();
}

void Lanes::ListAsUnflushed(Outlet& outlet) {
  outlet.to_be_listed = false;
  unflushed_.push_back(&outlet);
}

absl::Status Lanes::FlushBoth(Countdown& wait) {
  PCOMM_RETURN_IF_ERROR(FlushEach(unaccepted_, wait));
  return FlushEach(unflushed_, wait);
}

void Lanes::NoteObstacle(Outlet& outlet) {
  obstacle_ =
      internal::AsMember(internal::Access::StateOf(outlet.sender).get());
}

void Lanes::NoteObstacle(Inlet& inlet) {
  obstacle_ = internal::AsMember(internal::Access::StateOf(inlet).get());
}

}  // namespace pcomm::collective_internal
