#ifndef PCOMM_MPI_MESSAGES_H_
#define PCOMM_MPI_MESSAGES_H_

#include "absl/base/optimization.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/probe.h"
#include "pcomm/core/tagged.h"
#include "pcomm/mpi/comm.h"
#include "pcomm/mpi/data.h"
#include "pcomm/mpi/request.h"

namespace pcomm::mpi_internal {

// A ready send is a standard one.
enum class Mode { kStandard, kSynchronous, kBuffered };

// A message is what a matched probe has taken out of the queue.
struct Message final : Object {
  using Handle = MPI_Message;
  static constexpr Kind kKind = Kind::kMessage;
  static constexpr const char* kName = "message";
  static constexpr int kError = MPI_ERR_REQUEST;

  Ref<Comm> comm;
  internal::Handle<internal::ProbeState> probe;
};

inline absl::Status CheckTag(int tag) {
  return tag >= 0
             ? absl::OkStatus()
             : Error(MPI_ERR_TAG, "the tag is ", tag, ", which is negative");
}

inline absl::Status CheckPeer(const Comm& comm, int rank,
                              const char* parameter) {
  if (ABSL_PREDICT_TRUE((rank >= 0 && rank < comm.remote_size) ||
                        rank == MPI_PROC_NULL))
    return absl::OkStatus();
  return Error(MPI_ERR_RANK, parameter, " is ", rank,
               ", but the communicator has ", comm.remote_size,
               comm.is_inter() ? " remote ranks" : " ranks");
}

inline absl::Status CheckDestination(const Comm& comm, int dest, int tag) {
  PCOMM_RETURN_IF_ERROR(CheckPeer(comm, dest, "dest"));
  return CheckTag(tag);
}

inline absl::Status CheckSource(const Comm& comm, int source, int tag) {
  if (source != MPI_ANY_SOURCE)
    PCOMM_RETURN_IF_ERROR(CheckPeer(comm, source, "source"));
  return tag == MPI_ANY_TAG ? absl::OkStatus() : CheckTag(tag);
}

// These start a message in the communicator's own group or in its twin. `peer`
// may be MPI_PROC_NULL.
Ref<Request> StartSend(Comm& comm, GroupState& group, int peer, int tag,
                       const Data& data,
                       internal::SendMode mode = internal::SendMode::kStandard);
Ref<Request> StartReceive(Comm& comm, GroupState& group, int peer, int tag,
                          const Data& data);

// Takes the message out of the queue if `message` is given.
absl::Status ProbeFor(Comm& comm, int source, int tag, const Deadline& deadline,
                      int& flag, MPI_Message* message, MPI_Status* status);

// Starts to receive such a message, and clears its handle.
absl::StatusOr<Ref<Request>> StartMatched(const Data& data,
                                          MPI_Message& handle);

}  // namespace pcomm::mpi_internal

#endif  // PCOMM_MPI_MESSAGES_H_
