#include "pcomm/core/probe.h"

#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/envelope.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/match_pattern.h"
#include "pcomm/core/receiver.h"
#include "pcomm/core/states.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/memory/buffer.h"
#include "pcomm/p2p/match_key.h"
#include "pcomm/p2p/receive_request.h"
#include "pcomm/peer/group_table.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/ring/port.h"
#include "pcomm/runtime/runtime.h"

namespace pcomm::internal {

struct ProbeState : HeldReceive {
  static constexpr std::string_view kName = "Probed";

  Envelope envelope = {};
  uint64_t type = 0;
};

namespace {

CallFacts FactsOfReceiving(const ProbeState* probe, const char* name,
                           const ElementType& type) {
  if (probe == nullptr) return {};
  const Envelope& envelope = probe->envelope;
  return {name,
          SiteOf(*probe, probe->group),
          {envelope.source, envelope.tag},
          envelope.count * type.size()};
}

// Receives the probe's message into `receive`, and drops the probe if it is
// spent.
absl::Status TakeProbed(Call& call, Handle<ProbeState>& probe,
                        ReceiveRequest& receive, const Deadline& deadline,
                        Delivery* delivery) {
  const MatchKey key = receive.key = probe->receive.matched;
  receive.group = probe->group.get();
  call->p2p().matcher().Hand(probe->receive, receive);
  const absl::Status status =
      InContextOfKey(*probe->runtime, "receiving from", key,
                     call->p2p().Finish(receive, deadline));
  if (status.ok() && delivery != nullptr) {
    *delivery = DeliverBounceBuffer(receive, probe->runtime);
  }
  if (probe->receive.held == nullptr) {
    call.Outlast(probe->runtime);
    delete probe.release();
  }
  return status;
}

}  // namespace

void Drop(ProbeState* probe) { DeleteLocked(probe); }

absl::StatusOr<Handle<ProbeState>> Probe(GroupState* group,
                                         const MatchPattern& pattern,
                                         const Deadline& deadline) {
  const NamedCall named(
      deadline, [&] { return CallFacts{"Probe", SiteOf(group), pattern}; });
  PCOMM_ENTER(call, group);
  // Until it has a message, it must be deleted under this call's lock.
  auto probe = absl::WrapUnique(
      new ProbeState{{{group->runtime}, GroupRef(*group->record)}});
  ReceiveRequest& receive = probe->receive;
  receive.mode = ReceiveRequest::Mode::kProbe;
  PCOMM_RETURN_IF_ERROR(AimReceive(receive, *group->record, pattern));
  call->p2p().Post(receive);
  if (!deadline.waits() && !call->progress().Check(receive)) {
    call.KeepQuiet();
    return Handle<ProbeState>();
  }
  PCOMM_RETURN_IF_ERROR(
      InContextOfKey(*group->runtime, "probing", receive.key,
                     deadline.waits() ? call->p2p().Finish(receive, deadline)
                                      : receive.status()));
  probe->type = receive.held->type;
  probe->envelope =
      EnvelopeOfMatch(receive, call->p2p().matcher().ShapeOf(probe->type).size);
  return Handle<ProbeState>(probe.release());
}

Envelope EnvelopeOf(const ProbeState* probe) {
  return probe == nullptr ? Envelope() : probe->envelope;
}

bool Holds(const ProbeState* probe, const ElementType& type) {
  return probe != nullptr && probe->type == type.id();
}

Handle<RequestState> StartReceiveProbed(Handle<ProbeState> probe,
                                        const Buffer& buffer) {
  if (absl::Status usable = CheckHandle(probe.get()); !usable.ok())
    return FailedRequest(std::move(usable));
  const Call call(*probe->runtime);
  Handle<RequestState> state =
      NewRequest(call, *probe, *probe->group, "receiving from");
  ReceiveRequest& receive = state->Become<ReceiveRequest>();
  state->key = receive.key = probe->receive.matched;
  receive.group = probe->group.get();
  receive.buffer = buffer;
  call->p2p().matcher().Hand(probe->receive, receive);
  delete probe.release();
  return state;
}

absl::StatusOr<Envelope> ReceiveProbed(Handle<ProbeState>& probe,
                                       const Buffer& buffer,
                                       const Deadline& deadline) {
  const NamedCall named(deadline, [&] {
    return FactsOfReceiving(probe.get(), "ReceiveInto", *buffer.type);
  });
  PCOMM_ENTER(call, probe.get());
  const Envelope envelope = probe->envelope;
  ReceiveRequest receive;
  receive.buffer = buffer;
  PCOMM_RETURN_IF_ERROR(TakeProbed(call, probe, receive, deadline, nullptr));
  return envelope;
}

absl::StatusOr<RawMessage> ReceiveProbed(Handle<ProbeState>& probe,
                                         const ElementType& type,
                                         const Deadline& deadline) {
  const NamedCall named(
      deadline, [&] { return FactsOfReceiving(probe.get(), "Receive", type); });
  PCOMM_ENTER(call, probe.get());
  ReceiveRequest receive;
  receive.mode = ReceiveRequest::Mode::kBounceBuffer;
  receive.buffer.type = &type;
  Delivery delivery;
  PCOMM_RETURN_IF_ERROR(TakeProbed(call, probe, receive, deadline, &delivery));
  return RawMessage(delivery);
}

}  // namespace pcomm::internal
