#include "pcomm/core/sender.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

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
#include "pcomm/channel/frames.h"
#include "pcomm/channel/message_type.h"
#include "pcomm/channel/out_ring.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/states.h"
#include "pcomm/core/ticket.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/progress/progress.h"
#include "pcomm/ring/layout.h"
#include "pcomm/ring/port.h"
#include "pcomm/ring/stand_in.h"
#include "pcomm/runtime/runtime.h"

namespace pcomm::internal {
namespace {

// Every port that leaves this file is an OutRing, and its owner is a Runtime.
OutRing& RingOf(WriterPort& port) { return static_cast<OutRing&>(port); }
Runtime& RuntimeOfRing(OutRing& ring) {
  return *static_cast<Runtime*>(ring.user().owner.get());
}

absl::StatusOr<Handle<SenderState>> OpenSenderWith(
    GroupState* group, Rank member, OpenFrame request,
    const ChannelOptions& options, const SenderExtras& extras) {
  PCOMM_ENTER(call, group);
  PCOMM_ASSIGN_OR_RETURN(const int peer, group->JobRankOf(member));
  request.group = group->record->id();
  // Until it is open, a failure must delete it under this call's lock.
  auto sender = absl::WrapUnique(new SenderState{
      {group->runtime}, {call->channels(), *group->record, group->runtime}});
  const absl::Status opened = sender->channel.Open(
      peer, request, options,
      {extras.shared_slots == nullptr ? nullptr
                                      : extras.shared_slots->buffer.storage,
       extras.relays, extras.excuses_losses});
  if (opened.ok()) return Handle<SenderState>(sender.release());
  return InContext(
      LabelOfSender(group->runtime->rank(), request.account_name(), peer),
      opened);
}

}  // namespace

void Drop(SenderState* sender) { DeleteLocked(sender); }

absl::StatusOr<Handle<SenderState>> OpenSender(GroupState* group, Rank peer,
                                               std::string_view name,
                                               MessageType type,
                                               const ChannelOptions& options,
                                               const SenderExtras& extras) {
  PCOMM_RETURN_IF_ERROR(CheckHandle(group));
  PCOMM_RETURN_IF_ERROR(CheckName("channel", name));
  const Coding coding = extras.coding.value_or(CodingOf(type.element, options));
  return OpenSenderWith(
      group, peer,
      {.name = std::string(name), .type = std::move(type), .coding = coding},
      options, extras);
}

absl::StatusOr<Handle<SenderState>> RedeemTicket(GroupState* group,
                                                 const TicketState& ticket,
                                                 MessageType type) {
  PCOMM_RETURN_IF_ERROR(CheckHandle(group));
  if (ticket.job != group->runtime->job_id() ||
      ticket.group != group->record->id()) {
    return absl::InvalidArgumentError(
        "the ticket is blank, or from another job or group");
  }
  return OpenSenderWith(group, Rank(ticket.receiver),
                        {.purpose = Purpose::kTicket,
                         .ticket = ticket.serial,
                         .type = std::move(type),
                         .coding = ticket.coding},
                        {ticket.capacity, ticket.depth}, {});
}

WriterPort* PortOf(const SenderState* sender) {
  return sender == nullptr ? nullptr : &sender->channel.ring();
}

Rank PeerOf(const SenderState* sender) {
  return Rank(sender == nullptr ? -1 : sender->channel.peer_group_rank());
}

WaitTarget WaitTargetOf(SenderState* sender) {
  if (sender == nullptr) return {};
  return {&sender->runtime, &sender->channel};
}

void FeedOtherThreads(SenderState* sender) {
  if (!CheckHandle(sender).ok()) return;
  const Call call(*sender->runtime);
  sender->channel.FeedOtherThreads();
}

absl::Status Reserve(SenderState* sender, const Deadline& deadline,
                     uint32_t& slot) {
  WaitTimer timer(deadline);
  if (sender != nullptr && sender->channel.ReserveThroughGate(timer, slot)) {
    return absl::OkStatus();
  }
  PCOMM_ENTER(call, sender);
  call.KeepQuiet();
  return sender->channel.Reserve(timer, slot);
}

absl::Status Grow(SenderState* sender, size_t capacity,
                  const Deadline& deadline) {
  PCOMM_ENTER(call, sender);
  return sender->channel.Grow(capacity, deadline);
}

absl::Status Flush(SenderState* sender, const Deadline& deadline) {
  PCOMM_ENTER(call, sender);
  call.KeepQuiet();
  return sender->channel.Flush(deadline);
}

absl::Status Close(Handle<SenderState> sender) {
  PCOMM_ENTER(call, sender.get());
  call.Outlast(sender->runtime);
  return absl::WrapUnique(sender.release())->channel.Close();
}

absl::Status OverCapacityError(const WriterPort* port, size_t count) {
  if (port == nullptr) return MovedFromError("Sender or Loan");
  const RingLayout& layout = port->writer().layout();
  const std::string excess = absl::StrCat(
      count, " elements are over the capacity of ", layout.capacity);
  // Only a stand-in has no depth.
  if (layout.depth == 0) return absl::InvalidArgumentError(excess);
  return absl::InvalidArgumentError(
      absl::StrCat(static_cast<const OutRing&>(*port).label(), ": ", excess,
                   "; send fewer, or call Grow"));
}

absl::Status SendLoan(WriterPort& port, uint32_t slot, size_t count) {
  if (slot == kStandInSlot) return static_cast<LoanStandIn&>(port).Send(count);
  OutRing& ring = RingOf(port);
  if (RuntimeOfRing(ring).inherited()) return InheritedError();
  Call call(RuntimeOfRing(ring));
  absl::Status status = SendLoan(call->channels(), ring, slot, count);
  if (status.ok()) call.KeepQuiet();
  call.Outlast(call->channels().outbound.LetGo(ring));
  return status;
}

absl::Status FinishSend(WriterPort& port, uint64_t sequence) {
  OutRing& ring = RingOf(port);
  Call call(RuntimeOfRing(ring));
  call.KeepQuiet();
  absl::Status status = FinishSend(call->channels(), ring, sequence);
  call.Outlast(call->channels().outbound.LetGo(ring));
  return status;
}

void ReturnLoan(WriterPort& port, uint32_t slot) {
  if (slot == kStandInSlot) return static_cast<LoanStandIn&>(port).Return();
  OutRing& ring = RingOf(port);
  if (RuntimeOfRing(ring).inherited()) return;
  Call call(RuntimeOfRing(ring));
  ReturnLoan(ring, slot);
  call.Outlast(call->channels().outbound.LetGo(ring));
}

}  // namespace pcomm::internal
