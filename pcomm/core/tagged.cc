#include "pcomm/core/tagged.h"

#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/base/optimization.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/envelope.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/channel/channel_name.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/match_pattern.h"
#include "pcomm/core/receiver.h"
#include "pcomm/core/states.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/memory/buffer.h"
#include "pcomm/p2p/match_key.h"
#include "pcomm/p2p/outbound_message.h"
#include "pcomm/p2p/receive_request.h"
#include "pcomm/p2p/send_queue.h"
#include "pcomm/peer/group_table.h"
#include "pcomm/peer/rank_map.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/runtime/runtime.h"

namespace pcomm::internal {
namespace {

using SendKind = OutboundMessage::Kind;
[[gnu::noinline]] absl::Status SendAndWait(const Call& call, GroupRecord& group,
                                           SendKind kind, const MatchKey& to,
                                           const Buffer& data,
                                           const Deadline& deadline) {
  return call->p2p().Send(
      group, to.peer,
      {.kind = kind, .context = to.context, .tag = to.tag, .buffer = data},
      deadline);
}

absl::Status PostAndWait(const Call& call, const GroupState& group,
                         const MatchPattern& pattern, ReceiveRequest& receive,
                         const Deadline& deadline) {
  PCOMM_RETURN_IF_ERROR(AimReceive(receive, *group.record, pattern));
  call->p2p().Post(receive);
  return InContextOfKey(*group.runtime, "receiving from", receive.key,
                        call->p2p().Finish(receive, deadline));
}

[[gnu::noinline]] Handle<RequestState> StartOutbound(
    const Call& call, GroupState& group, Rank member, Tag tag, SendKind kind,
    const absl::StatusOr<Buffer>& buffer) {
  const bool exposes = kind == SendKind::kExposure;
  const uint64_t id = group.record->id();
  const uint64_t context =
      exposes ? MatchKey::ExposuresOf(id) : MatchKey::MessagesOf(id);
  const absl::StatusOr<int> peer = group.JobRankOf(member);
  Handle<RequestState> state =
      NewRequest(call, group, *group.record,
                 exposes ? "exposing a region to" : "sending to");
  state->key = {context, peer.value_or(member.value()), tag.value()};
  if (!peer.ok() || !buffer.ok()) {
    state->request->End(peer.ok() ? buffer.status() : peer.status());
  } else if (kind == SendKind::kMessage && !buffer->is_borrowed() &&
             call->p2p().TrySendNow(*group.record, *state->key, *buffer)) {
    state->request->End(absl::OkStatus());
  } else {
    call->p2p().StartSend(*group.record, *peer,
                          {.kind = kind,
                           .context = context,
                           .tag = tag.value(),
                           .buffer = *buffer,
                           .overlaps = !exposes},
                          state->Become<SendRequest>());
  }
  return state;
}

Handle<RequestState> EnterAndStart(GroupState* group, Rank member, Tag tag,
                                   SendKind kind,
                                   const absl::StatusOr<Buffer>& buffer) {
  if (absl::Status usable = CheckHandle(group); !usable.ok()) {
    return FailedRequest(std::move(usable));
  }
  const TracedCall traced([&] {
    return CallFacts{kind == SendKind::kExposure ? "Expose" : "StartSend",
                     SiteOf(group),
                     {member, tag},
                     buffer.ok() ? buffer->size : 0};
  });
  return StartOutbound(Call(*group->runtime), *group, member, tag, kind,
                       buffer);
}

// `refusal` is OK, or how the request is to end.
[[gnu::flatten]] Handle<RequestState> StartInbound(
    const Call& call, GroupState& group, const MatchPattern& pattern,
    const Buffer& buffer, const absl::Status& refusal) {
  Handle<RequestState> state =
      NewRequest(call, group, *group.record, "receiving from");
  ReceiveRequest& receive = state->Become<ReceiveRequest>();
  absl::Status status = AimReceive(receive, *group.record, pattern);
  status.Update(refusal);
  state->key = receive.key.Copy();
  if (status.ok()) {
    receive.buffer = buffer;
    call->p2p().Post(receive);
  } else {
    receive.End(std::move(status));
  }
  return state;
}

}  // namespace

absl::Status Send(GroupState* group, Rank member, Tag tag, const Buffer& data,
                  SendMode mode, const Deadline& deadline) {
  const auto facts = [=, &data] {
    return CallFacts{mode == SendMode::kStandard ? "Send" : "SendSynchronously",
                     SiteOf(group),
                     {member, tag},
                     data.size};
  };
  const TracedCall traced(facts);
  PCOMM_ENTER(call, group);
  GroupRecord& record = *group->record;
  PCOMM_ASSIGN_OR_RETURN(const int peer, group->JobRankOf(member));
  const MatchKey to = {MatchKey::MessagesOf(record.id()), peer, tag.value()};
  const bool is_standard = mode == SendMode::kStandard;
  if (ABSL_PREDICT_TRUE(is_standard &&
                        call->p2p().TrySendNow(record, to, data))) {
    call.KeepQuiet();
    return absl::OkStatus();
  }
  const NamedWaits named(deadline, facts);
  return InContextOfKey(
      *group->runtime, "sending to", to,
      SendAndWait(call, record,
                  is_standard ? SendKind::kMessage : SendKind::kSynchronous, to,
                  data, deadline));
}

absl::Status SendToHandler(GroupState* group, Rank member,
                           std::string_view name, const Buffer& data,
                           const Deadline& deadline) {
  const NamedCall named(deadline, [&] {
    return CallFacts{"SendToHandler",
                     SiteOf(group),
                     {member, kAnyTag},
                     data.size,
                     Quoted(name)};
  });
  PCOMM_ENTER(call, group);
  PCOMM_RETURN_IF_ERROR(CheckName("handler", name));
  PCOMM_ASSIGN_OR_RETURN(const int peer, group->JobRankOf(member));
  const MatchKey to = {MatchKey::HandlersOf(group->record->id()), peer,
                       MatchKey::TagOfHandler(name)};
  if (call->p2p().TrySendNow(*group->record, to, data)) {
    call.KeepQuiet();
    return absl::OkStatus();
  }
  const absl::Status sent =
      SendAndWait(call, *group->record, SendKind::kMessage, to, data, deadline);
  if (sent.ok()) return absl::OkStatus();
  return InContextOfKey(
      *group->runtime, absl::StrCat("sending to handler ", Quoted(name), " of"),
      to, sent);
}

absl::StatusOr<Envelope> ReceiveInto(GroupState* group,
                                     const MatchPattern& pattern,
                                     const Buffer& buffer,
                                     const Deadline& deadline) {
  const auto facts = [group, &pattern, &buffer] {
    return CallFacts{"ReceiveInto", SiteOf(group), pattern, buffer.size};
  };
  const TracedCall traced(facts);
  PCOMM_ENTER(call, group);
  if (const RankMap& members = group->record->members();
      pattern.source >= 0 && pattern.source < members.size()) {
    const int source = static_cast<int>(pattern.source);
    Bypass bypass = {{MatchKey::MessagesOf(group->record->id()),
                      members.JobRankOf(source), pattern.tag},
                     buffer};
    if (call->p2p().TryToBypass(bypass)) {
      call.KeepQuiet();
      return traced.Arrived(bypass.EnvelopeFrom(Rank(source)), *buffer.type);
    }
  }
  const NamedWaits named(deadline, facts);
  ReceiveRequest receive;
  receive.buffer = buffer;
  PCOMM_RETURN_IF_ERROR(PostAndWait(call, *group, pattern, receive, deadline));
  return traced.Arrived(EnvelopeOfMatch(receive, buffer.type->size()),
                        *buffer.type);
}

absl::StatusOr<RawMessage> Receive(GroupState* group,
                                   const MatchPattern& pattern,
                                   const ElementType& type,
                                   const Deadline& deadline) {
  const NamedCall named(
      deadline, [&] { return CallFacts{"Receive", SiteOf(group), pattern}; });
  PCOMM_ENTER(call, group);
  ReceiveRequest receive;
  receive.mode = ReceiveRequest::Mode::kBounceBuffer;
  receive.buffer.type = &type;
  PCOMM_RETURN_IF_ERROR(PostAndWait(call, *group, pattern, receive, deadline));
  named.Arrived(EnvelopeOfMatch(receive, type.size()), type);
  return RawMessage(DeliverBounceBuffer(receive, group->runtime));
}

absl::StatusOr<Envelope> SendAndReceive(GroupState* group, Rank member, Tag tag,
                                        const Buffer& data,
                                        const MatchPattern& pattern,
                                        const Buffer& buffer,
                                        const Deadline& deadline) {
  const NamedCall named(deadline, [&] {
    return CallFacts{"SendAndReceive", SiteOf(group), {member, tag}, data.size};
  });
  PCOMM_ENTER(call, group);
  const Runtime& runtime = *group->runtime;
  PCOMM_ASSIGN_OR_RETURN(const int peer, group->JobRankOf(member));
  ReceiveRequest receive;
  receive.buffer = buffer;
  PCOMM_RETURN_IF_ERROR(AimReceive(receive, *group->record, pattern));

  // With the receive posted first, a peer's send never waits for this rank's.
  call->p2p().Post(receive);
  PCOMM_RETURN_IF_ERROR(
      InContextOfKey(runtime, "receiving from", receive.key, receive.status()));

  const MatchKey to = {receive.key.context, peer, tag.value()};
  absl::Status sent;
  if (!call->p2p().TrySendNow(*group->record, to, data)) {
    sent = SendAndWait(call, *group->record, SendKind::kMessage, to, data,
                       deadline);
  }
  if (!sent.ok()) {
    if (!receive.posted && receive.status().ok()) {
      sent = absl::AbortedError(
          absl::StrCat("the receive took its message, but the send failed: ",
                       sent.message()));
    }
    return InContextOfKey(runtime, "sending to", to, sent);
  }

  PCOMM_RETURN_IF_ERROR(InContextOfKey(runtime, "having sent, receiving from",
                                       receive.key,
                                       call->p2p().Finish(receive, deadline)));
  return EnvelopeOfMatch(receive, buffer.type->size());
}

Handle<RequestState> StartSend(GroupState* group, Rank peer, Tag tag,
                               absl::StatusOr<Buffer> data) {
  return EnterAndStart(group, peer, tag, SendKind::kMessage, data);
}

Handle<RequestState> StartExposure(GroupState* group, Rank peer, Tag tag,
                                   absl::StatusOr<Buffer> region) {
  if (region.ok() && region->is_borrowed()) {
    region = absl::InvalidArgumentError("only a region can be exposed");
  }
  return EnterAndStart(group, peer, tag, SendKind::kExposure, region);
}

Handle<RequestState> StartReceive(GroupState* group,
                                  const MatchPattern& pattern,
                                  absl::StatusOr<Buffer> buffer) {
  if (absl::Status usable = CheckHandle(group); !usable.ok()) {
    return FailedRequest(std::move(usable));
  }
  const TracedCall traced([&] {
    return CallFacts{"StartReceive", SiteOf(group), pattern,
                     buffer.ok() ? buffer->size : 0};
  });
  return StartInbound(Call(*group->runtime), *group, pattern,
                      buffer.value_or(Buffer()), buffer.status());
}

[[gnu::flatten]] Handle<RequestState> SendOrStart(GroupState& group,
                                                  Rank member, Tag tag,
                                                  const Buffer& data,
                                                  SendMode mode) {
  if (ABSL_PREDICT_FALSE(group.runtime->inherited()))
    return FailedRequest(InheritedError());
  const TracedCall traced([=, &group, &data] {
    return CallFacts{"StartSend", SiteOf(&group), {member, tag}, data.size};
  });
  Call call(*group.runtime);
  GroupRecord& record = *group.record;
  const bool is_standard = mode == SendMode::kStandard;
  if (is_standard && member.value() >= 0 &&
      member.value() < record.members().size() &&
      call->p2p().TrySendNow(
          record,
          {MatchKey::MessagesOf(record.id()),
           record.members().JobRankOf(member.value()), tag.value()},
          data)) {
    call.KeepQuiet();
    return nullptr;
  }
  return StartOutbound(
      call, group, member, tag,
      is_standard ? SendKind::kMessage : SendKind::kSynchronous, data);
}

[[gnu::flatten]] Handle<RequestState> ReceiveOrStart(
    GroupState& group, const MatchPattern& pattern, const Buffer& buffer,
    Envelope& received) {
  if (ABSL_PREDICT_FALSE(group.runtime->inherited()))
    return FailedRequest(InheritedError());
  const TracedCall traced([&] {
    return CallFacts{"StartReceive", SiteOf(&group), pattern, buffer.size};
  });
  const Call call(*group.runtime);
  if (TakeIfItHasCome(call, *group.record, pattern, buffer, received))
    return nullptr;
  return StartInbound(call, group, pattern, buffer, absl::OkStatus());
}

}  // namespace pcomm::internal
