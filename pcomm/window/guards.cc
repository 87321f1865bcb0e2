#include "pcomm/window/guards.h"

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "pcomm/base/fence.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/await.h"
#include "pcomm/core/group.h"
#include "pcomm/ring/layout.h"

namespace pcomm::window_internal {
namespace {

constexpr uint64_t StepOf(LockMode mode) {
  return mode == LockMode::kShared ? uint64_t{1} << 32 : 1;
}

// Counts wrap around.
bool HasReached(const std::atomic<uint32_t>& counter, uint32_t count) {
  return static_cast<int32_t>(counter - count) >= 0;
}

bool TakeFlag(std::atomic<bool>& flag) { return flag && flag.exchange(false); }

}  // namespace

size_t Guards::StrideFor(size_t members) {
  return internal::RoundUp(sizeof(Guard) + members * sizeof(uint32_t),
                           alignof(Guard));
}

size_t Guards::SizeFor(size_t neighbours, size_t members) {
  return neighbours * StrideFor(members);
}

Guards::Guards(GroupState& group, std::vector<int> neighbours,
               std::byte* memory, FindCombiner find_combiner)
    : group_(group),
      own_(RankIn(&group)),
      neighbours_(std::move(neighbours)),
      indices_(SizeOf(&group), -1),
      memory_(memory),
      stride_(StrideFor(indices_.size())),
      find_combiner_(find_combiner) {
  int index = 0;
  for (const int neighbour : neighbours_) indices_[neighbour] = index++;
}

absl::Status Guards::Apply(const Access& access, const Piece& memory,
                           const Deadline& deadline) {
  if (IsAtomic(access.action)) {
    return Atomically(access.target, deadline,
                      [&] { ApplyAtomic(access, memory, find_combiner_); });
  }
  access.action == Action::kPut ? Copy(access.operand, memory)
                                : Copy(memory, access.result);
  return absl::OkStatus();
}

// The holder needs nothing but a core to go on, unless it has died. Nobody
// wakes the waiter, so that an access costs only one atomic update.
absl::Status Guards::EnterSlowly(Guard& guard, const Deadline& deadline) {
  constexpr int64_t kSpins = 64;
  constexpr int64_t kYields = 1024;
  constexpr std::chrono::microseconds kNap(500);
  std::atomic<bool>& is_taken = guard.is_in_atomic_access;
  for (int64_t tries = 0; is_taken.load(std::memory_order_relaxed) ||
                          is_taken.exchange(true, std::memory_order_acquire);
       ++tries) {
    if (tries < kSpins) {
      internal::CpuRelax();
    } else if (tries < kSpins + kYields) {
      YieldIn(group_);
    } else {
      PCOMM_RETURN_IF_ERROR(CheckMembers(group_));
      PCOMM_RETURN_IF_ERROR(CheckTimeLeft(group_, deadline));
      std::this_thread::sleep_for(kNap);
    }
  }
  return absl::OkStatus();
}

Guards::Ticket Guards::Request(int target, LockMode mode) {
  return {mode, GuardOf(target).requests.fetch_add(StepOf(mode))};
}

bool Guards::IsDue(int target, const Ticket& ticket) const {
  const uint64_t ahead = ticket.requests - GuardOf(target).releases;
  return ticket.mode == LockMode::kShared ? static_cast<uint32_t>(ahead) == 0
                                          : ahead == 0;
}

absl::Status Guards::Lock(int target, LockMode mode, const Deadline& deadline) {
  const Ticket ticket = Request(target, mode);
  const auto is_due = [&] { return IsDue(target, ticket); };
  if (is_due()) return absl::OkStatus();
  const auto arm = [&] {
    Arm();
    GuardOf(target).has_lock_sleepers = true;
  };
  return AwaitState(
      group_, {is_due, arm, "for a window's lock at", Rank(target)}, deadline);
}

bool Guards::Unlock(int target, LockMode mode) {
  Guard& guard = GuardOf(target);
  guard.releases += StepOf(mode);
  if (TakeFlag(guard.has_lock_sleepers)) {
    for (const int neighbour : neighbours_) Wake(neighbour);
  }
  return guard.has_queue;
}

void Guards::CountPost(int target, int origin) {
  ++PostsOf(target, origin);
  Wake(origin);
}

absl::Status Guards::AwaitPosts(int target, uint32_t count,
                                const Deadline& deadline) {
  return AwaitState(group_,
                    {[&] { return HasReached(PostsOf(target, own_), count); },
                     [&] { Arm(); }, "for a window's post from", Rank(target)},
                    deadline);
}

void Guards::CountCompletion(int target) {
  ++GuardOf(target).completions;
  Wake(target);
}

bool Guards::HasCompletions(uint32_t count) const {
  return HasReached(GuardOf(own_).completions, count);
}

absl::Status Guards::AwaitCompletions(uint32_t count,
                                      const Deadline& deadline) {
  return AwaitState(group_,
                    {[&] { return HasCompletions(count); }, [&] { Arm(); },
                     "for a window's origins to complete their accesses"},
                    deadline);
}

void Guards::Wake(int member) {
  if (TakeFlag(GuardOf(member).owner_sleeps)) WakeMember(group_, Rank(member));
}

}  // namespace pcomm::window_internal
