#ifndef PCOMM_CHANNEL_OUTBOUND_H_
#define PCOMM_CHANNEL_OUTBOUND_H_

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "pcomm/channel/channel_name.h"
#include "pcomm/channel/out_ring.h"

namespace pcomm::internal {

// Owns the rings that this rank sends on, and the names that are in use.
class Outbound {
 public:
  using Key = std::pair<int, uint64_t>;  // The peer and the ring.

  Outbound(PeerTable& peers, Budget& budget) : peers_(peers), budget_(budget) {}

  // As OutRing::Open; gives the ring its id.
  absl::StatusOr<OutRing*> Open(int peer, OpenFrame request,
                                const RingLayout& layout,
                                const RingExtras& extras = {});

  // Destroys `ring` if neither the program nor the peer needs it.
  void Collect(OutRing& ring);

  // False if the name is in use.
  bool TakeName(const ChannelName& name) { return names_.insert(name).second; }
  void FreeName(const ChannelName& name) { names_.erase(name); }

  template <typename FrameForSender>
  void Dispatch(int peer, const FrameForSender& frame) {
    const auto found = rings_.find({peer, frame.ring});
    if (found == rings_.end()) return;
    OutRing& ring = *found->second;
    ring.On(frame);
    // What is staged on it is lost, and there may be no later send to say so.
    if (ring.user().is_link && absl::IsResourceExhausted(ring.failure())) {
      peers_.CarrierTo(peer).Disconnect(peer, ring.failure());
    }
    ring.user().Signal();
    Collect(ring);
  }
  void OnLost(int peer, const absl::Status& status);

  void OnRevoked(uint64_t group);

  void AppendFlows(std::vector<Flow>& flows) {
    for (const auto& [key, ring] : rings_) {
      if (!ring->is_link()) flows.push_back(ring->CountFlow());
    }
  }

  // Leaving: EndAll, which spares links, wait while FirstUngranted finds one,
  // and flush the Peers.
  void EndAll(Ending ending);
  // The search starts at `from`, and moves it on.
  const OutRing* FirstUngranted(Key& from);
  std::vector<int> Peers() const;

  // DataLoss if messages were lost and no call has said so.
  absl::Status ReportLosses();

 private:
  void NoteLoss(OutRing& ring);

  PeerTable& peers_;
  Budget& budget_;
  uint64_t last_id_ = 0;
  absl::btree_map<Key, std::unique_ptr<OutRing>> rings_;
  absl::flat_hash_set<ChannelName> names_;
  absl::Status first_loss_;
  size_t loss_count_ = 0;
};

}  // namespace pcomm::internal

#endif  // PCOMM_CHANNEL_OUTBOUND_H_
