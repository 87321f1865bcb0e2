// Each member of a window has a guard: the words by which accesses to its part
// are synchronized. Members that share their parts share their guards too, and
// are each other's neighbours. Every member is its own neighbour, and works its
// guard for those that are not.
//
// The lock is a ticket lock, so it is granted in the order of the requests, and
// a rank that polls under it cannot starve another. Two words count requests
// and releases, shared ones in the upper half and exclusive ones in the lower.
// A ticket is the first word as the request found it:
//
//   an exclusive request is due   when releases == ticket
//   a shared request is due       when their lower halves are equal
//
// A thread that goes to sleep on a guard says so there and looks again, while
// one that changes a guard then looks for sleepers and wakes them.

#ifndef PCOMM_WINDOW_GUARDS_H_
#define PCOMM_WINDOW_GUARDS_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/handle.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/window/access.h"

namespace pcomm::window_internal {

using internal::Deadline;
using internal::GroupState;

enum class LockMode : uint8_t { kShared, kExclusive };

// All calls are thread-safe. Ranks are those of the window's group, and must be
// neighbours unless a call says otherwise.
class Guards {
 public:
  struct Ticket {
    LockMode mode;
    uint64_t requests;
  };

  static size_t SizeFor(size_t neighbours, size_t members);

  // `memory` is zeroed, has that size, and is aligned to a cache line.
  Guards(GroupState& group, std::vector<int> neighbours, std::byte* memory,
         FindCombiner find_combiner);

  // This takes any member.
  bool IsNeighbour(int member) const { return indices_[member] >= 0; }

  // Runs `change` as an atomic access to the target's part. It waits while
  // another is under way, but without the core's progress, so a watcher may
  // call it too.
  template <typename Function>
  absl::Status Atomically(int target, const Deadline& deadline,
                          Function change) {
    Guard& guard = GuardOf(target);
    if (guard.is_in_atomic_access.exchange(true, std::memory_order_acquire))
      PCOMM_RETURN_IF_ERROR(EnterSlowly(guard, deadline));
    change();
    guard.is_in_atomic_access.store(false, std::memory_order_release);
    return absl::OkStatus();
  }

  // Does an access to `memory`, which is its place.
  absl::Status Apply(const Access& access, const Piece& memory,
                     const Deadline& deadline);

  // Locks.

  absl::Status Lock(int target, LockMode mode, const Deadline& deadline);

  // Returns whether the target has requests queued for other ranks, and so has
  // to hear of this.
  bool Unlock(int target, LockMode mode);

  // These three are for that queue, at this rank's own lock.
  Ticket RequestOwnLock(LockMode mode) { return Request(own_, mode); }
  bool IsOwnLockDue(const Ticket& ticket) const { return IsDue(own_, ticket); }
  void set_has_queue(bool has_queue) { GuardOf(own_).has_queue = has_queue; }

  // Posts and completions. Each count is of all since the window was made.

  // Both take any member for a target.
  void CountPost(int target, int origin);
  absl::Status AwaitPosts(int target, uint32_t count, const Deadline& deadline);

  void CountCompletion(int target);
  bool HasCompletions(uint32_t count) const;
  absl::Status AwaitCompletions(uint32_t count, const Deadline& deadline);

 private:
  // A guard is followed by a count of posts for each member. Words that
  // different calls change have cache lines of their own.
  struct Guard {
    alignas(64) std::atomic<uint64_t> requests;
    std::atomic<uint64_t> releases;
    std::atomic<bool> has_queue;
    std::atomic<bool> has_lock_sleepers;

    alignas(64) std::atomic<bool> is_in_atomic_access;

    alignas(64) std::atomic<uint32_t> completions;
    std::atomic<bool> owner_sleeps;
  };

  static size_t StrideFor(size_t members);

  std::byte* AddressOf(int member) const {
    return memory_ + indices_[member] * stride_;
  }
  Guard& GuardOf(int member) const {
    return *reinterpret_cast<Guard*>(AddressOf(member));
  }
  std::atomic<uint32_t>& PostsOf(int target, int origin) const {
    return reinterpret_cast<std::atomic<uint32_t>*>(AddressOf(origin) +
                                                    sizeof(Guard))[target];
  }

  absl::Status EnterSlowly(Guard& guard, const Deadline& deadline);

  Ticket Request(int target, LockMode mode);
  bool IsDue(int target, const Ticket& ticket) const;

  void Arm() { GuardOf(own_).owner_sleeps = true; }
  void Wake(int member);

  GroupState& group_;
  const int own_;
  const std::vector<int> neighbours_;
  std::vector<int> indices_;  // It has -1 for a member that is no neighbour.
  std::byte* const memory_;
  const size_t stride_;
  const FindCombiner find_combiner_;
};

}  // namespace pcomm::window_internal

#endif  // PCOMM_WINDOW_GUARDS_H_
