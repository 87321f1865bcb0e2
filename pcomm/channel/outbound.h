#ifndef PCOMM_CHANNEL_OUTBOUND_H_
#define PCOMM_CHANNEL_OUTBOUND_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/channel/channel_name.h"
#include "pcomm/channel/frames.h"
#include "pcomm/channel/out_ring.h"
#include "pcomm/channel/ring_memory.h"
#include "pcomm/memory/budget.h"
#include "pcomm/peer/peer_table.h"
#include "pcomm/ring/layout.h"

namespace pcomm::internal {

// Owns the rings that this rank sends on, and the names that are in use. All
// calls need the job's lock.
class Outbound {
 public:
  using Key = std::pair<int, uint64_t>;  // It holds the peer and the ring.

  Outbound(PeerTable& peers, Budget& budget) : peers_(peers), budget_(budget) {}

  // Returns the memory for the ring that `request` asks for. A link's is
  // committed, and is not charged to the budget.
  absl::StatusOr<RingMemory> Allocate(int peer, const OpenFrame& request,
                                      const RingLayout& layout);

  // Gives the ring its id, and opens it. A ring to a peer that is gone opens
  // too, and has failed: when the peer went must make no difference.
  absl::StatusOr<OutRing*> Open(int peer, OpenFrame request, RingMemory memory,
                                RingExtras extras = {});

  // Destroys `ring` if neither the program nor the peer needs it.
  void Collect(OutRing& ring);

  // Says that a channel or a loan no longer points at `ring`. After the last,
  // it returns the ring's owner, which the caller must drop without the lock.
  std::shared_ptr<void> LetGo(OutRing& ring);

  // Returns false if the name is in use.
  bool TakeName(const ChannelName& name) { return names_.insert(name).second; }
  void FreeName(const ChannelName& name) { names_.erase(name); }

  template <typename FrameForSender>
  void On(int peer, const FrameForSender& frame) {
    const auto found = rings_.find({peer, frame.ring});
    if (found == rings_.end()) return;
    OutRing& ring = *found->second;
    ring.On(frame);
    AfterFrame(ring);
  }

  void OnLost(int peer, const absl::Status& status);
  void OnRevoked(uint64_t group);

  void AppendFlows(std::vector<Flow>& flows);

  // To leave, a rank calls EndAll, waits while FirstUngranted finds a ring,
  // flushes the Peers, and calls ReportLosses.

  // Ends every ring but those of links.
  void EndAll(Ending ending);

  // The search starts at `from`, and moves that on.
  const OutRing* FirstUngranted(Key& from);

  std::vector<int> Peers() const;

  // Returns DataLoss if messages were lost and no call has said so.
  absl::Status ReportLosses();

 private:
  void AfterFrame(OutRing& ring);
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
