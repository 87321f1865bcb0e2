#include "pcomm/channel/outbound.h"

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/channel/frames.h"
#include "pcomm/channel/out_ring.h"
#include "pcomm/channel/ring_memory.h"
#include "pcomm/channel/sender_protocol.h"
#include "pcomm/ring/layout.h"

namespace pcomm::internal {

absl::StatusOr<RingMemory> Outbound::Allocate(int peer,
                                              const OpenFrame& request,
                                              const RingLayout& layout) {
  Carrier& carrier = peers_.CarrierTo(peer);
  const RingFootprint footprint(layout, request.coding, carrier);
  const bool is_link = request.purpose == Purpose::kLink;
  RingMemory memory = {layout, {}, nullptr};
  if (!is_link) {
    PCOMM_ASSIGN_OR_RETURN(memory.charge, budget_.ChargeFor(footprint.cost()));
  }
  PCOMM_ASSIGN_OR_RETURN(memory.block,
                         carrier.Allocate(footprint.block_size()));
  if (is_link) PCOMM_RETURN_IF_ERROR(memory.block->CommitAll());
  return memory;
}

absl::StatusOr<OutRing*> Outbound::Open(int peer, OpenFrame request,
                                        RingMemory memory, RingExtras extras) {
  request.ring = ++last_id_;
  PCOMM_ASSIGN_OR_RETURN(std::unique_ptr<OutRing> ring,
                         OutRing::Open(peers_, peer, std::move(request),
                                       std::move(memory), std::move(extras)));
  if (peers_.IsGone(peer)) ring->OnLost(peers_.StatusOf(peer));
  return (rings_[{peer, last_id_}] = std::move(ring)).get();
}

void Outbound::Collect(OutRing& ring) {
  if (ring.user().needed() || !ring.protocol().concluded()) return;
  NoteLoss(ring);
  rings_.erase({ring.peer(), ring.id()});
}

std::shared_ptr<void> Outbound::LetGo(OutRing& ring) {
  if (ring.user().channel != nullptr || ring.loans() > 0) return nullptr;
  std::shared_ptr<void> owner = std::move(ring.user().owner);
  Collect(ring);
  return owner;
}

void Outbound::AfterFrame(OutRing& ring) {
  // What was written to a link that fails is lost, and no later send may come
  // to say so.
  const absl::Status& failure = ring.protocol().failure();
  if (ring.user().is_link && absl::IsResourceExhausted(failure)) {
    peers_.DismissForShortage(ring.peer(), failure);
  }
  ring.user().Signal();
  Collect(ring);
}

void Outbound::OnLost(int peer, const absl::Status& status) {
  std::vector<OutRing*> affected;
  for (auto at = rings_.lower_bound({peer, 0});
       at != rings_.end() && at->first.first == peer; ++at) {
    affected.push_back(at->second.get());
  }
  for (OutRing* ring : affected) {
    ring->OnLost(status);
    ring->user().Signal();
    Collect(*ring);
  }
}

void Outbound::OnRevoked(uint64_t group) {
  for (const auto& [key, ring] : rings_) {
    if (ring->group() != group) continue;
    ring->ExcuseLosses();
    ring->user().Signal();
  }
}

void Outbound::AppendFlows(std::vector<Flow>& flows) {
  for (const auto& [key, ring] : rings_) {
    if (!ring->is_link()) flows.push_back(ring->CountFlow());
  }
}

void Outbound::EndAll(Ending ending) {
  for (const auto& [key, ring] : rings_) {
    if (!ring->user().is_link) {
      ring->End(ring->relays() ? Ending::kDropped : ending);
    }
  }
}

const OutRing* Outbound::FirstUngranted(Key& from) {
  for (auto at = rings_.lower_bound(from); at != rings_.end(); ++at) {
    from = at->first;
    const OutRing& ring = *at->second;
    const SenderProtocol& protocol = ring.protocol();
    // Nothing is at stake in a ring that is empty, and has told of its end.
    if (!protocol.granted() && !protocol.concluded() &&
        (ring.writer().sequence() > 0 || protocol.owes_end())) {
      return &ring;
    }
  }
  return nullptr;
}

std::vector<int> Outbound::Peers() const {
  std::vector<int> peers;
  for (const auto& [key, ring] : rings_) {
    if (!ring->protocol().concluded() &&
        (peers.empty() || peers.back() != key.first)) {
      peers.push_back(key.first);
    }
  }
  return peers;
}

void Outbound::NoteLoss(OutRing& ring) {
  if (!ring.HasUnreportedLoss()) return;
  ++loss_count_;
  first_loss_.Update(ring.ReportFailure());
}

absl::Status Outbound::ReportLosses() {
  for (const auto& [key, ring] : rings_) NoteLoss(*ring);
  if (loss_count_ == 0) return absl::OkStatus();
  return absl::DataLossError(
      absl::StrCat("messages were lost on ", loss_count_,
                   " of this rank's channels; first: ", first_loss_.message()));
}

}  // namespace pcomm::internal
