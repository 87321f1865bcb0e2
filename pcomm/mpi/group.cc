#include "pcomm/mpi/group.h"

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/access.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/group.h"
#include "pcomm/mpi/call.h"
#include "pcomm/mpi/comm.h"

namespace pcomm {

absl::StatusOr<Group> GroupOf(MPI_Comm comm) {
  mpi_internal::Call call("GroupOf");
  if (!call.ok()) return absl::FailedPreconditionError(call.error().message());
  const auto* const found = call.Find<mpi_internal::Comm>(comm, "comm");
  PCOMM_RETURN_IF_ERROR(call.error());
  PCOMM_RETURN_IF_ERROR(CheckIntra(*found));
  return internal::Wrap<Group>(NewTwin(found->core.get(), "typed interface",
                                       internal::GroupKind::kUser));
}

}  // namespace pcomm
