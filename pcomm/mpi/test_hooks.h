// Through these hooks a pcomm_test runs MPI in the job of each TEST. They are
// null unless the program calls MPI, so that no other test links it.

#ifndef PCOMM_MPI_TEST_HOOKS_H_
#define PCOMM_MPI_TEST_HOOKS_H_

#include "absl/status/status.h"
#include "pcomm/core/group.h"
#include "pcomm/core/job.h"

namespace pcomm::mpi_internal {

struct TestHooks {
  absl::Status (*begin)(internal::JobState& job,
                        internal::GroupState& world) = nullptr;
  absl::Status (*end)() = nullptr;
};

inline constinit TestHooks test_hooks;

}  // namespace pcomm::mpi_internal

#endif  // PCOMM_MPI_TEST_HOOKS_H_
