#ifndef PCOMM_MPI_MESSAGES_H_
#define PCOMM_MPI_MESSAGES_H_

#include "absl/status/status.h"
#include "mpi.h"
#include "pcomm/core/tagged.h"
#include "pcomm/mpi/comm.h"
#include "pcomm/mpi/data.h"
#include "pcomm/mpi/request.h"

namespace pcomm::mpi_internal {

inline absl::Status CheckTag(int tag) {
  return tag >= 0
             ? absl::OkStatus()
             : Error(MPI_ERR_TAG, "the tag is ", tag, ", which is negative");
}

// These start a message in the communicator's own group or in its twin. `peer`
// may be MPI_PROC_NULL.
Ref<Request> StartSend(Comm& comm, GroupState& group, int peer, int tag,
                       const Data& data,
                       internal::SendMode mode = internal::SendMode::kStandard);
Ref<Request> StartReceive(Comm& comm, GroupState& group, int peer, int tag,
                          const Data& data);

}  // namespace pcomm::mpi_internal

#endif  // PCOMM_MPI_MESSAGES_H_
