// An MPI program can move one exchange at a time to pcomm's typed interface.
//
//   PCOMM_ASSIGN_OR_RETURN(pcomm::Group grid, pcomm::GroupOf(cart_comm));
//   PCOMM_ASSIGN_OR_RETURN(auto halo, pcomm::PlanHalo<double>(grid, layout));

#ifndef PCOMM_MPI_GROUP_H_
#define PCOMM_MPI_GROUP_H_

#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/group.h"

namespace pcomm {

// Returns a group with the ranks of an intracommunicator, in their order. Every
// member calls it, and it does not wait. The group runs on MPI's own engine, so
// a wait in either interface advances the other too. It may outlive the
// communicator, and its calls fail after MPI_Finalize.
absl::StatusOr<Group> GroupOf(MPI_Comm comm);

}  // namespace pcomm

#endif  // PCOMM_MPI_GROUP_H_
