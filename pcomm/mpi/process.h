// This is what the face keeps for the whole process: its job, and its lock.
//
// Under MPI_THREAD_MULTIPLE, each call holds one lock that guards all objects.
// It releases that wherever it may wait, or may run a function of the program.
// At any other level there is no lock.

#ifndef PCOMM_MPI_PROCESS_H_
#define PCOMM_MPI_PROCESS_H_

#include <mutex>
#include <string_view>
#include <type_traits>

#include "pcomm/base/options.h"
#include "pcomm/core/group.h"
#include "pcomm/core/job.h"
#include "pcomm/mpi/object.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::mpi_internal {

using internal::Deadline;
using internal::GroupState;
using internal::kDoNotWait;

enum class Stage { kNew, kInitialized, kFinalized };

struct Process {
  Stage stage = Stage::kNew;
  bool has_threads = true;  // Until MPI_Init, it may have.
  std::mutex mutex;
  internal::JobState* job = nullptr;
  const WaitOptions* default_wait = nullptr;
};

inline constinit Immortal<Process> this_process;
inline Process& ThisProcess() { return this_process.value; }

// Returns the options of every wait, which are the job's defaults.
inline const WaitOptions& DefaultWait() { return *ThisProcess().default_wait; }

// Returns what `function` does, which runs without the face's lock.
template <typename Function>
auto Unlocked(Function function) {
  struct Relock {
    ~Relock() {
      if (has_threads) ThisProcess().mutex.lock();
    }
    bool has_threads;
  } const relock = {ThisProcess().has_threads};
  if (relock.has_threads) ThisProcess().mutex.unlock();
  return function();
}

// Ends this rank at once, and so the job.
[[noreturn]] void EndJob(std::string_view why, int exit_code);

}  // namespace pcomm::mpi_internal

#endif  // PCOMM_MPI_PROCESS_H_
