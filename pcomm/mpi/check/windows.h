// These functions check the calls on windows. Each takes the call itself as its
// last argument.

#ifndef PCOMM_MPI_CHECK_WINDOWS_H_
#define PCOMM_MPI_CHECK_WINDOWS_H_

#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "mpi.h"
#include "pcomm/mpi/comm.h"
#include "pcomm/mpi/one_sided/win.h"
#include "pcomm/mpi/process_group.h"

namespace pcomm::mpi_internal::check {

using WindowCall = absl::FunctionRef<absl::Status()>;

absl::Status CreatingWindow(Comm& comm, const MPI_Win& handle, WindowCall call);
absl::Status FreeingWindow(MPI_Win handle, WindowCall call);

struct Region {
  const void* address;
  MPI_Count count;
  MPI_Datatype datatype;
};

struct Access {
  int target_rank;
  MPI_Count target_count;
  MPI_Datatype target_datatype;
  std::optional<Region> read = std::nullopt;  // These are at the origin.
  std::optional<Region> written = std::nullopt;
  MPI_Request* request = nullptr;
};

absl::Status Accessing(Win& win, const Access& access, WindowCall call);

// The call completes the accesses to a target at the origin, or to all without
// one.
absl::Status Flushing(Win& win, std::optional<int> target, WindowCall call);

absl::Status Fencing(Win& win, int assertion, WindowCall call);
absl::Status Posting(Win& win, const Group& group, WindowCall call);
absl::Status Starting(Win& win, WindowCall call);
absl::Status Completing(Win& win, WindowCall call);
absl::Status Waiting(Win& win, WindowCall call);
absl::Status Testing(Win& win, const int& flag, WindowCall call);

}  // namespace pcomm::mpi_internal::check

#endif  // PCOMM_MPI_CHECK_WINDOWS_H_
