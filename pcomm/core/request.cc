#include "pcomm/core/request.h"

#include <memory>
#include <span>
#include <utility>
#include <variant>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/envelope.h"
#include "pcomm/base/errors.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/states.h"
#include "pcomm/p2p/receive_request.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/runtime/runtime.h"

namespace pcomm::internal {
namespace {

bool IsLive(const RequestState* state) {
  return state != nullptr && state->runtime != nullptr &&
         !state->runtime->inherited();
}

[[gnu::noinline]] absl::Status InContextOfRequest(const RequestState& state,
                                                  const absl::Status& status) {
  if (status.ok()) return status;
  if (state.key) {
    return InContextOfKey(*state.runtime, state.verb, *state.key, status);
  }
  return InContext(
      absl::StrCat("rank ", state.runtime->rank(), ", ", state.verb), status);
}

// The request must have ended.
void NoteEnvelope(RequestState& state) {
  const auto* const receive = std::get_if<ReceiveRequest>(&state.any);
  if (receive != nullptr && receive->key.context != MatchKey::kReplies &&
      receive->group != nullptr && receive->status().ok()) {
    state.envelope = EnvelopeOfMatch(*receive, receive->buffer.type->size());
  }
}

void Recycle(const Call& call, RequestState* state) {
  std::destroy_at(state);
  call->p2p().recycler().Give(state, sizeof(RequestState));
}

CallFacts FactsOfWaiting(const RequestState* state) {
  if (state == nullptr) return {};
  return {"Wait", SiteOf(*state, state->group),
          state->key ? PartnerOf(*state->group, *state->key) : MatchPattern()};
}

[[gnu::noinline]] absl::Status WaitForOne(RequestState* state,
                                          const Deadline& deadline,
                                          bool& ended) {
  ended = true;
  if (state != nullptr && state->runtime == nullptr)
    return state->request->status();
  const NamedCall named(deadline, [state] { return FactsOfWaiting(state); });
  PCOMM_ENTER(call, state);
  call.KeepQuiet();
  if (const auto* const receive = std::get_if<ReceiveRequest>(&state->any))
    call->p2p().SpinFor(*receive);
  const absl::Status waited =
      call->progress().AwaitEnd(*state->request, deadline);
  ended = waited.ok();
  if (!ended) {
    return InContextOfRequest(*state, InContext("it has not ended", waited));
  }
  NoteEnvelope(*state);
  return InContextOfRequest(*state, state->request->status());
}

}  // namespace

void Drop(RequestState* state) {
  if (state->runtime == nullptr) return delete state;
  if (state->runtime->inherited()) return;
  Call call(*state->runtime);
  call.Outlast(state->runtime);
  if (state->request->ended()) call.KeepQuiet();
  Recycle(call, state);
}

absl::Status Wait(RequestState* request, const Deadline& deadline) {
  return WaitAll({&request, 1}, deadline);
}

absl::Status WaitAll(std::span<RequestState* const> requests,
                     const Deadline& deadline) {
  absl::Status first_failure;
  for (RequestState* const request : requests) {
    bool ended = false;
    absl::Status status = WaitForOne(request, deadline, ended);
    if (!ended) return status;
    first_failure.Update(std::move(status));
  }
  return first_failure;
}

[[gnu::flatten]] absl::Status Collect(Handle<RequestState>& request,
                                      const Deadline& deadline,
                                      Envelope& received) {
  RequestState* const state = request.get();
  if (ABSL_PREDICT_FALSE(!IsLive(state))) return Wait(state, deadline);
  const auto facts = [state] { return FactsOfWaiting(state); };
  const TracedCall traced(facts, IsOutermost(deadline));
  Call call(*state->runtime);
  call.KeepQuiet();
  const auto* const receive = std::get_if<ReceiveRequest>(&state->any);
  if (!state->request->ended() && receive != nullptr && deadline.waits())
    call->p2p().SpinFor(*receive);
  if (!state->request->ended()) {
    const NamedWaits named(deadline, facts);
    if (!deadline.waits() && !call->progress().Check(*state->request))
      return absl::OkStatus();
    const absl::Status waited =
        deadline.waits() ? call->progress().AwaitEnd(*state->request, deadline)
                         : state->group->revocation();
    if (!state->request->ended())
      return InContextOfRequest(*state, InContext("it has not ended", waited));
  }
  if (ABSL_PREDICT_FALSE(!state->request->status().ok()))
    return InContextOfRequest(*state, state->request->status());
  if (receive != nullptr)
    received = EnvelopeOfMatch(*receive, receive->buffer.type->size());
  Recycle(call, request.release());
  return absl::OkStatus();
}

RequestStage Test(RequestState* state) {
  if (!IsLive(state)) return RequestStage::kEnded;
  Call call(*state->runtime);
  call.KeepQuiet();
  if (!call->progress().Check(*state->request)) return RequestStage::kPending;
  // An abandoned request is ready at once, and ends only if the rank advances.
  if (!state->request->ended()) call->progress().Advance();
  if (!state->request->ended()) return RequestStage::kAbandoned;
  NoteEnvelope(*state);
  return RequestStage::kEnded;
}

void Cancel(RequestState* state) {
  if (!IsLive(state)) return;
  const Call call(*state->runtime);
  if (!state->request->ended()) state->request->Cancel();
}

Envelope EnvelopeOf(const RequestState* state) {
  return state == nullptr ? Envelope() : state->envelope;
}

WaitTarget WaitTargetOf(RequestState* state) {
  if (state == nullptr || state->runtime == nullptr) return {};
  return {&state->runtime, state->request};
}

}  // namespace pcomm::internal
