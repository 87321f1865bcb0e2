#ifndef PCOMM_CHANNEL_INBOUND_H_
#define PCOMM_CHANNEL_INBOUND_H_

#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/channel/directory.h"
#include "pcomm/channel/frames.h"
#include "pcomm/channel/in_ring.h"
#include "pcomm/channel/type_cache.h"
#include "pcomm/memory/budget.h"
#include "pcomm/peer/group_table.h"
#include "pcomm/peer/peer_table.h"
#include "pcomm/progress/services.h"
#include "pcomm/ring/layout.h"

namespace pcomm::internal {

// Owns the rings that this rank receives on, and answers requests for more. As
// a service, it commits the memory of rings that are too large to be granted on
// the spot. All calls need the job's lock.
class Inbound final : private Service {
 public:
  Inbound(PeerTable& peers, Budget& budget, const GroupTable& groups,
          Services& services)
      : peers_(peers), budget_(budget), groups_(groups), services_(services) {}

  Directory& directory() { return directory_; }
  TypeCache& types() { return types_; }

  // Says who gets the rings of links. With nobody, they are refused.
  void SetLinkTaker(std::function<void(InRing&)> taker) {
    link_taker_ = std::move(taker);
  }

  // Destroys `ring` if neither the program nor the peer needs it.
  void Collect(InRing& ring);

  // Says that a channel or a message no longer points at `ring`. After the
  // last, it returns the ring's owner, which the caller must drop without the
  // lock.
  std::shared_ptr<void> LetGo(InRing& ring);

  void On(int peer, const OpenFrame& request);
  void On(int peer, const EndFrame& frame);
  void OnMessage(int peer, uint64_t ring);
  template <typename ProbeFrame>
  void OnProbe(int peer, const ProbeFrame& frame) {
    if (InRing* const ring = Find(peer, frame.ring)) ring->OnProbe(frame);
  }
  void OnLost(int peer, const absl::Status& status);

  // Turns down the rings that no receiver has claimed in that group.
  void DropOffers(uint64_t group) { DropOffers(group, group); }

  void SignalAll();
  void AppendFlows(std::vector<Flow>& flows);

  // Stops the ring of every channel, and refuses new ones.
  void StopAll(Ending ending);

 private:
  void DropOffers(uint64_t first_group, uint64_t last_group);

  using Key = std::pair<int, uint64_t>;  // It holds the peer and the ring.

  bool Ready() override { return !ungranted_.empty(); }
  Served Serve() override;

  absl::Status Admit(int peer, const OpenFrame& request,
                     const RingLayout& layout);
  absl::Status Redeem(int peer, const OpenFrame& request,
                      const RingLayout& layout);
  absl::StatusOr<InRing*> Add(int peer, const OpenFrame& request,
                              const RingLayout& layout);
  InRing* Find(int peer, uint64_t ring);

  PeerTable& peers_;
  Budget& budget_;
  const GroupTable& groups_;
  Services& services_;
  Directory directory_;
  TypeCache types_;
  std::function<void(InRing&)> link_taker_;
  absl::btree_map<Key, std::unique_ptr<InRing>> rings_;
  std::list<Key> ungranted_;
  bool stopped_ = false;
};

}  // namespace pcomm::internal

#endif  // PCOMM_CHANNEL_INBOUND_H_
