#ifndef PCOMM_MPI_ONE_SIDED_WIN_H_
#define PCOMM_MPI_ONE_SIDED_WIN_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/optimization.h"
#include "absl/status/status.h"
#include "mpi.h"
#include "pcomm/mpi/attributes.h"
#include "pcomm/mpi/errhandler.h"
#include "pcomm/mpi/errors.h"
#include "pcomm/mpi/info.h"
#include "pcomm/mpi/object.h"
#include "pcomm/mpi/process.h"
#include "pcomm/mpi/process_group.h"
#include "pcomm/window/window.h"

namespace pcomm::mpi_internal {

using window_internal::Window;

// Says by what right this rank may access a target.
enum class Right : uint8_t {
  kNone,
  kStarted,  // MPI_Win_start has named it, but it may not have posted yet.
  kPosted,
  kSharedLock,
  kExclusiveLock,
  kAssumedLock,  // It was locked with MPI_MODE_NOCHECK, which takes no lock.
};

// Holds the epochs that a rank has open on a window.
struct Epochs {
  // A fence opens an epoch only if an access follows it.
  enum class Fence : uint8_t { kNone, kPassed, kOpen };

  bool has_any_lock() const { return locks > 0 || on_all != Right::kNone; }

  // Returns whether an access to that member needs no wait and changes nothing
  // here.
  bool IsOpenTo(int target) const {
    return on_all != Right::kNone || fence == Fence::kOpen ||
           on_each[target] > Right::kStarted;
  }

  Fence fence = Fence::kNone;
  std::vector<Right> on_each;
  int locks = 0;                // So many of those rights are locks.
  Right on_all = Right::kNone;  // MPI_Win_lock_all gives this.
  std::optional<std::vector<int>> started;
  bool has_posted = false;
};

// An MPI window is a window of the core, and the epochs that MPI's rules ask a
// program to keep.
struct Win final : ErrorScopeOf<Win> {
  using Handle = MPI_Win;
  static constexpr Kind kKind = Kind::kWin;
  static constexpr const char* kName = "window";
  static constexpr int kError = MPI_ERR_WIN;
  static constexpr const char* kNullName = "MPI_WIN_NULL";
  static Handle Null() { return MPI_WIN_NULL; }

  bool HasRank(int rank) const { return rank >= 0 && rank < group->size(); }

  // Fails unless `rank` is a member or MPI_PROC_NULL.
  absl::Status CheckRank(int rank) const {
    return ABSL_PREDICT_TRUE(HasRank(rank) || rank == MPI_PROC_NULL)
               ? absl::OkStatus()
               : Error(MPI_ERR_RANK, "the target is rank ", rank,
                       ", but the window has ", group->size(), " ranks");
  }

  std::unique_ptr<Window> window;
  Ref<Group> group;
  Epochs epochs;
  std::shared_ptr<check::WindowRecord> record;  // Only the checks keep one.

  // These are the predefined attributes.
  void* base = nullptr;
  MPI_Aint size = 0;
  int disp_unit = 1;
  int flavor = MPI_WIN_FLAVOR_CREATE;
  int model = MPI_WIN_UNIFIED;

  std::string name;
  Attributes attributes;
  Info hints;
};

// Gives an error of the core's window its class.
inline absl::Status FromWindow(absl::Status status) {
  if (ABSL_PREDICT_TRUE(!absl::IsOutOfRange(status))) return status;
  return NewError(MPI_ERR_RMA_RANGE, status.message());
}

// Returns the status of a call on the core's window, which may wait.
template <typename Function>
absl::Status OnWindow(Function function) {
  return FromWindow(Unlocked(std::move(function)));
}

// Fails unless an epoch allows an access to that member. It may wait for a
// post.
absl::Status AdmitAccess(Win& win, int target);

// Fails while an epoch is open.
absl::Status CheckNoEpoch(const Epochs& epochs);

std::optional<window_internal::Combiner> CombinerOfCode(uint32_t code);

}  // namespace pcomm::mpi_internal

#endif  // PCOMM_MPI_ONE_SIDED_WIN_H_
