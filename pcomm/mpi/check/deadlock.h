// This file watches the waits of a rank, and reports a deadlock that they are
// part of.

#ifndef PCOMM_MPI_CHECK_DEADLOCK_H_
#define PCOMM_MPI_CHECK_DEADLOCK_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "pcomm/core/group.h"
#include "pcomm/mpi/check/standstill.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::mpi_internal::check {

absl::Status StartWatching(internal::GroupState& world);
void StopWatching();

// Returns the needs of which any one would end a wait, or none if they are not
// known.
using NeedsOfWait = absl::FunctionRef<std::vector<Need>()>;

// Returns what `wait` does. That must pass its deadline to the core, and
// release the face's lock meanwhile.
absl::Status Watched(
    NeedsOfWait needs,
    absl::FunctionRef<absl::Status(const internal::Deadline&)> wait);

// A probe has found nothing.
void NotePoll(absl::FunctionRef<Need()> probe);

}  // namespace pcomm::mpi_internal::check

#endif  // PCOMM_MPI_CHECK_DEADLOCK_H_
