// The channels of a group's collectives: to and from each peer, one for small
// transfers and one for bulk. Each is opened on first use, and kept.

#ifndef PCOMM_COLLECTIVE_LANES_H_
#define PCOMM_COLLECTIVE_LANES_H_

#include <array>
#include <cstddef>
#include <map>
#include <memory>
#include <vector>

#include "absl/base/attributes.h"
#include "absl/base/optimization.h"
#include "absl/status/status.h"
#include "pcomm/collective/purpose.h"
#include "pcomm/collective/topology.h"
#include "pcomm/engine/countdown.h"
#include "pcomm/engine/handles.h"
#include "pcomm/group.h"
#include "pcomm/receiver.h"
#include "pcomm/sender.h"

namespace pcomm::collective_internal {

using internal::Countdown;

// With a slot's own two words it fills one cache line, so data that fits `tiny`
// crosses between cores in a single step.
struct LaneHeader {
  Signature signature;
  alignas(16) std::array<std::byte, 16> tiny;
};

class Lanes {
 public:
  struct Outlet {
    Sender<std::byte, LaneHeader> sender;
    bool remote;
    bool to_be_listed = false;  // As unflushed, by its next message.
  };
  using Inlet = Receiver<std::byte, LaneHeader>;

  // Both must outlive it.
  Lanes(Group& group, const Topology& topology)
      : group_(group), topology_(topology) {}

  const Topology& topology() const { return topology_; }

  // Null, and `error` is set, if it cannot be opened.
  Outlet* OutletTo(int rank, bool bulk, absl::Status& error) {
    const auto& outlet = PeerOf(rank).outlets[bulk ? 1 : 0];
    if (ABSL_PREDICT_FALSE(outlet == nullptr)) error = OpenOutlet(rank, bulk);
    return outlet.get();
  }
  Inlet* InletFrom(int rank, bool bulk, absl::Status& error) {
    const auto& inlet = PeerOf(rank).inlets[bulk ? 1 : 0];
    if (ABSL_PREDICT_FALSE(inlet == nullptr)) error = OpenInlet(rank, bulk);
    return inlet.get();
  }

  // Whether no peer can still refuse an outlet, for want of memory.
  bool all_accepted() const { return unaccepted_.empty(); }
  absl::Status AwaitAcceptance(Countdown& wait);
  absl::Status CheckForRefusals();

  // Flush returns once all that was sent will arrive without this rank's help.
  void NoteSent(Outlet& outlet) {
    if (ABSL_PREDICT_FALSE(outlet.to_be_listed)) ListAsUnflushed(outlet);
  }
  absl::Status Flush(Countdown& wait) {
    if (unaccepted_.empty() && unflushed_.empty()) return absl::OkStatus();
    return FlushBoth(wait);
  }

  // The obstacle is the lane that was last found not to be ready.
  void NoteObstacle(Outlet& outlet);
  void NoteObstacle(Inlet& inlet);
  internal::Member obstacle() const { return obstacle_; }

 private:
  // Small, then bulk.
  struct Peer {
    std::array<std::unique_ptr<Outlet>, 2> outlets;
    std::array<std::unique_ptr<Inlet>, 2> inlets;
  };

  // A send and a receive with one peer tend to follow each other.
  Peer& PeerOf(int rank) {
    if (rank != last_rank_) LookUp(rank);
    return *last_peer_;
  }
  ABSL_ATTRIBUTE_NOINLINE void LookUp(int rank);

  absl::Status OpenOutlet(int rank, bool bulk);
  absl::Status OpenInlet(int rank, bool bulk);
  void ListAsUnflushed(Outlet& outlet);
  absl::Status FlushBoth(Countdown& wait);

  Group& group_;
  const Topology& topology_;
  // Ordered, so that a simulation closes them alike in every replay.
  std::map<int, Peer> peers_;
  int last_rank_ = kNobody;
  Peer* last_peer_ = nullptr;
  std::vector<Outlet*> unaccepted_;
  std::vector<Outlet*> unflushed_;
  internal::Member obstacle_;
};

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_LANES_H_
