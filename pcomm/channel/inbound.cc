#include "pcomm/channel/inbound.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/base/status_on_wire.h"
#include "pcomm/channel/channel_name.h"
#include "pcomm/channel/compression/coding.h"
#include "pcomm/channel/directory.h"
#include "pcomm/channel/frames.h"
#include "pcomm/channel/in_ring.h"
#include "pcomm/channel/message_type.h"
#include "pcomm/progress/services.h"
#include "pcomm/ring/layout.h"

namespace pcomm::internal {

InRing* Inbound::Find(int peer, uint64_t ring) {
  const auto found = rings_.find({peer, ring});
  return found == rings_.end() ? nullptr : found->second.get();
}

void Inbound::Collect(InRing& ring) {
  if (ring.user().needed() || !ring.concluded()) return;
  ring.SendRelease();
  rings_.erase({ring.peer(), ring.id()});
}

std::shared_ptr<void> Inbound::LetGo(InRing& ring) {
  if (ring.user().channel != nullptr || ring.held() > 0) return nullptr;
  std::shared_ptr<void> owner = std::move(ring.user().owner);
  Collect(ring);
  return owner;
}

void Inbound::On(int peer, const OpenFrame& request) {
  const std::optional<RingLayout> layout = RingLayout::For(
      {request.type.element.size, request.type.element.alignment},
      {request.type.header.size, request.type.header.alignment},
      request.capacity, request.depth);
  if (!layout || request.purpose > Purpose::kLink ||
      request.name.size() > kMaxNameSize ||
      !CheckCoding(request.type.element, request.coding).ok() ||
      (request.purpose == Purpose::kLink && request.coding.may_pack()) ||
      Find(peer, request.ring) != nullptr) {
    return peers_.Reject(peer, "a request for an impossible channel");
  }
  const absl::Status admitted = Admit(peer, request, *layout);
  if (admitted.ok()) return;
  if (request.purpose == Purpose::kNamed && !stopped_) {
    directory_.NoteRefusal({request.group, request.name, peer}, admitted);
  }
  SendFrame(peers_, peer,
            RefuseFrame{request.ring, StatusOnWire::Of(admitted)});
}

absl::Status Inbound::Admit(int peer, const OpenFrame& request,
                            const RingLayout& layout) {
  if (request.purpose == Purpose::kLink && link_taker_) {
    PCOMM_ASSIGN_OR_RETURN(InRing* const ring, Add(peer, request, layout));
    link_taker_(*ring);
    return absl::OkStatus();
  }
  if (stopped_) return absl::UnavailableError("it is leaving the job");
  if (request.purpose == Purpose::kTicket) return Redeem(peer, request, layout);
  PCOMM_ASSIGN_OR_RETURN(InRing* const ring, Add(peer, request, layout));
  if (request.purpose == Purpose::kNamed) {
    const std::optional<Ending> ending =
        directory_.Offer({request.group, request.name, peer}, *ring);
    if (ending) ring->Stop(*ending);
    if (groups_.IsDropped(request.group)) DropOffers(request.group);
  }
  return absl::OkStatus();
}

absl::Status Inbound::Redeem(int peer, const OpenFrame& request,
                             const RingLayout& layout) {
  Directory::Reservation* const reserved =
      directory_.FindTicket(request.ticket);
  if (reserved == nullptr) {
    return absl::NotFoundError(
        "the ticket is spent, or its receiver has closed; a ticket can be "
        "redeemed once");
  }
  Claim& claim = *reserved->claim;
  PCOMM_RETURN_IF_ERROR(CheckSameType(request.type, claim.type()));
  if (layout.size() != reserved->ring_size) {
    return absl::InvalidArgumentError("the ticket has been altered");
  }
  // That gives back to the budget what the grant takes.
  directory_.SpendTicket(request.ticket);
  const absl::StatusOr<InRing*> ring = Add(peer, request, layout);
  if (ring.ok()) {
    claim.OnMatched(**ring);
  } else {
    claim.OnMismatched(ring.status());
  }
  return ring.status();
}

absl::StatusOr<InRing*> Inbound::Add(int peer, const OpenFrame& request,
                                     const RingLayout& layout) {
  PCOMM_ASSIGN_OR_RETURN(
      std::unique_ptr<InRing> ring,
      InRing::Create(peers_, peer, request, types_.Share(request.type), layout,
                     budget_));
  PCOMM_ASSIGN_OR_RETURN(const bool granted, ring->PrepareAndGrant());
  if (!granted) {
    ungranted_.emplace_back(peer, request.ring);
    services_.Add(*this);
  }
  return (rings_[{peer, request.ring}] = std::move(ring)).get();
}

Served Inbound::Serve() {
  const auto [peer, id] = ungranted_.front();
  InRing* const ring = Find(peer, id);
  if (ring != nullptr && !ring->complete() && !peers_.stopped()) {
    const absl::StatusOr<bool> granted = ring->PrepareAndGrant();
    if (granted.ok() && !*granted) return Served::kLongStep;
    if (!granted.ok()) {
      SendFrame(peers_, peer,
                RefuseFrame{id, StatusOnWire::Of(granted.status())});
      ring->OnLost(InContext("this rank refused its sender", granted.status()));
      ring->user().Signal();
      Collect(*ring);
    }
  }
  ungranted_.pop_front();
  return Served::kLongStep;
}

void Inbound::On(int peer, const EndFrame& frame) {
  InRing* const ring = Find(peer, frame.ring);
  if (ring == nullptr) return;
  if (ring->ended()) return peers_.Reject(peer, "a second end");
  InRing* successor = nullptr;
  if (frame.ending == Ending::kOutgrown) {
    successor = Find(peer, frame.successor);
    if (ring->is_spare() || successor == nullptr || !successor->is_spare() ||
        successor->type() != ring->type()) {
      return peers_.Reject(peer, "a channel that grows into no spare ring");
    }
  }
  ring->OnEnd(frame, successor);
  ring->user().Signal();
  Collect(*ring);
}

void Inbound::OnMessage(int peer, uint64_t ring) {
  if (InRing* const found = Find(peer, ring)) found->user().Signal();
}

void Inbound::OnLost(int peer, const absl::Status& status) {
  std::vector<InRing*> affected;
  for (auto at = rings_.lower_bound({peer, 0});
       at != rings_.end() && at->first.first == peer; ++at) {
    affected.push_back(at->second.get());
  }
  for (InRing* ring : affected) {
    ring->OnLost(status);
    ring->user().Signal();
    Collect(*ring);
  }
  directory_.SignalUnmatched(peer);
}

void Inbound::DropOffers(uint64_t first_group, uint64_t last_group) {
  for (InRing* ring : directory_.TakeOffers(first_group, last_group)) {
    while (ring != nullptr) {
      InRing& unclaimed = *std::exchange(ring, ring->successor());
      unclaimed.Stop(first_group == last_group ? Ending::kGroupDropped
                                               : Ending::kRankLeft);
      Collect(unclaimed);
    }
  }
}

void Inbound::SignalAll() {
  for (const auto& [key, ring] : rings_) ring->user().Signal();
  directory_.SignalUnmatched(std::nullopt);
}

void Inbound::AppendFlows(std::vector<Flow>& flows) {
  for (const auto& [key, ring] : rings_) {
    if (!ring->is_link()) flows.push_back(ring->CountFlow());
  }
}

void Inbound::StopAll(Ending ending) {
  stopped_ = true;
  DropOffers(0, UINT64_MAX);
  for (const auto& [key, ring] : rings_) {
    if (ring->wanted() && !ring->user().is_link) ring->Stop(ending);
  }
}

}  // namespace pcomm::internal
