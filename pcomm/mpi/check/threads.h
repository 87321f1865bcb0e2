#ifndef PCOMM_MPI_CHECK_THREADS_H_
#define PCOMM_MPI_CHECK_THREADS_H_

#include <sys/types.h>

#include <span>
#include <string>

namespace pcomm::mpi_internal::check {

// Under MPI_THREAD_MULTIPLE a rank is stuck only if none of its threads can
// make another call.
class OtherThreads {
 public:
  // Returns whether each thread of the program is one of `in_mpi`, or has slept
  // since the last look and can be woken only by another thread.
  bool AreParked(std::span<const pid_t> in_mpi);

 private:
  std::string last_activity_;
};

}  // namespace pcomm::mpi_internal::check

#endif  // PCOMM_MPI_CHECK_THREADS_H_
