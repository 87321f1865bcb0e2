// A group's collectives reach other hosts through channels. A peer has one each
// way for the argument check, and one for each size of chunk that it is sent,
// so that memory follows the data. Each is opened on first use, and is kept.

#ifndef PCOMM_COLLECTIVE_PEER_CHANNELS_H_
#define PCOMM_COLLECTIVE_PEER_CHANNELS_H_

#include <array>
#include <cstddef>
#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/base/attributes.h"
#include "absl/base/optimization.h"
#include "absl/status/status.h"
#include "pcomm/collective/args.h"
#include "pcomm/collective/schedule.h"
#include "pcomm/collective/topology.h"
#include "pcomm/core/group.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/receiver.h"
#include "pcomm/core/sender.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::collective_internal {

// With a slot's own two words this header fills one cache line, so data that
// fits `tiny` crosses between cores in a single step.
struct ChunkHeader {
  WireArgs args;
  alignas(16) std::array<std::byte, 16> tiny;
};

// Numbers the channels to a peer.
using Lane = size_t;
inline constexpr Lane kCheckLane = 0;
inline constexpr Lane kLanes = 6;

// Returns the lane of a step's chunks.
Lane LaneOf(const Schedule& schedule, const Step& step, ChunkLimit limit);

class PeerChannels {
 public:
  struct SendChannel {
    internal::RawSender sender;
    // The channel's next message puts it on the list of those to flush.
    bool flush_after_send = false;
  };
  using ReceiveChannel = internal::RawReceiver;

  // `group` and `topology` must outlive the object.
  PeerChannels(GroupState& group, const Topology& topology)
      : group_(group), topology_(topology) {}

  // Returns how much of the budget the channels would take that a schedule
  // needs, and that are not open.
  size_t CostOfOpening(const Schedule& schedule, ChunkLimit limit);

  // These return null, and set `error`, if the channel cannot be opened.
  SendChannel* To(int rank, Lane lane, absl::Status& error) {
    const auto& channel = PeerOf(rank).to[lane];
    if (ABSL_PREDICT_FALSE(channel == nullptr)) error = OpenTo(rank, lane);
    return channel.get();
  }
  ReceiveChannel* From(int rank, Lane lane, absl::Status& error) {
    const auto& channel = PeerOf(rank).from[lane];
    if (ABSL_PREDICT_FALSE(channel == nullptr)) error = OpenFrom(rank, lane);
    return channel.get();
  }

  // A peer refuses a new channel if it has no memory for it. AwaitAcceptance
  // waits for all answers, and CheckForRefusals looks at those that have come.
  bool all_accepted() const { return unaccepted_.empty(); }
  absl::Status AwaitAcceptance(const Deadline& deadline);
  absl::Status CheckForRefusals();

  // Flush returns once all that was sent will arrive without this rank's help.
  void NoteSent(SendChannel& channel) {
    if (ABSL_PREDICT_FALSE(channel.flush_after_send)) ListAsUnflushed(channel);
  }
  absl::Status Flush(const Deadline& deadline) {
    if (unaccepted_.empty() && unflushed_.empty()) return absl::OkStatus();
    return FlushBoth(deadline);
  }

 private:
  struct Peer {
    std::array<std::unique_ptr<SendChannel>, kLanes> to;
    std::array<std::unique_ptr<ReceiveChannel>, kLanes> from;
  };

  // A send and a receive with one peer tend to follow each other.
  Peer& PeerOf(int rank) {
    if (rank != last_rank_) LookUp(rank);
    return *last_peer_;
  }
  ABSL_ATTRIBUTE_NOINLINE void LookUp(int rank);

  absl::Status OpenTo(int rank, Lane lane);
  absl::Status OpenFrom(int rank, Lane lane);
  void ListAsUnflushed(SendChannel& channel);
  absl::Status FlushBoth(const Deadline& deadline);

  GroupState& group_;
  const Topology& topology_;
  // The map is ordered, so that every replay of a simulation closes them alike.
  std::map<int, Peer> peers_;
  int last_rank_ = kNobody;
  Peer* last_peer_ = nullptr;
  std::vector<SendChannel*> unaccepted_;
  std::vector<SendChannel*> unflushed_;
};

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_PEER_CHANNELS_H_
