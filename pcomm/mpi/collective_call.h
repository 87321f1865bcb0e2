// This file runs the core's collectives on MPI's data. What does not lie in one
// piece goes through a packed copy.

#ifndef PCOMM_MPI_COLLECTIVE_CALL_H_
#define PCOMM_MPI_COLLECTIVE_CALL_H_

#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/collective/args.h"
#include "pcomm/mpi/arguments.h"
#include "pcomm/mpi/blocks.h"
#include "pcomm/mpi/comm.h"
#include "pcomm/mpi/op.h"
#include "pcomm/mpi/request.h"

namespace pcomm::mpi_internal {

using collective_internal::Collective;

struct CollectiveCall {
  explicit CollectiveCall(Collective its_collective, int its_root = 0)
      : collective(its_collective), root(its_root) {}

  Collective collective;
  int root;
  // A broadcast needs only an input on its root, and only an output elsewhere.
  Operand in;
  Operand out;
  Reduction reduction;
};

inline absl::Status CheckRoot(const Comm& comm, int root) {
  if ((root >= 0 && root < comm.remote_size) ||
      (comm.is_inter() && (root == MPI_ROOT || root == MPI_PROC_NULL)))
    return absl::OkStatus();
  return Error(MPI_ERR_ROOT, "root is ", root, ", but the communicator has ",
               comm.remote_size, comm.is_inter() ? " remote ranks" : " ranks");
}

// Fails if the two buffers are the same, unless `moved` is empty.
inline absl::Status CheckDistinct(const void* sendbuf, const void* recvbuf,
                                  const Data& moved) {
  if (sendbuf != recvbuf || sendbuf == MPI_BOTTOM || moved.size == 0)
    return absl::OkStatus();
  return Error(MPI_ERR_BUFFER,
               "sendbuf and recvbuf are the same; pass MPI_IN_PLACE");
}

// On an intercommunicator, the collective spans both sides.
absl::Status Run(Comm& comm, const CollectiveCall& call, Form form);

// Does the same in the immediate form, for a request that gets no handle.
absl::StatusOr<Ref<Request>> StartCollective(Comm& comm,
                                             const CollectiveCall& call);

absl::Status Barrier(Comm& comm, Form form);

// These serve the face itself, and block.

// Returns every rank's values, in the order of the core's group. All pass
// equally many.
absl::StatusOr<std::vector<int>> GatherFromAll(Comm& comm,
                                               std::vector<int> values);

absl::Status BroadcastList(Comm& comm, int root, std::vector<int>& list);

// Sends a list to each rank, and returns those that have come, one after the
// other.
absl::StatusOr<std::vector<int>> TradeLists(
    Comm& comm, std::vector<std::vector<int>> lists);

}  // namespace pcomm::mpi_internal

#endif  // PCOMM_MPI_COLLECTIVE_CALL_H_
