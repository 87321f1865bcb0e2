// This file has the synchronization calls of chapter 12. A call that ends an
// epoch does so also if it fails, so that the window can still be freed.

#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/one_sided/win.h"

namespace pcomm::mpi_internal {
namespace {

using window_internal::LockMode;
using window_internal::Reached;

// Programs pass assertions that mean nothing to the call, which does no harm.
absl::Status CheckAssertion(int assertion) {
  constexpr int kAll = MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT |
                       MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED;
  if ((assertion & ~kAll) == 0) return absl::OkStatus();
  return Error(MPI_ERR_ASSERT, "there is no assertion ", assertion);
}

absl::Status OpenEpochError(const char* begun_by, const char* ended_by) {
  return Error(MPI_ERR_RMA_SYNC, "an epoch of ", begun_by,
               " is still open; call ", ended_by, " first");
}

// Each of the next three fails while such an access epoch is open.

absl::Status CheckNoFencedAccess(const Epochs& epochs) {
  return epochs.fence == Epochs::Fence::kOpen
             ? OpenEpochError("MPI_Win_fence", "MPI_Win_fence")
             : absl::OkStatus();
}

absl::Status CheckNoAccessToMany(const Epochs& epochs) {
  if (epochs.started)
    return OpenEpochError("MPI_Win_start", "MPI_Win_complete");
  return epochs.on_all != Right::kNone
             ? OpenEpochError("MPI_Win_lock_all", "MPI_Win_unlock_all")
             : absl::OkStatus();
}

absl::Status CheckNoAccessButFenced(const Epochs& epochs) {
  return epochs.locks > 0 ? OpenEpochError("MPI_Win_lock", "MPI_Win_unlock")
                          : CheckNoAccessToMany(epochs);
}

absl::Status CheckNotPosted(const Epochs& epochs) {
  return epochs.has_posted ? OpenEpochError("MPI_Win_post", "MPI_Win_wait")
                           : absl::OkStatus();
}

absl::Status CheckPosted(const Epochs& epochs) {
  return epochs.has_posted
             ? absl::OkStatus()
             : Error(MPI_ERR_RMA_SYNC, "no epoch of MPI_Win_post is open");
}

absl::Status NotLockedError(int rank) {
  return Error(MPI_ERR_RMA_SYNC, "this rank has not locked rank ", rank);
}

// Checks that the first access epoch after a fence may be of another kind.
absl::Status LeaveFences(Epochs& epochs) {
  PCOMM_RETURN_IF_ERROR(CheckNoFencedAccess(epochs));
  epochs.fence = Epochs::Fence::kNone;
  return absl::OkStatus();
}

absl::StatusOr<std::vector<int>> RanksInWindow(const Win& win,
                                               const Group& group) {
  std::vector<int> ranks;
  ranks.reserve(group.members().size());
  for (const int member : group.members()) {
    if (ranks.emplace_back(win.group->RankOf(member)) == MPI_UNDEFINED) {
      return Error(MPI_ERR_GROUP, "rank ", member,
                   " of MPI_COMM_WORLD is in the group, but not in the window");
    }
  }
  return ranks;
}

LockMode LockModeOf(Right right) {
  return right == Right::kExclusiveLock ? LockMode::kExclusive
                                        : LockMode::kShared;
}

// Without a target, it gives up a right on all.
absl::Status GiveUpLock(Win& win, std::optional<int> target, Right right) {
  Window& window = *win.window;
  return OnWindow([&] {
    return right == Right::kAssumedLock
               ? window.Flush(target, Reached::kTarget, DefaultWait())
               : window.Unlock(target, LockModeOf(right), DefaultWait());
  });
}

}  // namespace

absl::Status AdmitAccess(Win& win, int target) {
  Epochs& epochs = win.epochs;
  if (epochs.IsOpenTo(target)) return absl::OkStatus();
  if (epochs.fence != Epochs::Fence::kNone) {
    epochs.fence = Epochs::Fence::kOpen;
    return absl::OkStatus();
  }
  if (epochs.on_each[target] == Right::kStarted) {
    PCOMM_RETURN_IF_ERROR(
        OnWindow([&] { return win.window->AwaitPost(target, DefaultWait()); }));
    epochs.on_each[target] = Right::kPosted;
    return absl::OkStatus();
  }
  if (epochs.locks > 0) return NotLockedError(target);
  if (epochs.started) {
    return Error(MPI_ERR_RMA_SYNC, "rank ", target,
                 " was not in the group of MPI_Win_start");
  }
  return Error(MPI_ERR_RMA_SYNC,
               "no access epoch is open; call MPI_Win_fence, MPI_Win_start or "
               "MPI_Win_lock first");
}

absl::Status CheckNoEpoch(const Epochs& epochs) {
  PCOMM_RETURN_IF_ERROR(CheckNoFencedAccess(epochs));
  PCOMM_RETURN_IF_ERROR(CheckNoAccessButFenced(epochs));
  return CheckNotPosted(epochs);
}

// Active targets.

absl::Status WinFence(int assertion, Win& win) {
  Epochs& epochs = win.epochs;
  PCOMM_RETURN_IF_ERROR(CheckAssertion(assertion));
  PCOMM_RETURN_IF_ERROR(CheckNoAccessButFenced(epochs));
  PCOMM_RETURN_IF_ERROR(CheckNotPosted(epochs));
  epochs.fence = (assertion & MPI_MODE_NOSUCCEED) != 0 ? Epochs::Fence::kNone
                                                       : Epochs::Fence::kPassed;
  return OnWindow([&] { return win.window->Fence(DefaultWait()); });
}

absl::Status WinPost(const Group& group, int assertion, Win& win) {
  PCOMM_RETURN_IF_ERROR(CheckAssertion(assertion));
  PCOMM_RETURN_IF_ERROR(CheckNotPosted(win.epochs));
  PCOMM_ASSIGN_OR_RETURN(const std::vector<int> origins,
                         RanksInWindow(win, group));
  PCOMM_RETURN_IF_ERROR(OnWindow([&] { return win.window->Post(origins); }));
  win.epochs.has_posted = true;
  return absl::OkStatus();
}

// The first access to each target waits for its post, so this need not.
absl::Status WinStart(const Group& group, int assertion, Win& win) {
  Epochs& epochs = win.epochs;
  PCOMM_RETURN_IF_ERROR(CheckAssertion(assertion));
  PCOMM_RETURN_IF_ERROR(CheckNoAccessButFenced(epochs));
  PCOMM_ASSIGN_OR_RETURN(std::vector<int> targets, RanksInWindow(win, group));
  PCOMM_RETURN_IF_ERROR(LeaveFences(epochs));
  win.window->ExpectPosts(targets);
  for (const int target : targets) epochs.on_each[target] = Right::kStarted;
  epochs.started = std::move(targets);
  return absl::OkStatus();
}

absl::Status WinComplete(Win& win) {
  const std::optional<std::vector<int>> targets =
      std::exchange(win.epochs.started, std::nullopt);
  if (!targets)
    return Error(MPI_ERR_RMA_SYNC, "no epoch of MPI_Win_start is open");
  for (const int target : *targets) win.epochs.on_each[target] = Right::kNone;
  return OnWindow(
      [&] { return win.window->Complete(*targets, DefaultWait()); });
}

absl::Status WinWait(Win& win) {
  PCOMM_RETURN_IF_ERROR(CheckPosted(win.epochs));
  absl::Status status =
      OnWindow([&] { return win.window->AwaitCompletions(DefaultWait()); });
  win.epochs.has_posted = false;
  return status;
}

absl::Status WinTest(Win& win, int& flag) {
  PCOMM_RETURN_IF_ERROR(CheckPosted(win.epochs));
  const absl::StatusOr<bool> is_over =
      Unlocked([&] { return win.window->TestCompletions(); });
  win.epochs.has_posted = !is_over.value_or(true);
  flag = is_over.value_or(false) ? 1 : 0;
  return is_over.status();
}

// Passive targets.

absl::Status WinLock(int lock_type, int rank, int assertion, Win& win) {
  Epochs& epochs = win.epochs;
  if (lock_type != MPI_LOCK_SHARED && lock_type != MPI_LOCK_EXCLUSIVE)
    return Error(MPI_ERR_LOCKTYPE, "there is no lock type ", lock_type);
  PCOMM_RETURN_IF_ERROR(CheckAssertion(assertion));
  PCOMM_RETURN_IF_ERROR(win.CheckRank(rank));
  if (rank == MPI_PROC_NULL) return absl::OkStatus();
  PCOMM_RETURN_IF_ERROR(CheckNoAccessToMany(epochs));
  if (epochs.on_each[rank] != Right::kNone)
    return Error(MPI_ERR_RMA_SYNC, "this rank has locked rank ", rank,
                 " already");
  PCOMM_RETURN_IF_ERROR(LeaveFences(epochs));
  const Right right = (assertion & MPI_MODE_NOCHECK) != 0 ? Right::kAssumedLock
                      : lock_type == MPI_LOCK_SHARED      ? Right::kSharedLock
                                                     : Right::kExclusiveLock;
  // Another thread must see the lock while this one waits for it.
  epochs.on_each[rank] = right;
  ++epochs.locks;
  if (right == Right::kAssumedLock) return absl::OkStatus();
  absl::Status status = OnWindow(
      [&] { return win.window->Lock(rank, LockModeOf(right), DefaultWait()); });
  if (!status.ok()) {
    epochs.on_each[rank] = Right::kNone;
    --epochs.locks;
  }
  return status;
}

absl::Status WinUnlock(int rank, Win& win) {
  Epochs& epochs = win.epochs;
  PCOMM_RETURN_IF_ERROR(win.CheckRank(rank));
  if (rank == MPI_PROC_NULL) return absl::OkStatus();
  if (epochs.on_each[rank] < Right::kSharedLock) return NotLockedError(rank);
  --epochs.locks;
  return GiveUpLock(win, rank,
                    std::exchange(epochs.on_each[rank], Right::kNone));
}

absl::Status WinLockAll(int assertion, Win& win) {
  Epochs& epochs = win.epochs;
  PCOMM_RETURN_IF_ERROR(CheckAssertion(assertion));
  PCOMM_RETURN_IF_ERROR(CheckNoAccessButFenced(epochs));
  PCOMM_RETURN_IF_ERROR(LeaveFences(epochs));
  const bool is_assumed = (assertion & MPI_MODE_NOCHECK) != 0;
  epochs.on_all = is_assumed ? Right::kAssumedLock : Right::kSharedLock;
  if (is_assumed) return absl::OkStatus();
  absl::Status status =
      OnWindow([&] { return win.window->LockAll(DefaultWait()); });
  if (!status.ok()) epochs.on_all = Right::kNone;
  return status;
}

absl::Status WinUnlockAll(Win& win) {
  const Right right = std::exchange(win.epochs.on_all, Right::kNone);
  if (right == Right::kNone)
    return Error(MPI_ERR_RMA_SYNC, "no epoch of MPI_Win_lock_all is open");
  return GiveUpLock(win, std::nullopt, right);
}

absl::Status WinFlush(int rank, Win& win, Reached reached = Reached::kTarget) {
  PCOMM_RETURN_IF_ERROR(win.CheckRank(rank));
  if (rank == MPI_PROC_NULL) return absl::OkStatus();
  if (win.epochs.on_all == Right::kNone &&
      win.epochs.on_each[rank] < Right::kSharedLock) {
    return NotLockedError(rank);
  }
  return OnWindow(
      [&] { return win.window->Flush(rank, reached, DefaultWait()); });
}

absl::Status WinFlushAll(Win& win, Reached reached = Reached::kTarget) {
  if (!win.epochs.has_any_lock())
    return Error(MPI_ERR_RMA_SYNC, "this rank has locked no rank");
  return OnWindow(
      [&] { return win.window->Flush(std::nullopt, reached, DefaultWait()); });
}

absl::Status WinFlushLocal(int rank, Win& win) {
  return WinFlush(rank, win, Reached::kOrigin);
}

absl::Status WinFlushLocalAll(Win& win) {
  return WinFlushAll(win, Reached::kOrigin);
}

// Programs with shared windows call this outside any epoch too.
absl::Status WinSync(Win& win) {
  Unlocked([&] { win.window->Synchronize(); });
  return absl::OkStatus();
}

}  // namespace pcomm::mpi_internal
