#include "pcomm/mpi/check/messages.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/probe.h"
#include "pcomm/mpi/check/deadlock.h"
#include "pcomm/mpi/check/ledger.h"
#include "pcomm/mpi/check/transfer.h"
#include "pcomm/mpi/check/variation.h"
#include "pcomm/mpi/send_buffer.h"
#include "pcomm/mpi/status.h"

namespace pcomm::mpi_internal::check {
namespace {

absl::StatusOr<Side> SideOfSend(const void* buf, MPI_Count count,
                                MPI_Datatype datatype, int dest, int tag,
                                const Comm& comm, bool blocks) {
  PCOMM_RETURN_IF_ERROR(CheckDestination(comm, dest, tag));
  PCOMM_ASSIGN_OR_RETURN(TypedData buffer, TypedDataOf(buf, count, datatype));
  return Side{std::move(buffer), dest, tag,
              blocks ? Side::kBriefly : Side::kUntilWait};
}

absl::StatusOr<Side> SideOfReceive(void* buf, MPI_Count count,
                                   MPI_Datatype datatype, int source, int tag,
                                   const Comm& comm, bool blocks) {
  PCOMM_RETURN_IF_ERROR(CheckSource(comm, source, tag));
  PCOMM_ASSIGN_OR_RETURN(TypedData buffer, TypedDataOf(buf, count, datatype));
  return Side{std::move(buffer), source, tag,
              blocks ? Side::kBriefly : Side::kUntilWait};
}

// With a seed, a wildcard takes any of the senders whose message has come.
// Returns whether there was one.
bool ProbeAtRandom(Comm& comm, int source, int tag, MPI_Message* message,
                   MPI_Status* status) {
  if (source != MPI_ANY_SOURCE || !Varies()) return false;
  Dawdle();
  return std::ranges::any_of(RandomOrder(comm.remote_size), [&](int sender) {
    int flag = 0;
    return ProbeFor(comm, sender, tag, kDoNotWait, flag, message, status)
               .ok() &&
           flag != 0;
  });
}

absl::StatusOr<Ref<Request>> StartCheckedReceive(Comm& comm, const Side& side) {
  MPI_Message message = MPI_MESSAGE_NULL;
  return StartLabelledReceive(
      comm, side,
      ProbeAtRandom(comm, side.peer, side.tag, &message, MPI_STATUS_IGNORE)
          ? &message
          : nullptr);
}

absl::StatusOr<Ref<Request>> StartCheckedSend(Comm& comm, const Side& side,
                                              Mode mode) {
  Dawdle();
  if (mode != Mode::kBuffered || side.peer == MPI_PROC_NULL)
    return StartLabelledSend(comm, side);
  PCOMM_RETURN_IF_ERROR(SendBufferFor(comm).CheckRoom(side.buffer.data.size));
  PCOMM_ASSIGN_OR_RETURN(const Ref<Request> send,
                         StartLabelledSend(comm, side));
  // As without the checks, a short message gives its room back at once.
  constexpr size_t kLongestShortMessage = 64 << 10;
  if (const size_t size = side.buffer.data.size; size > kLongestShortMessage)
    SendBufferFor(comm).Keep(send, size);
  PCOMM_RETURN_IF_ERROR(send->Disown());
  return EndedRequest();
}

absl::Status EndAs(const Ending& ending,
                   const absl::StatusOr<Ref<Request>>& started) {
  PCOMM_RETURN_IF_ERROR(started.status());
  Request& request = **started;
  if (ending.request != nullptr) {
    *ending.request = Publish(request);
    return absl::OkStatus();
  }
  request.Await();
  SetStatus(request.outcome(), ending.status);
  const absl::Status& error = request.outcome().error;
  if (error.ok()) return error;
  Blame(request.comm().get());
  // A blocking call leaves nothing pending.
  return ClassOf(error) == MPIX_ERR_PROC_FAILED_PENDING
             ? absl::UnavailableError(error.message())
             : error;
}

absl::Status Trade(Comm& comm, const Side& out, const Side& in,
                   const Ending& ending) {
  PCOMM_RETURN_IF_ERROR(CheckStatus(ending.status));
  std::vector<Ref<Request>> parts(2);
  PCOMM_ASSIGN_OR_RETURN(parts[0], StartCheckedReceive(comm, in));
  PCOMM_ASSIGN_OR_RETURN(parts[1],
                         StartCheckedSend(comm, out, Mode::kStandard));
  return EndAs(ending, AllOf(std::move(parts)));
}

// It waits unless `flag` is given.
absl::Status ProbeBehindLabel(Comm& comm, int source, int tag, int* flag,
                              MPI_Message* message, MPI_Status* status) {
  const Caller caller = CurrentCaller();
  const auto need = [&] {
    return NeedFor(OfferFor(Offer::kProbe, comm, source, tag), comm,
                   caller.With(EnvelopeWords("source", source, tag, comm)));
  };
  int found = 1;
  const auto probe = [&](const Deadline& deadline) {
    return ProbeFor(comm, source, tag, deadline, found, message, status);
  };
  if (!ProbeAtRandom(comm, source, tag, message, status))
    PCOMM_RETURN_IF_ERROR(
        flag != nullptr ? probe(kDoNotWait)
                        : Watched([&] { return std::vector{need()}; }, probe));
  if (flag != nullptr) *flag = found;
  if (found == 0) {
    NotePoll(need);
  } else if (source != MPI_PROC_NULL && status != MPI_STATUS_IGNORE) {
    const uint64_t bytes = OutcomeIn(*status).bytes;
    SetPrivateWord(*status, bytes - std::min<uint64_t>(bytes, sizeof(Label)),
                   /*is_cancelled=*/false);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Send(const void* buf, MPI_Count count, MPI_Datatype datatype,
                  int dest, int tag, Comm& comm, Mode mode, Form form) {
  PCOMM_ASSIGN_OR_RETURN(Side side, SideOfSend(buf, count, datatype, dest, tag,
                                               comm, form.blocks()));
  return Launch(comm, form, [&comm, mode, side = std::move(side)] {
    return StartCheckedSend(comm, side, mode);
  });
}

absl::Status Recv(void* buf, MPI_Count count, MPI_Datatype datatype, int source,
                  int tag, Comm& comm, MPI_Status* status) {
  PCOMM_ASSIGN_OR_RETURN(
      const Side side,
      SideOfReceive(buf, count, datatype, source, tag, comm, /*blocks=*/true));
  PCOMM_RETURN_IF_ERROR(CheckStatus(status));
  return EndAs(status, StartCheckedReceive(comm, side));
}

absl::Status Irecv(void* buf, MPI_Count count, MPI_Datatype datatype,
                   int source, int tag, Comm& comm, MPI_Request& request) {
  PCOMM_ASSIGN_OR_RETURN(
      const Side side,
      SideOfReceive(buf, count, datatype, source, tag, comm, /*blocks=*/false));
  return EndAs(request, StartCheckedReceive(comm, side));
}

absl::Status RecvInit(void* buf, MPI_Count count, MPI_Datatype datatype,
                      int source, int tag, Comm& comm, MPI_Request& request) {
  PCOMM_ASSIGN_OR_RETURN(Side side, SideOfReceive(buf, count, datatype, source,
                                                  tag, comm, /*blocks=*/false));
  request = PublishPersistent(comm, [&comm, side = std::move(side)] {
    return StartCheckedReceive(comm, side);
  });
  return absl::OkStatus();
}

absl::Status Sendrecv(const void* sendbuf, MPI_Count sendcount,
                      MPI_Datatype sendtype, int dest, int sendtag,
                      void* recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                      int source, int recvtag, Comm& comm, Ending ending) {
  const bool blocks = ending.request == nullptr;
  PCOMM_ASSIGN_OR_RETURN(
      const Side out,
      SideOfSend(sendbuf, sendcount, sendtype, dest, sendtag, comm, blocks));
  PCOMM_ASSIGN_OR_RETURN(const Side in,
                         SideOfReceive(recvbuf, recvcount, recvtype, source,
                                       recvtag, comm, blocks));
  return Trade(comm, out, in, ending);
}

absl::Status SendrecvReplace(void* buf, MPI_Count count, MPI_Datatype datatype,
                             int dest, int sendtag, int source, int recvtag,
                             Comm& comm, Ending ending) {
  const bool blocks = ending.request == nullptr;
  PCOMM_ASSIGN_OR_RETURN(
      Side out, SideOfSend(buf, count, datatype, dest, sendtag, comm, blocks));
  PCOMM_ASSIGN_OR_RETURN(
      const Side in,
      SideOfReceive(buf, count, datatype, source, recvtag, comm, blocks));
  // The receive writes to the buffer only as it is waited for, and the send has
  // its copy by then.
  out.hold = Side::kNot;
  return Trade(comm, out, in, ending);
}

absl::Status Probe(int source, int tag, Comm& comm, MPI_Status* status) {
  return ProbeBehindLabel(comm, source, tag, nullptr, nullptr, status);
}

absl::Status Iprobe(int source, int tag, Comm& comm, int& flag,
                    MPI_Status* status) {
  return ProbeBehindLabel(comm, source, tag, &flag, nullptr, status);
}

absl::Status Mprobe(int source, int tag, Comm& comm, MPI_Message& message,
                    MPI_Status* status) {
  return ProbeBehindLabel(comm, source, tag, nullptr, &message, status);
}

absl::Status Improbe(int source, int tag, Comm& comm, int& flag,
                     MPI_Message& message, MPI_Status* status) {
  return ProbeBehindLabel(comm, source, tag, &flag, &message, status);
}

absl::Status Mrecv(void* buf, MPI_Count count, MPI_Datatype datatype,
                   MPI_Message& message, Ending ending) {
  PCOMM_RETURN_IF_ERROR(CheckStatus(ending.status));
  PCOMM_ASSIGN_OR_RETURN(TypedData buffer, TypedDataOf(buf, count, datatype));
  if (message == MPI_MESSAGE_NO_PROC)
    return EndAs(ending, StartMatched({}, message));
  PCOMM_ASSIGN_OR_RETURN(const Message* const found,
                         FindToFree<Message>(message));
  const Envelope envelope = EnvelopeOf(found->probe.get());
  const Side side = {
      std::move(buffer), found->comm->PeerOf(envelope.source),
      envelope.tag.value(),
      ending.request == nullptr ? Side::kBriefly : Side::kUntilWait};
  return EndAs(ending, StartLabelledReceive(*found->comm, side, &message));
}

void SendSignal(Comm& comm, int dest, int tag) {
  if (const auto send = StartLabelledSend(comm, {{}, dest, tag, Side::kNot});
      send.ok())
    TheLedger().KeepSend(*send);
}

absl::Status AwaitSignal(Comm& comm, int source, int tag) {
  PCOMM_ASSIGN_OR_RETURN(
      const Ref<Request> receive,
      StartLabelledReceive(comm, {{}, source, tag, Side::kNot}));
  receive->Await();
  return receive->outcome().error;
}

}  // namespace pcomm::mpi_internal::check
