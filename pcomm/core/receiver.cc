#include "pcomm/core/receiver.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "absl/memory/memory.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/options.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/channel/channel_name.h"
#include "pcomm/channel/compression/coding.h"
#include "pcomm/channel/in_ring.h"
#include "pcomm/channel/message_type.h"
#include "pcomm/channel/receive_channel.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/states.h"
#include "pcomm/core/ticket.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/progress/progress.h"
#include "pcomm/ring/port.h"
#include "pcomm/ring/stand_in.h"
#include "pcomm/runtime/runtime.h"

namespace pcomm::internal {
namespace {

// Until a receiver is open, a failure must delete it under the same call's
// lock.
std::unique_ptr<ReceiverState> NewReceiver(const Call& call,
                                           const GroupState& group,
                                           const MessageType& type) {
  return absl::WrapUnique(new ReceiverState{
      {group.runtime}, {call->channels(), *group.record, type, group.runtime}});
}

absl::StatusOr<Handle<ReceiverState>> NewNamedReceiver(
    const Call& call, const GroupState& group, int peer, std::string_view name,
    const MessageType& type) {
  std::unique_ptr<ReceiverState> receiver = NewReceiver(call, group, type);
  PCOMM_RETURN_IF_ERROR(receiver->channel.ClaimName(peer, name));
  return Handle<ReceiverState>(receiver.release());
}

}  // namespace

void Drop(ReceiverState* receiver) { DeleteLocked(receiver); }

absl::StatusOr<Handle<ReceiverState>> OpenReceiver(GroupState* group,
                                                   Rank member,
                                                   std::string_view name,
                                                   const MessageType& type) {
  PCOMM_ENTER(call, group);
  PCOMM_RETURN_IF_ERROR(CheckName("channel", name));
  PCOMM_ASSIGN_OR_RETURN(const int peer, group->JobRankOf(member));
  call->progress().Advance();
  return NewNamedReceiver(call, *group, peer, name, type);
}

absl::StatusOr<Handle<ReceiverState>> Accept(GroupState* group,
                                             std::string_view name,
                                             const MessageType& type,
                                             const Deadline& deadline) {
  PCOMM_ENTER(call, group);
  PCOMM_RETURN_IF_ERROR(CheckName("channel", name));
  const absl::StatusOr<std::optional<int>> peer =
      AwaitOffer(call->channels(), *group->record, name, type, deadline);
  if (!peer.ok()) {
    return InContext(absl::StrCat("rank ", group->runtime->rank(),
                                  ", accepting channel ", Quoted(name)),
                     peer.status());
  }
  if (peer->has_value())
    return NewNamedReceiver(call, *group, **peer, name, type);
  call.KeepQuiet();
  return Handle<ReceiverState>();
}

absl::StatusOr<Handle<ReceiverState>> IssueTicket(GroupState* group,
                                                  const MessageType& type,
                                                  const ChannelOptions& options,
                                                  TicketState& ticket) {
  PCOMM_ENTER(call, group);
  std::unique_ptr<ReceiverState> receiver = NewReceiver(call, *group, type);
  PCOMM_ASSIGN_OR_RETURN(const uint64_t serial,
                         receiver->channel.IssueTicket(options));
  ticket = {.job = group->runtime->job_id(),
            .group = group->record->id(),
            .serial = serial,
            .capacity = options.capacity,
            .depth = options.depth,
            .receiver = group->record->members().own_group_rank(),
            .coding = CodingOf(type.element, options)};
  return Handle<ReceiverState>(receiver.release());
}

std::optional<Rank> PeerOf(ReceiverState* receiver) {
  if (!CheckHandle(receiver).ok()) return std::nullopt;
  Call call(*receiver->runtime);
  call.KeepQuiet();
  const std::optional<int> peer = receiver->channel.peer_group_rank();
  return peer ? std::optional(Rank(*peer)) : std::nullopt;
}

WaitTarget WaitTargetOf(ReceiverState* receiver) {
  if (receiver == nullptr) return {};
  return {&receiver->runtime, &receiver->channel};
}

void FeedOtherThreads(ReceiverState* receiver) {
  if (!CheckHandle(receiver).ok()) return;
  const Call call(*receiver->runtime);
  receiver->channel.FeedOtherThreads();
}

// Every port that a channel delivers from is an InRing, and its owner is a
// Runtime.

absl::Status Receive(ReceiverState* receiver, const Deadline& deadline,
                     ReaderPort*& port, Delivery& delivery) {
  WaitTimer timer(deadline);
  if (port != nullptr && receiver->channel.ReceiveThroughGate(
                             static_cast<InRing&>(*port), timer, delivery)) {
    return absl::OkStatus();
  }
  PCOMM_ENTER(call, receiver);
  call.KeepQuiet();
  absl::Status status = receiver->channel.Receive(timer, delivery);
  port = receiver->channel.ring();
  return status;
}

absl::Status Close(Handle<ReceiverState> receiver) {
  PCOMM_ENTER(call, receiver.get());
  call.Outlast(receiver->runtime);
  absl::WrapUnique(receiver.release())->channel.Close();
  call->progress().Scrub();
  return absl::OkStatus();
}

void ReturnMessage(ReaderPort& port, uint32_t slot, Handover handover) {
  if (slot == kStandInSlot) return static_cast<MessageStandIn&>(port).Return();
  auto& ring = static_cast<InRing&>(port);
  Runtime& runtime = *static_cast<Runtime*>(ring.user().owner.get());
  if (runtime.inherited()) return;
  Call call(runtime);
  call.KeepQuiet();
  if (handover == Handover::kGateClosed) {
    // A thread that sleeps would not come round to sending a deferred credit.
    ring.Return(slot, /*hurry=*/call->progress().has_sleepers());
  }
  ring.AnswerDoorbell();
  ring.Settle();
  call.Outlast(call->channels().inbound.LetGo(ring));
}

Coding CodingOfChannel(const RawMessage& message) {
  return static_cast<const InRing&>(message.port()).coding();
}

std::span<std::byte> SharedSlotsOf(const RawMessage& message) {
  return static_cast<const InRing&>(message.port()).shared_slots();
}

}  // namespace pcomm::internal
