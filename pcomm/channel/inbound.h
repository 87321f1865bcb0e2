#ifndef PCOMM_CHANNEL_INBOUND_H_
#define PCOMM_CHANNEL_INBOUND_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "pcomm/channel/directory.h"
#include "pcomm/channel/in_ring.h"
#include "pcomm/channel/type_cache.h"
#include "pcomm/peer/group_table.h"

namespace pcomm::internal {

// Owns the rings that this rank receives on, and answers requests for more.
class Inbound {
 public:
  Inbound(PeerTable& peers, Budget& budget, const GroupTable& groups)
      : peers_(peers), budget_(budget), groups_(groups) {}

  Directory& directory() { return directory_; }
  TypeCache& types() { return types_; }

  // Who gets the rings of links. With nobody, they are refused.
  void SetLinkTaker(std::function<void(InRing&)> taker) {
    on_link_ = std::move(taker);
  }

  // Destroys `ring` if neither the program nor the peer needs it.
  void Collect(InRing& ring);

  void OnOpen(int peer, const OpenFrame& request);
  void OnEnd(int peer, const EndFrame& frame);
  void OnMessage(int peer, uint64_t ring);
  template <typename ProbeFrame>
  void OnProbe(int peer, const ProbeFrame& frame) {
    if (InRing* const ring = Find(peer, frame.ring)) ring->OnProbe(frame);
  }
  void OnLost(int peer, const absl::Status& status);

  // Turns down the rings that no receiver has claimed: in one group, or in all.
  void DropOffers(std::optional<uint64_t> group);

  void SignalAll();
  void AppendFlows(std::vector<Flow>& flows) {
    for (const auto& [key, ring] : rings_) {
      if (!ring->is_link()) flows.push_back(ring->CountFlow());
    }
  }

  // Stops the ring of every channel, and refuses new ones.
  void StopAll(Ending ending);

 private:
  absl::Status Admit(int peer, const OpenFrame& request,
                     const RingLayout& layout);
  absl::Status Redeem(int peer, const OpenFrame& request,
                      const RingLayout& layout);
  absl::StatusOr<InRing*> Grant(int peer, const OpenFrame& request,
                                const RingLayout& layout);
  InRing* Find(int peer, uint64_t ring);

  PeerTable& peers_;
  Budget& budget_;
  const GroupTable& groups_;
  Directory directory_;
  TypeCache types_;
  std::function<void(InRing&)> on_link_;
  absl::btree_map<std::pair<int, uint64_t>, std::unique_ptr<InRing>> rings_;
  bool stopped_ = false;
};

}  // namespace pcomm::internal

#endif  // PCOMM_CHANNEL_INBOUND_H_
