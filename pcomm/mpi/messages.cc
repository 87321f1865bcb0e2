// This file has the sends, receives and probes of chapter 3.

#include "pcomm/mpi/messages.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/base/optimization.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/probe.h"
#include "pcomm/core/request.h"
#include "pcomm/core/wait_set.h"
#include "pcomm/mpi/call.h"
#include "pcomm/mpi/failures.h"
#include "pcomm/mpi/send_buffer.h"
#include "pcomm/mpi/status.h"

namespace pcomm::mpi_internal {

namespace {

using internal::MatchPattern;
using internal::RequestState;
using internal::SendMode;

MatchPattern PatternOf(const Comm& comm, int source, int tag) {
  MatchPattern pattern;
  if (source != MPI_ANY_SOURCE)
    pattern.source = comm.CoreRankOf(source).value();
  if (tag != MPI_ANY_TAG) pattern.tag = tag;
  return pattern;
}

Outcome FromNobody() { return {.source = MPI_PROC_NULL}; }

// `room` is the size of the receive's buffer.
Outcome OutcomeOf(const Comm& comm, const Envelope& envelope,
                  size_t room = SIZE_MAX) {
  Outcome outcome = {comm.PeerOf(envelope.source), envelope.tag.value(),
                     std::min(envelope.count, room)};
  if (ABSL_PREDICT_FALSE(envelope.count > room)) {
    outcome.error = Error(MPI_ERR_TRUNCATE, "the message of rank ",
                          outcome.source, " with tag ", outcome.tag, " has ",
                          envelope.count, " bytes, but the buffer only ", room);
  }
  return outcome;
}

absl::Status Report(const Outcome& outcome, MPI_Status* status) {
  SetStatus(outcome, status);
  return outcome.error;
}

// This is a send or a receive that has not ended at once.
class Transfer : public Request {
 public:
  enum Direction { kSend, kSendToSelf, kReceive };

  Transfer(Comm& comm, Direction direction, const Data& data,
           internal::Handle<RequestState> state)
      : Request(Ref(comm)),
        direction_(direction),
        room_(data.size),
        owner_(data.owner),
        state_(std::move(state)) {
    is_plain_ = true;
  }

  internal::WaitTarget wait_target() override {
    return WaitTargetOf(state_.get());
  }

  absl::Status Cancel() override {
    internal::Cancel(state_.get());
    // No other rank has to answer, so programs expect the outcome at once.
    if (direction_ == kSendToSelf) Await();
    return absl::OkStatus();
  }

 protected:
  void Replace(internal::Handle<RequestState> state) {
    state_ = std::move(state);
  }

  [[gnu::flatten]] bool Advance(const Deadline& deadline) override {
    Envelope envelope;
    if (absl::Status status = Collect(state_, deadline, envelope);
        ABSL_PREDICT_FALSE(!status.ok())) {
      state_.reset();
      outcome_.is_cancelled = absl::IsCancelled(status);
      if (!outcome_.is_cancelled) outcome_.error = std::move(status);
      return true;
    }
    if (state_ != nullptr) return false;
    if (direction_ == kReceive) outcome_ = OutcomeOf(*comm(), envelope, room_);
    return true;
  }

 private:
  Direction direction_;
  size_t room_;
  std::shared_ptr<const void> owner_;  // It is that of the Data.
  internal::Handle<RequestState> state_;
};

// While a failure is not acknowledged, the core ends a receive from any rank.
// The program's request outlives that, so it is posted anew.
class WildcardReceive final : public Transfer {
 public:
  WildcardReceive(Comm& comm, const MatchPattern& pattern, const Data& data,
                  internal::Handle<RequestState> state)
      : Transfer(comm, kReceive, data, std::move(state)),
        pattern_(pattern),
        buffer_(data.ToBuffer()) {}

  absl::Status Cancel() override {
    is_cancelled_ = true;
    return Transfer::Cancel();
  }

  void Resume() override {
    has_ended_ = false;
    PostAnew();
  }

 private:
  void PostAnew() {
    outcome_ = {};
    Replace(internal::StartReceive(comm()->core.get(), pattern_, buffer_));
  }

  bool Advance(const Deadline& deadline) override {
    // The first failure may have been acknowledged since.
    for (const bool is_fresh : {false, true}) {
      if (!Transfer::Advance(deadline)) return false;
      if (!absl::IsUnavailable(outcome_.error)) break;
      if (is_cancelled_) {
        outcome_ = {.is_cancelled = true};
        break;
      }
      if (!is_fresh) PostAnew();
    }
    if (absl::IsUnavailable(outcome_.error))
      outcome_.error =
          NewError(MPIX_ERR_PROC_FAILED_PENDING, outcome_.error.message());
    return true;
  }

  MatchPattern pattern_;
  internal::Buffer buffer_;
  bool is_cancelled_ = false;
};

[[gnu::noinline]] Ref<Request> Refused(Comm& comm) {
  return EndedRequest(comm, {.error = RevokedError()});
}

[[gnu::noinline]] absl::StatusOr<Ref<Request>> StartInMode(Comm& comm, int dest,
                                                           int tag,
                                                           const Data& data,
                                                           Mode mode) {
  if (mode != Mode::kBuffered || dest == MPI_PROC_NULL) {
    return StartSend(comm, *comm.core, dest, tag, data,
                     mode == Mode::kSynchronous ? SendMode::kSynchronous
                                                : SendMode::kStandard);
  }
  SendBuffer& buffer = SendBufferFor(comm);
  PCOMM_RETURN_IF_ERROR(buffer.CheckRoom(data.size));
  PCOMM_ASSIGN_OR_RETURN(const Data copy, data.PackedCopy());
  buffer.Keep(StartSend(comm, *comm.core, dest, tag, copy), data.size);
  return EndedRequest();
}

// The receive comes first, so that the request has its status and a peer's send
// never waits for this one.
Ref<Request> StartBoth(Comm& comm, const Data& out, int dest, int sendtag,
                       const Data& in, int source, int recvtag) {
  std::vector<Ref<Request>> parts(2);
  parts[0] = StartReceive(comm, *comm.core, source, recvtag, in);
  parts[1] = StartSend(comm, *comm.core, dest, sendtag, out);
  return AllOf(std::move(parts));
}

[[gnu::flatten]] absl::Status RunBoth(Comm& comm, const Data& out, int dest,
                                      int sendtag, const Data& in, int source,
                                      int recvtag, MPI_Status* status) {
  PCOMM_RETURN_IF_ERROR(CheckStatus(status));
  const Ref<Request> receive =
      StartReceive(comm, *comm.core, source, recvtag, in);
  const Ref<Request> send = StartSend(comm, *comm.core, dest, sendtag, out);
  send->Await();
  PCOMM_RETURN_IF_ERROR(send->outcome().error);
  receive->Await();
  const absl::Status error = Report(receive->outcome(), status);
  // A blocking call leaves nothing pending.
  return error.ok() || ClassOf(error) != MPIX_ERR_PROC_FAILED_PENDING
             ? error
             : absl::UnavailableError(error.message());
}

}  // namespace

absl::Status ProbeFor(Comm& comm, int source, int tag, const Deadline& deadline,
                      int& flag, MPI_Message* message, MPI_Status* status) {
  PCOMM_RETURN_IF_ERROR(CheckSource(comm, source, tag));
  PCOMM_RETURN_IF_ERROR(CheckStatus(status));
  flag = 1;
  if (source == MPI_PROC_NULL) {
    if (message != nullptr) *message = MPI_MESSAGE_NO_PROC;
    return Report(FromNobody(), status);
  }
  if (comm.is_known_revoked) return RevokedError();
  const auto probe_and_idle = [&] {
    auto probe = internal::Probe(comm.core.get(), PatternOf(comm, source, tag),
                                 deadline);
    if (probe.ok() && *probe == nullptr) Idle(*ThisProcess().job);
    return probe;
  };
  PCOMM_ASSIGN_OR_RETURN(auto probe, Unlocked(probe_and_idle));
  if (probe == nullptr) {
    if (message != nullptr) *message = MPI_MESSAGE_NULL;
    return Return(flag, 0);
  }
  SetStatus(OutcomeOf(comm, EnvelopeOf(probe.get())), status);
  if (message != nullptr) {
    const auto taken = Make<Message>();
    taken->comm = Ref(comm);
    taken->probe = std::move(probe);
    *message = Publish(*taken);
  }
  return absl::OkStatus();
}

absl::StatusOr<Ref<Request>> StartMatched(const Data& data,
                                          MPI_Message& handle) {
  if (handle == MPI_MESSAGE_NO_PROC) {
    handle = MPI_MESSAGE_NULL;
    return EndedRequest(Self(), FromNobody());
  }
  PCOMM_ASSIGN_OR_RETURN(Message* const message, FindToFree<Message>(handle));
  auto state = StartReceiveProbed(std::move(message->probe), data.ToBuffer());
  Ref<Request> request(*new Transfer(*message->comm, Transfer::kReceive, data,
                                     std::move(state)));
  Retire(*message);
  handle = MPI_MESSAGE_NULL;
  return request;
}

Ref<Request> StartSend(Comm& comm, GroupState& group, int peer, int tag,
                       const Data& data, SendMode mode) {
  if (peer == MPI_PROC_NULL) return EndedRequest();
  if (ABSL_PREDICT_FALSE(comm.is_known_revoked)) return Refused(comm);
  auto state = SendOrStart(group, comm.CoreRankOf(peer), Tag(tag),
                           data.ToBuffer(), mode);
  if (state == nullptr) return EndedRequest();
  const auto direction = peer == comm.rank && !comm.is_inter()
                             ? Transfer::kSendToSelf
                             : Transfer::kSend;
  return Ref<Request>(*new Transfer(comm, direction, data, std::move(state)));
}

Ref<Request> StartReceive(Comm& comm, GroupState& group, int peer, int tag,
                          const Data& data) {
  if (peer == MPI_PROC_NULL) return EndedRequest(comm, FromNobody());
  if (ABSL_PREDICT_FALSE(comm.is_known_revoked)) return Refused(comm);
  Envelope envelope;
  auto state = ReceiveOrStart(group, PatternOf(comm, peer, tag),
                              data.ToBuffer(), envelope);
  if (state == nullptr)
    return EndedRequest(comm, OutcomeOf(comm, envelope, data.size));
  if (peer == MPI_ANY_SOURCE)
    return Ref<Request>(*new WildcardReceive(comm, PatternOf(comm, peer, tag),
                                             data, std::move(state)));
  return Ref<Request>(
      *new Transfer(comm, Transfer::kReceive, data, std::move(state)));
}

[[gnu::always_inline]] inline absl::Status Send(const void* buf,
                                                MPI_Count count,
                                                MPI_Datatype datatype, int dest,
                                                int tag, Comm& comm, Mode mode,
                                                Form form) {
  PCOMM_RETURN_IF_ERROR(CheckDestination(comm, dest, tag));
  PCOMM_ASSIGN_OR_RETURN(const Data data, DataOf(buf, count, datatype));
  if (form.is_persistent || mode != Mode::kStandard) {
    return Launch(comm, form, [=, &comm] {
      return StartInMode(comm, dest, tag, data, mode);
    });
  }
  if (!form.blocks()) {
    *form.request = Publish(*StartSend(comm, *comm.core, dest, tag, data));
    return absl::OkStatus();
  }
  if (dest == MPI_PROC_NULL) return absl::OkStatus();
  if (ABSL_PREDICT_FALSE(comm.is_known_revoked)) return RevokedError();
  return Unlocked([&] {
    return internal::Send(comm.core.get(), comm.CoreRankOf(dest), Tag(tag),
                          data.ToBuffer(), SendMode::kStandard, DefaultWait());
  });
}

absl::Status Recv(void* buf, MPI_Count count, MPI_Datatype datatype, int source,
                  int tag, Comm& comm, MPI_Status* status) {
  PCOMM_RETURN_IF_ERROR(CheckSource(comm, source, tag));
  PCOMM_RETURN_IF_ERROR(CheckStatus(status));
  PCOMM_ASSIGN_OR_RETURN(const Data data, DataOf(buf, count, datatype));
  if (source == MPI_PROC_NULL) return Report(FromNobody(), status);
  if (ABSL_PREDICT_FALSE(comm.is_known_revoked)) return RevokedError();
  const auto receive = [&] {
    return ReceiveInto(comm.core.get(), PatternOf(comm, source, tag),
                       data.ToBuffer(), DefaultWait());
  };
  PCOMM_ASSIGN_OR_RETURN(const Envelope envelope, Unlocked(receive));
  return Report(OutcomeOf(comm, envelope, data.size), status);
}

absl::Status Irecv(void* buf, MPI_Count count, MPI_Datatype datatype,
                   int source, int tag, Comm& comm, MPI_Request& request) {
  PCOMM_RETURN_IF_ERROR(CheckSource(comm, source, tag));
  PCOMM_ASSIGN_OR_RETURN(const Data data, DataOf(buf, count, datatype));
  request = Publish(*StartReceive(comm, *comm.core, source, tag, data));
  return absl::OkStatus();
}

absl::Status RecvInit(void* buf, MPI_Count count, MPI_Datatype datatype,
                      int source, int tag, Comm& comm, MPI_Request& request) {
  PCOMM_RETURN_IF_ERROR(CheckSource(comm, source, tag));
  PCOMM_ASSIGN_OR_RETURN(const Data data, DataOf(buf, count, datatype));
  request = PublishPersistent(comm, [=, &comm] {
    return StartReceive(comm, *comm.core, source, tag, data);
  });
  return absl::OkStatus();
}

// `End` is a pointer to the status of a blocking call, or else the request.
template <typename End>
absl::Status SendAndReceive(const Data& out, int dest, int sendtag,
                            const Data& in, int source, int recvtag, Comm& comm,
                            End& end) {
  PCOMM_RETURN_IF_ERROR(CheckDestination(comm, dest, sendtag));
  PCOMM_RETURN_IF_ERROR(CheckSource(comm, source, recvtag));
  if constexpr (std::is_same_v<End, MPI_Status*>) {
    return RunBoth(comm, out, dest, sendtag, in, source, recvtag, end);
  } else {
    end = Publish(*StartBoth(comm, out, dest, sendtag, in, source, recvtag));
    return absl::OkStatus();
  }
}

template <typename End>
absl::Status Sendrecv(const void* sendbuf, MPI_Count sendcount,
                      MPI_Datatype sendtype, int dest, int sendtag,
                      void* recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                      int source, int recvtag, Comm& comm, End& end) {
  PCOMM_ASSIGN_OR_RETURN(const Data out, DataOf(sendbuf, sendcount, sendtype));
  PCOMM_ASSIGN_OR_RETURN(const Data in, DataOf(recvbuf, recvcount, recvtype));
  return SendAndReceive(out, dest, sendtag, in, source, recvtag, comm, end);
}

template <typename End>
absl::Status SendrecvReplace(void* buf, MPI_Count count, MPI_Datatype datatype,
                             int dest, int sendtag, int source, int recvtag,
                             Comm& comm, End& end) {
  PCOMM_ASSIGN_OR_RETURN(const Data data, DataOf(buf, count, datatype));
  PCOMM_ASSIGN_OR_RETURN(const Data copy, data.PackedCopy());
  return SendAndReceive(copy, dest, sendtag, data, source, recvtag, comm, end);
}

absl::Status Probe(int source, int tag, Comm& comm, MPI_Status* status) {
  int flag = 0;
  return ProbeFor(comm, source, tag, DefaultWait(), flag, nullptr, status);
}

absl::Status Iprobe(int source, int tag, Comm& comm, int& flag,
                    MPI_Status* status) {
  return ProbeFor(comm, source, tag, kDoNotWait, flag, nullptr, status);
}

absl::Status Mprobe(int source, int tag, Comm& comm, MPI_Message& message,
                    MPI_Status* status) {
  int flag = 0;
  return ProbeFor(comm, source, tag, DefaultWait(), flag, &message, status);
}

absl::Status Improbe(int source, int tag, Comm& comm, int& flag,
                     MPI_Message& message, MPI_Status* status) {
  return ProbeFor(comm, source, tag, kDoNotWait, flag, &message, status);
}

absl::Status Mrecv(void* buf, MPI_Count count, MPI_Datatype datatype,
                   MPI_Message& message, MPI_Status* status) {
  PCOMM_RETURN_IF_ERROR(CheckStatus(status));
  PCOMM_ASSIGN_OR_RETURN(const Data data, DataOf(buf, count, datatype));
  PCOMM_ASSIGN_OR_RETURN(const Ref<Request> request,
                         StartMatched(data, message));
  request->Await();
  if (!request->outcome().error.ok()) Blame(request->comm().get());
  return Report(request->outcome(), status);
}

absl::Status Imrecv(void* buf, MPI_Count count, MPI_Datatype datatype,
                    MPI_Message& message, MPI_Request& request) {
  PCOMM_ASSIGN_OR_RETURN(const Data data, DataOf(buf, count, datatype));
  PCOMM_ASSIGN_OR_RETURN(const Ref<Request> started,
                         StartMatched(data, message));
  request = Publish(*started);
  return absl::OkStatus();
}

}  // namespace pcomm::mpi_internal
