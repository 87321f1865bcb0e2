#include "pcomm/channel/outbound.h"

#include "absl/strings/str_cat.h"
#include "pcomm/base/status_macros.h"

namespace pcomm::internal {

absl::StatusOr<OutRing*> Outbound::Open(int peer, OpenFrame request,
                                        const RingLayout& layout,
                                        const RingExtras& extras) {
  request.ring = ++last_id_;
  PCOMM_ASSIGN_OR_RETURN(
      std::unique_ptr<OutRing> ring,
      OutRing::Open(peers_, budget_, peer, std::move(request), layout, extras));
  return (rings_[{peer, last_id_}] = std::move(ring)).get();
}

void Outbound::Collect(OutRing& ring) {
  if (ring.user().needed() || !ring.concluded()) return;
  NoteLoss(ring);
  rings_.erase({ring.peer(), ring.id()});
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
    // Nothing is at stake in a ring that is empty, and has told of its end.
    if (!ring.granted() && !ring.concluded() &&
        (ring.writer().sequence() > 0 ||
         (ring.ending() && ring.AwaitsGrantToEnd()))) {
      return &ring;
    }
  }
  return nullptr;
}

std::vector<int> Outbound::Peers() const {
  std::vector<int> peers;
  for (const auto& [key, ring] : rings_) {
    if (!ring->concluded() && (peers.empty() || peers.back() != key.first)) {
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
