#include "pcomm/p2p/tag_matcher.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/assertion.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/p2p/bounce_buffer.h"
#include "pcomm/p2p/eager_credits.h"
#include "pcomm/p2p/inbound_message.h"
#include "pcomm/p2p/match_key.h"
#include "pcomm/p2p/protocol.h"
#include "pcomm/p2p/receive_request.h"
#include "pcomm/peer/group_table.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/progress/waitable.h"
#include "pcomm/telemetry/wait_description.h"

namespace pcomm::internal {
namespace {

using Mode = ReceiveRequest::Mode;

constexpr size_t kMaxTypes = 1 << 16;
constexpr size_t kMaxMessageSize = size_t{1} << 56;

Ask AskOf(const ReceiveRequest& receive) {
  return {receive.serial, receive.key.context, receive.key.tag};
}

bool CouldComeFrom(const ReceiveRequest& receive, int peer) {
  const int source = receive.key.peer;
  return source == peer ||
         (source == MatchKey::kAnySource &&
          (receive.group == nullptr ||
           receive.group->members().GroupRankOf(peer).has_value()));
}

}  // namespace

void ReceiveRequest::Detach() {
  if (matcher != nullptr) matcher->Detach(*this);
}

void ReceiveRequest::Cancel() {
  cancelled = true;
  if (!posted) return;
  matcher->Unpost(*this);
  End(absl::CancelledError("it was cancelled"));
}

Arming ReceiveRequest::Arm() {
  // The end of any member is to be noticed, since it may be the sender.
  if (posted && ends_with_group && key.peer == MatchKey::kAnySource) {
    matcher->groups_.ContactAll(*group);
  }
  return Arming::kArmed;
}

WaitDescription ReceiveRequest::Describe() {
  WaitDescription wait = {.what = "for a message from " + DescribeKey(key)};
  if (key.peer != MatchKey::kAnySource) wait.peers = {key.peer};
  if (posted) wait.hint = matcher->SuggestFor(key);
  return wait;
}

bool ReceiveRequest::Prepare() {
  return matcher != nullptr && matcher->control_.PrepareNext();
}

// Receives.

void TagMatcher::Post(ReceiveRequest& receive) {
  PCOMM_ASSERT(!receive.ended() && !receive.posted && receive.held == nullptr);
  receive.matcher = this;
  receive.serial = ++last_serial_;
  if (!credits_.stalled().empty()) NoteAskedOfStalled(receive.serial);
  Seek(receive);
}

[[gnu::noinline]] void TagMatcher::NoteAskedOfStalled(uint64_t serial) {
  for (const int peer : credits_.stalled())
    asked_up_to_[peer] = newest_asked_ = serial;
}

void TagMatcher::Seek(ReceiveRequest& receive) {
  if (InboundMessage* const oldest = unexpected_.Find(receive.key)) {
    const MessageRef message = Dequeue(*oldest);
    if (!Give(receive, message)) Dispatch(message);
  } else if (absl::Status hope = CheckHope(receive); !hope.ok()) {
    receive.End(std::move(hope));
  } else {
    posted_.Insert(receive);
    receive.posted = true;
    if (receive.serial <= newest_asked_) TellAsked(receive, AskOf(receive));
  }
}

void TagMatcher::Unpost(ReceiveRequest& receive) {
  posted_.Erase(receive);
  receive.posted = false;
  if (receive.serial <= newest_asked_) RevokeAsk(receive);
}

[[gnu::noinline]] void TagMatcher::RevokeAsk(const ReceiveRequest& receive) {
  TellAsked(receive, AskRevoked{receive.serial});
  unmatched_.erase(unmatched_.lower_bound({receive.serial, 0}),
                   unmatched_.lower_bound({receive.serial + 1, 0}));
}

[[gnu::noinline]] void TagMatcher::TellAsked(const ReceiveRequest& receive,
                                             const ReceiverControl& message) {
  const int source = receive.key.peer;
  for (auto at = asked_up_to_.lower_bound(source);
       at != asked_up_to_.end() &&
       (source == MatchKey::kAnySource || at->first == source);
       ++at) {
    if (receive.serial <= at->second && CouldComeFrom(receive, at->first)) {
      control_.Reply(at->first, message);
    }
  }
}

void TagMatcher::Hand(ReceiveRequest& probe, ReceiveRequest& receive) {
  receive.matcher = this;
  if (Give(receive, probe.held)) probe.held.reset();
}

void TagMatcher::Detach(ReceiveRequest& receive) {
  if (receive.posted) return Unpost(receive);
  if (RendezvousReceiver::CanSuspend(receive)) {
    RendezvousReceiver::Suspend(*receive.held);
    Charge(*receive.held, CostOf(0));
  }
  rendezvous_.Settle(receive);
  const MessageRef message = std::move(receive.held);
  if (message == nullptr) return;
  if (message->is_under_way()) {
    message->receive = nullptr;
    if (receive.buffer.is_borrowed()) rendezvous_.GiveUp(*message);
  } else if (receive.mode == Mode::kRemote) {
    rendezvous_.Close(*message, Outcome::kGivenUp, absl::OkStatus());
  } else {
    Dispatch(message);
  }
}

absl::Status TagMatcher::CheckHope(const ReceiveRequest& receive) {
  if (IsClosedTo(receive.key.context)) return closed_;
  const int source = receive.key.peer;
  if (!receive.ends_with_group) {
    return source == MatchKey::kAnySource ? absl::OkStatus()
                                          : peers_.StatusOf(source);
  }
  GroupRecord& group = *receive.group;
  PCOMM_RETURN_IF_ERROR(group.revocation());
  const bool outlasts_drops = group.kind() == GroupKind::kCommunicator;
  if (!unmatched_.empty() && !outlasts_drops && AllSaidNoMatch(receive)) {
    return source == MatchKey::kAnySource
               ? absl::AbortedError(
                     "every other member has dropped the group, left or failed")
               : DroppedGroupError(source);
  }

  if (source == MatchKey::kAnySource) {
    return groups_.ReportOfAny(group, group.failures_reported());
  }
  groups_.Contact(group, source);
  return outlasts_drops ? peers_.StatusOf(source)
                        : groups_.CheckSender(group, source);
}

[[gnu::noinline]] bool TagMatcher::AllSaidNoMatch(
    const ReceiveRequest& receive) const {
  const auto first = unmatched_.lower_bound({receive.serial, 0});
  if (first == unmatched_.end() || first->first != receive.serial) return false;
  const RankMap& members = receive.group->members();
  for (int member = 0; member < members.size(); ++member) {
    const int peer = members.JobRankOf(member);
    if (member != members.own_group_rank() && CouldComeFrom(receive, peer) &&
        !unmatched_.contains({receive.serial, peer}) &&
        groups_.CheckSender(*receive.group, peer).ok()) {
      return false;
    }
  }
  return true;
}

void TagMatcher::EndIfHopeless(ReceiveRequest& receive) {
  if (absl::Status hope = CheckHope(receive); !hope.ok()) {
    Unpost(receive);
    receive.End(std::move(hope));
  }
}

void TagMatcher::RemoveStanding(const MatchKey& pattern) {
  standing_.erase(standing_.find(pattern));
  const uint64_t group = MatchKey::GroupOf(pattern.context);
  if (groups_.IsDropped(group)) DiscardUnwanted(group);
}

bool TagMatcher::HasReceivesIn(uint64_t group) const {
  const auto standing =
      standing_.lower_bound({group, MatchKey::kAnySource, MatchKey::kAnyTag});
  return (standing != standing_.end() &&
          MatchKey::GroupOf(standing->context) == group) ||
         !posted_.InGroup(group).empty() ||
         !rendezvous_.rematchable().InGroup(group).empty();
}

std::string TagMatcher::SuggestFor(const MatchKey& pattern) const {
  for (const int source : {pattern.peer, MatchKey::kAnySource}) {
    if (const InboundMessage* const other =
            unexpected_.Find({pattern.context, source, MatchKey::kAnyTag})) {
      return "one has come from " + DescribeKey(other->key);
    }
  }
  return "";
}

// Matches.

[[gnu::noinline]] void TagMatcher::Dispatch(const MessageRef& message) {
  // One whose sender is gone keeps its place; see OnLost.
  const bool is_over = message->stage == InboundMessage::Stage::kOver;
  if (is_over && !peers_.IsGone(message->key.peer)) return Discharge(*message);
  // An answer is ahead of its turn, so only the receive that asked may have it.
  if (message->answers_ask) return TurnAway(*message, Outcome::kDeclined);
  while (ReceiveRequest* const receive = posted_.Find(message->key)) {
    Unpost(*receive);
    if (Give(*receive, message)) return;
  }
  if (IsClosedTo(message->key.context) ||
      message->key.context == MatchKey::kReplies) {
    return TurnAway(*message, Outcome::kRefused);
  }
  if (IsUnwanted(message->key)) {
    return TurnAway(*message, Outcome::kGroupDropped);
  }
  if (!is_over) message->stage = InboundMessage::Stage::kQueued;
  unexpected_.Insert(*message);
  message->is_queued = true;
  ++message->references;
}

absl::Status TagMatcher::CheckFit(const ReceiveRequest& receive,
                                  const InboundMessage& message) const {
  if (receive.mode == Mode::kProbe) return absl::OkStatus();
  const ElementType& wanted = *receive.buffer.type;
  if (message.type != wanted.id()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the sender's type is ", Describe(ShapeOf(message.type)),
                     ", but the receiver's is ", Describe(wanted.shape()),
                     "; it is still there"));
  }
  if (receive.mode == Mode::kBuffer && message.size > receive.buffer.size &&
      !receive.buffer.truncates) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the message has ", message.size / wanted.size(),
        " elements, but the buffer ", receive.buffer.size / wanted.size(),
        "; it is still there"));
  }
  if (receive.mode == Mode::kRemote && message.has_come_whole()) {
    return absl::DataLossError("the peer sent a message for an exposure");
  }
  return absl::OkStatus();
}

[[gnu::noinline]] bool TagMatcher::Give(ReceiveRequest& receive,
                                        const MessageRef& message) {
  receive.matched = message->key;
  receive.size = message->size;
  if (absl::Status fits = CheckFit(receive, *message); !fits.ok()) {
    receive.End(std::move(fits));
    return false;
  }
  rendezvous_.Overtake(message->key, receive.serial);
  const bool whole = message->has_come_whole();
  if (receive.buffer.truncates) {
    receive.mode = !whole && message->size > receive.buffer.size
                       ? Mode::kBounceBuffer
                       : Mode::kBuffer;
  }
  if (receive.mode == Mode::kProbe ||
      (receive.mode == Mode::kStanding && whole)) {
    receive.held = message;
    receive.End(absl::OkStatus());
    return true;
  }
  if (message->stage == InboundMessage::Stage::kOver) {
    receive.End(message->why_over);
  } else if (whole && receive.mode != Mode::kBuffer) {
    receive.bounce_buffer =
        message->bounce_buffer != nullptr
            ? std::move(message->bounce_buffer)
            : std::make_unique<BounceBuffer>(message->payload());
    receive.End(absl::OkStatus());
  } else if (whole && message->size <= kLongStepBytes) {
    receive.FillWithFrontOf(message->payload());
    receive.End(absl::OkStatus());
  } else if (absl::Status begun = rendezvous_.Begin(*message, receive);
             !begun.ok()) {
    receive.End(std::move(begun));
    return false;
  }
  Discharge(*message);
  return true;
}

bool TagMatcher::TryToBypass(Bypass& receive, EagerCredits::Account& account,
                             const FragmentHeader& header,
                             std::span<const std::byte> data) {
  const MatchKey key = {header.subject, receive.key.peer, header.tag};
  if (header.kind != FragmentHeader::kMessage || !Matches(receive.key, key) ||
      header.type != receive.buffer.type->id() ||
      data.size() > receive.buffer.size || posted_.Find(key) != nullptr ||
      !rendezvous_.rematchable().empty() ||
      !Spend(key.peer, account, CostOf(data.size()))) {
    return false;
  }
  counts_.staged += data.size();
  receive.buffer.cursor().Unpack(data);
  receive.key.tag = header.tag;
  receive.size = data.size();
  return true;
}

bool TagMatcher::TakeQueued(Bypass& receive) {
  InboundMessage* const oldest =
      closed_.ok() ? unexpected_.Find(receive.key) : nullptr;
  if (oldest == nullptr || !oldest->has_come_whole() || oldest->forwarded ||
      oldest->type != receive.buffer.type->id() ||
      oldest->size > receive.buffer.size ||
      !rendezvous_.rematchable().empty()) {
    return false;
  }
  const MessageRef message = Dequeue(*oldest);
  receive.buffer.cursor().Unpack(message->payload());
  receive.key.tag = message->key.tag;
  receive.size = message->size;
  Discharge(*message);
  return true;
}

// Messages.

MessageRef TagMatcher::NewMessage(const MatchKey& key, uint64_t type,
                                  size_t size) {
  MessageRef message = MessageRef::New(recycler_, key);
  message->serial = ++last_serial_;
  message->type = type;
  message->size = size;
  return message;
}

bool TagMatcher::OnMessage(int peer, EagerCredits::Account& account,
                           const FragmentHeader& header,
                           std::span<const std::byte> data) {
  if (!Spend(peer, account, CostOf(data.size()))) return false;
  counts_.staged += data.size();
  const MatchKey key = {header.subject, peer, header.tag};

  // Usually the message goes straight from the ring into the caller's buffer.
  if (ReceiveRequest* const receive = posted_.Find(key);
      receive != nullptr && receive->mode == Mode::kBuffer &&
      header.type == receive->buffer.type->id() &&
      data.size() <= receive->buffer.size) {
    Unpost(*receive);
    if (!rendezvous_.rematchable().empty()) {
      rendezvous_.Overtake(key, receive->serial);
    }
    receive->buffer.cursor().Unpack(data);
    receive->matched = key.Copy();
    receive->size = data.size();
    receive->End(absl::OkStatus());
    return true;
  }

  const auto message = NewMessage(key, header.type, data.size());
  // Any object may be read as chars.
  message->eager_bytes.append(reinterpret_cast<const char*>(data.data()),
                              data.size());
  Charge(*message, CostOf(data.size()));
  Dispatch(message);
  return false;
}

void TagMatcher::OnForwarded(const MatchKey& key, uint64_t type,
                             std::unique_ptr<BounceBuffer> payload,
                             size_t size) {
  const auto message = NewMessage(key, type, size);
  message->bounce_buffer = std::move(payload);
  message->forwarded = true;
  Charge(*message, CostOf(size));
  Dispatch(message);
}

void TagMatcher::On(int peer, const TypeAnnouncement& type) {
  if (type.shape.size == 0) return peers_.Reject(peer, "a type of no size");
  if (types_.size() < kMaxTypes) types_.try_emplace(type.id, type.shape);
}

TypeShape TagMatcher::ShapeOf(uint64_t type) const {
  const auto found = types_.find(type);
  return found == types_.end() ? TypeShape{"unknown", 1} : found->second;
}

void TagMatcher::On(int peer, const ReadyToSend& ready,
                    bool withdrawal_follows) {
  const auto message =
      NewMessage({ready.context, peer, ready.tag}, ready.type, ready.size);
  message->transfer = ready.transfer;
  message->answers_ask = ready.ask != 0;
  message->source_is_borrowed = ready.is_borrowed != 0;
  message->lease = ready.lease;
  message->memory_key = ready.memory_key;
  if (ready.transfer == 0 || ready.size > kMaxMessageSize ||
      !rendezvous_.Add(message)) {
    return peers_.Reject(peer, "an impossible transfer");
  }
  if (message->answers_ask) return AnswerAsk(ready.ask, message);
  if (!Spend(peer, credits_.AccountOf(peer), CostOf(0))) return;
  Charge(*message, CostOf(0));
  if (!withdrawal_follows) Dispatch(message);
}

void TagMatcher::AnswerAsk(uint64_t ask, const MessageRef& message) {
  ReceiveRequest* const asker = posted_.WithSerial(ask);
  if (asker != nullptr && asker == posted_.Find(message->key)) {
    Unpost(*asker);
    if (Give(*asker, message)) return;
  } else if (asker != nullptr) {
    // An older receive has gone back to waiting since, and comes first.
    control_.Reply(message->key.peer, AskOf(*asker));
  }
  TurnAway(*message, Outcome::kDeclined);
}

void TagMatcher::On(int peer, const Withdrawal& withdrawal) {
  const MessageRef message = rendezvous_.Find(peer, withdrawal.transfer);
  if (message == nullptr) return;
  if (message->stage == InboundMessage::Stage::kQueued) Dequeue(*message);
  ReceiveRequest* const receive =
      rendezvous_.OnWithdrawal(*message, withdrawal.stage);
  Discharge(*message);
  if (receive == nullptr) return;
  if (receive->cancelled) {
    receive->End(absl::CancelledError("it was cancelled"));
  } else {
    Seek(*receive);
  }
}

void TagMatcher::Discard(const MatchKey& key) {
  if (InboundMessage* const oldest = unexpected_.Find(key)) {
    TurnAway(*Dequeue(*oldest), Outcome::kGivenUp);
  }
}

bool TagMatcher::IsUnwanted(const MatchKey& key) const {
  return groups_.IsDropped(MatchKey::GroupOf(key.context)) &&
         std::ranges::none_of(PatternsOf(key), [&](const MatchKey& pattern) {
           return HasStanding(pattern);
         });
}

MessageRef TagMatcher::Dequeue(InboundMessage& message) {
  if (message.stage == InboundMessage::Stage::kQueued) {
    message.stage = InboundMessage::Stage::kHeld;
  }
  unexpected_.Erase(message);
  MessageRef result(message);
  message.is_queued = false;
  --message.references;
  return result;
}

void TagMatcher::TurnAway(InboundMessage& message, Outcome outcome) {
  if (!message.has_come_whole()) rendezvous_.Close(message, outcome, closed_);
  Discharge(message);
}

// The budget.

bool TagMatcher::Spend(int peer, EagerCredits::Account& account, size_t cost) {
  switch (credits_.Spend(account, cost)) {
    case EagerCredits::Verdict::kOverdrawn:
      peers_.Reject(peer, "more than it had credit for");
      return false;
    case EagerCredits::Verdict::kGrantIsDue:
      Grant(peer);
      break;
    case EagerCredits::Verdict::kFine:
      break;
  }
  return true;
}

[[gnu::noinline]] void TagMatcher::Grant(int peer) {
  control_.Reply(peer, credits_.Grant(peer));
}

void TagMatcher::On(int peer, const OutOfCredit& report) {
  // If the limits differ, a grant is on its way.
  if (report.limit != credits_.AccountOf(peer).limit) return;
  if (credits_.has_room()) return Grant(peer);
  credits_.Stall(peer);
  newest_asked_ = last_serial_;
  const uint64_t known = std::exchange(asked_up_to_[peer], last_serial_);
  for (const ReceiveRequest* receive : posted_.NewerThan(known)) {
    if (CouldComeFrom(*receive, peer)) control_.Reply(peer, AskOf(*receive));
  }
}

void TagMatcher::On(int peer, const NoMatch& answer) {
  ReceiveRequest* const receive = posted_.WithSerial(answer.ask);
  if (receive == nullptr || !receive->ends_with_group ||
      answer.ask > newest_asked_ || !CouldComeFrom(*receive, peer))
    return;
  unmatched_.insert({answer.ask, peer});
  EndIfHopeless(*receive);
}

[[gnu::noinline]] void TagMatcher::Charge(InboundMessage& message,
                                          size_t cost) {
  credits_.Keep(message.cost = cost);
  if (message.forwarded) forwarded_cost_by_origin_[message.key.peer] += cost;
}

[[gnu::noinline]] void TagMatcher::Discharge(InboundMessage& message) {
  const size_t cost = std::exchange(message.cost, 0);
  if (cost == 0) return;
  credits_.Release(cost);
  if (message.forwarded) forwarded_cost_by_origin_[message.key.peer] -= cost;
  while (const std::optional<int> peer = credits_.NextToResume()) Grant(*peer);
  control_.OnDischarged(message.key.peer);
}

size_t TagMatcher::ForwardedCostOf(int origin) const {
  const auto found = forwarded_cost_by_origin_.find(origin);
  return found == forwarded_cost_by_origin_.end() ? 0 : found->second;
}

// Endings.

void TagMatcher::OnLost(int peer) {
  credits_.Forget(peer);
  asked_up_to_.erase(peer);
  // A transfer that is queued stays, and fails its receive. Otherwise what was
  // sent after it would pass for the next in order.
  for (const MessageRef& message : rendezvous_.All(peer, peer)) {
    if (message->cost > 0 && !message->is_queued) {
      Discharge(*message);
    }
    rendezvous_.Fail(*message, peers_.StatusOf(peer));
  }
  // The hello of an unknown group will never come, so nothing could free these.
  for (InboundMessage* const message : unexpected_.All()) {
    if (message->key.peer == peer && MatchKey::IsUsers(message->key.context) &&
        groups_.Find(MatchKey::GroupOf(message->key.context)) == nullptr) {
      Discharge(*Dequeue(*message));
    }
  }
  for (ReceiveRequest* const receive : posted_.All()) {
    if (CouldComeFrom(*receive, peer)) EndIfHopeless(*receive);
  }
}

void TagMatcher::SignalPosted() {
  for (ReceiveRequest* const receive : posted_.All()) receive->Signal();
}

void TagMatcher::EndHopelessIn(uint64_t group) {
  for (ReceiveRequest* const receive : posted_.InGroup(group)) {
    EndIfHopeless(*receive);
  }
}

void TagMatcher::DiscardUnwanted(uint64_t group) {
  for (InboundMessage* const message : unexpected_.InGroup(group)) {
    if (IsUnwanted(message->key))
      TurnAway(*Dequeue(*message), Outcome::kGroupDropped);
  }
}

void TagMatcher::Close(const absl::Status& cause) {
  closed_ = cause;
  for (ReceiveRequest* const receive : posted_.All()) {
    if (!IsClosedTo(receive->key.context)) continue;
    Unpost(*receive);
    receive->End(cause);
  }
  for (InboundMessage* const message : unexpected_.All()) {
    if (IsClosedTo(message->key.context))
      TurnAway(*Dequeue(*message), Outcome::kRefused);
  }
  for (const auto& message : rendezvous_.All()) {
    if (!IsClosedTo(message->key.context)) continue;

    if (message->stage == InboundMessage::Stage::kAccepted) {
      rendezvous_.GiveUp(*message);
    } else {
      rendezvous_.Close(*message, Outcome::kRefused, cause);
      Discharge(*message);
    }
  }
}

void TagMatcher::FailTransfers() {
  for (InboundMessage* const message : unexpected_.All())
    Discharge(*Dequeue(*message));
  for (const auto& message : rendezvous_.All()) {
    rendezvous_.Fail(*message, closed_);
    Discharge(*message);
  }
}

}  // namespace pcomm::internal
