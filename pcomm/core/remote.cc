#include "pcomm/core/remote.h"

#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/envelope.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/match_pattern.h"
#include "pcomm/core/region.h"
#include "pcomm/core/request.h"
#include "pcomm/core/states.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/memory/buffer.h"
#include "pcomm/p2p/match_key.h"
#include "pcomm/p2p/receive_request.h"
#include "pcomm/p2p/remote_region.h"
#include "pcomm/peer/group_table.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/runtime/runtime.h"

namespace pcomm::internal {

struct RemoteState : HeldReceive {
  static constexpr std::string_view kName = "Remote";

  Envelope envelope = {};
};

namespace {

constexpr std::string_view kPutting = "putting into the region of";
constexpr std::string_view kGetting = "getting from the region of";

CallFacts FactsOf(const RemoteState* remote, const char* name, size_t bytes) {
  if (remote == nullptr) return {};
  return {name,
          SiteOf(*remote, remote->group),
          {remote->envelope.source, remote->envelope.tag},
          bytes};
}

// Calls `start` under the lock, unless the arguments are bad.
template <typename Function>
Handle<RequestState> StartAccess(RemoteState* remote, const RegionState* region,
                                 const char* name, std::string_view verb,
                                 Function start) {
  if (absl::Status usable = CheckHandle(remote); !usable.ok()) {
    return FailedRequest(std::move(usable));
  }
  const Call call(*remote->runtime);
  Handle<RequestState> state = NewRequest(call, *remote, *remote->group, verb);
  state->key = remote->receive.matched;
  const absl::StatusOr<Buffer> buffer =
      BufferOf(region, *remote->receive.buffer.type, remote->runtime.get());
  if (buffer.ok()) {
    const TracedCall traced(
        [&] { return FactsOf(remote, name, buffer->size); });
    start(RemoteRegion(call->p2p(), remote->receive), *buffer, *state);
  } else {
    state->request->End(buffer.status());
  }
  return state;
}

}  // namespace

void Drop(RemoteState* remote) { DeleteLocked(remote); }

absl::StatusOr<Handle<RemoteState>> OpenRemote(GroupState* group,
                                               const MatchPattern& pattern,
                                               const ElementType& type,
                                               const Deadline& deadline) {
  const NamedCall named(deadline, [&] {
    return CallFacts{"OpenRemote", SiteOf(group), pattern};
  });
  PCOMM_ENTER(call, group);
  // Until it is open, a failure must delete it under this call's lock.
  auto remote = absl::WrapUnique(
      new RemoteState{{{group->runtime}, GroupRef(*group->record)}});
  ReceiveRequest& receive = remote->receive;
  PCOMM_RETURN_IF_ERROR(AimReceive(receive, *group->record, pattern));
  receive.mode = ReceiveRequest::Mode::kRemote;
  receive.buffer.type = &type;
  receive.key.context = MatchKey::ExposuresOf(group->record->id());
  call->p2p().Post(receive);
  PCOMM_RETURN_IF_ERROR(InContextOfKey(*group->runtime, "awaiting a region of",
                                       receive.key,
                                       call->p2p().Finish(receive, deadline)));
  remote->envelope = EnvelopeOfMatch(receive, type.size());
  return Handle<RemoteState>(remote.release());
}

Envelope EnvelopeOf(const RemoteState* remote) {
  return remote == nullptr ? Envelope() : remote->envelope;
}

absl::Status Put(RemoteState* remote, size_t offset, const Buffer& data,
                 const Deadline& deadline) {
  const NamedCall named(deadline,
                        [&] { return FactsOf(remote, "Put", data.size); });
  PCOMM_ENTER(call, remote);
  return InContextOfKey(
      *remote->runtime, kPutting, remote->receive.matched,
      RemoteRegion(call->p2p(), remote->receive).Put(offset, data, deadline));
}

absl::Status Get(RemoteState* remote, size_t offset, const Buffer& buffer,
                 const Deadline& deadline) {
  const NamedCall named(deadline,
                        [&] { return FactsOf(remote, "Get", buffer.size); });
  PCOMM_ENTER(call, remote);
  return InContextOfKey(
      *remote->runtime, kGetting, remote->receive.matched,
      RemoteRegion(call->p2p(), remote->receive).Get(offset, buffer, deadline));
}

Handle<RequestState> StartPut(RemoteState* remote, size_t offset,
                              const RegionState* region) {
  return StartAccess(
      remote, region, "StartPut", kPutting,
      [&](RemoteRegion target, const Buffer& buffer, RequestState& state) {
        target.StartPut(offset, buffer, state.Become<PutRequest>());
      });
}

Handle<RequestState> StartGet(RemoteState* remote, size_t offset,
                              const RegionState* region) {
  return StartAccess(
      remote, region, "StartGet", kGetting,
      [&](RemoteRegion source, const Buffer& buffer, RequestState& state) {
        source.StartGet(offset, buffer, state.Become<ReceiveRequest>(),
                        kDoNotWait);
      });
}

absl::Status Release(Handle<RemoteState> remote) {
  PCOMM_ENTER(call, remote.get());
  call.Outlast(remote->runtime);
  const std::unique_ptr<RemoteState> state(remote.release());
  return InContextOfKey(*state->runtime, "releasing the region of",
                        state->receive.matched,
                        RemoteRegion(call->p2p(), state->receive).Release());
}

}  // namespace pcomm::internal
