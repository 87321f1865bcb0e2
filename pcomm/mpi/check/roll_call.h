// Before each collective, the ranks tell each other their plans in a roll call.
// That also makes the collective a barrier, as MPI allows.

#ifndef PCOMM_MPI_CHECK_ROLL_CALL_H_
#define PCOMM_MPI_CHECK_ROLL_CALL_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/mpi/arguments.h"
#include "pcomm/mpi/check/plan.h"

namespace pcomm::mpi_internal::check {

// The checks leave it to the call itself to say what a failed rank or a
// revocation means for it.
inline bool IsFailureOfRank(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsAborted(status);
}

// Calls `collective` in the form that the program has asked for, once the plan
// is checked. In the immediate form the request checks it.
absl::Status Collectively(const absl::StatusOr<Plan>& plan, Form form,
                          absl::FunctionRef<absl::Status()> collective);

}  // namespace pcomm::mpi_internal::check

#endif  // PCOMM_MPI_CHECK_ROLL_CALL_H_
