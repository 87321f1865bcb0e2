#ifndef PCOMM_MPI_CHECK_TRANSFER_H_
#define PCOMM_MPI_CHECK_TRANSFER_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/mpi/check/claim.h"
#include "pcomm/mpi/check/ledger.h"
#include "pcomm/mpi/check/report.h"
#include "pcomm/mpi/check/signature.h"
#include "pcomm/mpi/comm.h"
#include "pcomm/mpi/messages.h"
#include "pcomm/mpi/request.h"

namespace pcomm::mpi_internal::check {

// A label goes before the bytes of each checked message.
struct Label {
  // It is not zero, and no other message of the sender has it.
  uint64_t serial = 0;
  int64_t sender = 0;  // It is a rank of MPI_COMM_WORLD.
  Caller caller;
  Signature signature;
};

// Holds the arguments of a send or a receive, which have been checked.
struct Side {
  enum Hold {
    kBriefly,  // The call returns only once the operation has ended.
    kUntilWait,
    kNot,  // The buffer is free again at once.
  };

  TypedData buffer;
  int peer;  // It may be MPI_PROC_NULL.
  int tag;
  Hold hold;
  Caller caller = CurrentCaller();
};

absl::StatusOr<Ref<Request>> StartLabelledSend(Comm& comm, const Side& side);

// Receives `message` if that is given, and clears the handle.
absl::StatusOr<Ref<Request>> StartLabelledReceive(
    Comm& comm, const Side& side, MPI_Message* message = nullptr);

// Returns the words for a peer, a tag and a communicator.
std::string EnvelopeWords(const char* role, int peer, int tag,
                          const Comm& comm);

}  // namespace pcomm::mpi_internal::check

#endif  // PCOMM_MPI_CHECK_TRANSFER_H_
