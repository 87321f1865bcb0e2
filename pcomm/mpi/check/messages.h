// These are the checked forms of the functions in ../messages.cc. A message
// travels as a copy behind a label, which has the sender's call and signature.
// Every send is synchronous, so that no buffering hides a deadlock.

#ifndef PCOMM_MPI_CHECK_MESSAGES_H_
#define PCOMM_MPI_CHECK_MESSAGES_H_

#include "absl/status/status.h"
#include "mpi.h"
#include "pcomm/mpi/arguments.h"
#include "pcomm/mpi/comm.h"
#include "pcomm/mpi/messages.h"

namespace pcomm::mpi_internal::check {

absl::Status Send(const void* buf, MPI_Count count, MPI_Datatype datatype,
                  int dest, int tag, Comm& comm, Mode mode, Form form);

absl::Status Recv(void* buf, MPI_Count count, MPI_Datatype datatype, int source,
                  int tag, Comm& comm, MPI_Status* status);
absl::Status Irecv(void* buf, MPI_Count count, MPI_Datatype datatype,
                   int source, int tag, Comm& comm, MPI_Request& request);
absl::Status RecvInit(void* buf, MPI_Count count, MPI_Datatype datatype,
                      int source, int tag, Comm& comm, MPI_Request& request);

// Says how a call ends that has a blocking and an immediate form.
struct Ending {
  // NOLINTBEGIN(google-explicit-constructor): either argument stands for it.
  Ending(MPI_Status* its_status) : status(its_status) {}
  Ending(MPI_Request& its_request) : request(&its_request) {}
  // NOLINTEND(google-explicit-constructor)

  MPI_Status* status = MPI_STATUS_IGNORE;
  MPI_Request* request = nullptr;
};

absl::Status Sendrecv(const void* sendbuf, MPI_Count sendcount,
                      MPI_Datatype sendtype, int dest, int sendtag,
                      void* recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                      int source, int recvtag, Comm& comm, Ending ending);
absl::Status SendrecvReplace(void* buf, MPI_Count count, MPI_Datatype datatype,
                             int dest, int sendtag, int source, int recvtag,
                             Comm& comm, Ending ending);

absl::Status Probe(int source, int tag, Comm& comm, MPI_Status* status);
absl::Status Iprobe(int source, int tag, Comm& comm, int& flag,
                    MPI_Status* status);
absl::Status Mprobe(int source, int tag, Comm& comm, MPI_Message& message,
                    MPI_Status* status);
absl::Status Improbe(int source, int tag, Comm& comm, int& flag,
                     MPI_Message& message, MPI_Status* status);

absl::Status Mrecv(void* buf, MPI_Count count, MPI_Datatype datatype,
                   MPI_Message& message, Ending ending);

// A signal is an empty message, by which a wait that is no receive shows in the
// search for deadlocks.
void SendSignal(Comm& comm, int dest, int tag);
absl::Status AwaitSignal(Comm& comm, int source, int tag);

}  // namespace pcomm::mpi_internal::check

#endif  // PCOMM_MPI_CHECK_MESSAGES_H_
