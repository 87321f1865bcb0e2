// Routes are the ways from one rank of a group to the others: its board within
// the host, and channels to other hosts. They also find the memory for each
// operation.

#ifndef PCOMM_COLLECTIVE_ROUTES_H_
#define PCOMM_COLLECTIVE_ROUTES_H_

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective/erased.h"
#include "pcomm/collective/peer_channels.h"
#include "pcomm/collective/schedule.h"
#include "pcomm/collective/topology.h"
#include "pcomm/core/board.h"

namespace pcomm::collective_internal {

class Routes {
 public:
  // `group` and `topology` must outlive the object.
  Routes(GroupState& group, const Topology& topology)
      : group_(group), topology_(topology), channels_(group, topology) {}

  const GroupState& group() const { return group_; }
  const Topology& topology() const { return topology_; }
  PeerChannels& channels() { return channels_; }

  // Returns null before the first Provide, and for a rank that is alone on its
  // host.
  internal::Board* board() const { return board_.get(); }

  // Has room for a pointer for each local rank.
  std::span<const std::byte*> operands() { return operands_; }

  // Gets what an operation needs of the board. Returns the limit to which this
  // rank's budget holds its chunks.
  absl::StatusOr<ChunkLimit> Provide(const Schedule& schedule);

  // Gets what small messages within the host need.
  absl::Status ProvideBoard() {
    return board_ == nullptr && topology_.local_size() > 1 ? OpenBoard()
                                                           : absl::OkStatus();
  }

  // Returns once all that was sent will arrive without this rank's help.
  absl::Status Flush(const Deadline& deadline) {
    PCOMM_RETURN_IF_ERROR(channels_.Flush(deadline));
    return board_ == nullptr ? absl::OkStatus() : board_->Flush(deadline);
  }

  // This is what was last found not to be ready.
  internal::WaitTarget blocked_on() const { return blocked_on_; }
  void set_blocked_on(internal::WaitTarget target) { blocked_on_ = target; }

 private:
  absl::Status OpenBoard();

  // Lowers `limit` until the channels that are yet to be opened fit the budget.
  // Returns how much they leave for a buffer.
  size_t FitChannels(const Schedule& schedule, ChunkLimit& limit);

  // Lowers `limit` further, if that is what it takes to get a buffer.
  absl::Status BorrowBuffer(const Schedule& schedule, size_t room,
                            ChunkLimit& limit);

  GroupState& group_;
  const Topology& topology_;
  PeerChannels channels_;
  std::unique_ptr<internal::Board> board_;
  std::vector<const std::byte*> operands_;
  internal::WaitTarget blocked_on_;
};

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_ROUTES_H_
