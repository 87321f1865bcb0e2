#ifndef PCOMM_MPI_FAILURES_H_
#define PCOMM_MPI_FAILURES_H_

#include "absl/status/status.h"
#include "pcomm/mpi/comm.h"

namespace pcomm::mpi_internal {

[[gnu::cold]] absl::Status RevokedError();

// Returns once each rank has called this or has failed.
absl::Status AwaitSurvivors(Comm& comm);

}  // namespace pcomm::mpi_internal

#endif  // PCOMM_MPI_FAILURES_H_
