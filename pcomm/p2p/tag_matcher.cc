#include "pcomm/p2p/tag_matcher.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "pcomm/base/status_macros.h"

namespace pcomm::internal {
namespace {

using Mode = ReceiveRequest::Mode;

constexpr size_t kMaxTypes = 1 << 16;
constexpr size_t kMaxMessageSize = size_t{1} << 56;

Ask AskOf(const ReceiveRequest& receive) {
  return {receive.serial, receive.key.context, receive.key.tag};
}

bool CouldComeFrom(const ReceiveRequest& receive, int peer) {
  const int source = receive.key.source;
  return source == peer ||
         (source == MatchKey::kAnySource &&
          (receive.group == nullptr ||
           receive.group->members().GroupRankOf(peer).has_value()));
}

}  // namespace

WaitDescription ReceiveRequest::Describe() {
  WaitDescription wait = {.what = "for a message from" + Name(key)};
  if (key.source != MatchKey::kAnySource) wait.peers = {key.source};
  if (posted) wait.hint = matcher->SuggestFor(key);
  return wait;
}

std::string TagMatcher::SuggestFor(const MatchKey& pattern) const {
  for (const int source : {pattern.source, MatchKey::kAnySource}) {
    if (const InboundMessage* const other =
            messages_.Find({pattern.context, source, MatchKey::kAnyTag})) {
      return "one has come from" + Name(other->key);
    }
  }
  return "";
}

void TagMatcher::Post(ReceiveRequest& receive) {
  receive.groups = &groups_;
  receive.matcher = this;
  receive.serial = ++last_serial_;
  Seek(receive);
}

void TagMatcher::Seek(ReceiveRequest& receive) {
  if (InboundMessage* const oldest = messages_.Find(receive.key)) {
    const std::shared_ptr<InboundMessage> message = oldest->shared_from_this();
    Dequeue(*message);
    if (!Give(receive, message)) Sort(message);
  } else if (absl::Status hope = CheckHope(receive); !hope.ok()) {
    receive.End(std::move(hope));
  } else {
    posted_.Insert(receive);
    receive.posted = true;
    if (!credits_.stalled().empty()) TellStalled(receive, AskOf(receive));
  }
}

absl::Status TagMatcher::CheckHope(const ReceiveRequest& receive) {
  PCOMM_RETURN_IF_ERROR(closed_);
  const int source = receive.key.source;
  if (!receive.ends_with_group) {
    return source == MatchKey::kAnySource ? absl::OkStatus()
                                          : liveness_.StatusOf(source);
  }
  GroupRecord& group = *receive.group;
  PCOMM_RETURN_IF_ERROR(group.revocation());
  if (source == MatchKey::kAnySource)
    return groups_.ReportOfAny(group, group.failures_reported());
  groups_.Contact(group, source);
  return groups_.CheckSender(group, source);
}

void TagMatcher::Overtake(const MatchKey& key, uint64_t serial) {
  while (ReceiveRequest* const older = rematchable_.Find(key)) {
    if (older->serial > serial) return;
    Settle(*older);
  }
}

void TagMatcher::Settle(ReceiveRequest& receive) {
  if (std::exchange(receive.may_rematch, false)) rematchable_.Erase(receive);
}

bool TagMatcher::IsUnwanted(const MatchKey& key) const {
  return groups_.IsDropped(MatchKey::GroupOf(key.context)) &&
         std::ranges::none_of(PatternsOf(key), [&](const MatchKey& pattern) {
           return HasStanding(pattern);
         });
}

void TagMatcher::DiscardUnwanted(uint64_t group) {
  for (const uint64_t context : MatchKey::ContextsOf(group)) {
    for (InboundMessage* const queued : messages_.FindAll(
             {context, MatchKey::kAnySource, MatchKey::kAnyTag})) {
      if (!IsUnwanted(queued->key)) continue;
      const std::shared_ptr<InboundMessage> message =
          queued->shared_from_this();
      Dequeue(*message);
      TurnAway(*message, Outcome::kGroupDropped);
    }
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
         !rematchable_.InGroup(group).empty();
}

void TagMatcher::Unpost(ReceiveRequest& receive) {
  posted_.Erase(receive);
  receive.posted = false;
  if (!credits_.stalled().empty()) {
    TellStalled(receive, AskRevoked{receive.serial});
  }
}

void TagMatcher::TellStalled(const ReceiveRequest& receive,
                             const ReceiverControl& note) {
  for (const int peer : credits_.stalled()) {
    if (CouldComeFrom(receive, peer)) control_.Reply(peer, note);
  }
}

TypeShape TagMatcher::ShapeOf(uint32_t fingerprint) const {
  const auto found = types_.find(fingerprint);
  return found == types_.end() ? TypeShape{"unknown", 1} : found->second;
}

absl::Status TagMatcher::CheckFit(const ReceiveRequest& receive, uint32_t type,
                                  size_t size) const {
  const TypeShape& wanted = receive.type->shape;
  if (type != receive.type->fingerprint) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the sender's type is ", Describe(ShapeOf(type)),
        ", but the receiver's is ", Describe(wanted), "; it is still there"));
  }
  if (receive.mode == Mode::kBuffer && size > receive.bytes.size) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the message has ", size / wanted.size, " elements, but the buffer ",
        receive.bytes.size / wanted.size, "; it is still there"));
  }
  return absl::OkStatus();
}

bool TagMatcher::Give(ReceiveRequest& receive,
                      const std::shared_ptr<InboundMessage>& message) {
  receive.matched = message->key;
  receive.size = message->size;
  const bool eager = message->transfer == 0;
  absl::Status status;
  if (receive.mode != Mode::kProbe) {
    status = CheckFit(receive, message->type, message->size);
  }
  if (status.ok() && eager && receive.mode == Mode::kRemote) {
    status = absl::DataLossError("the peer sent a message for an exposure");
  }
  if (!status.ok()) {
    receive.End(std::move(status));
    return false;
  }
  Overtake(message->key, receive.serial);
  if (receive.mode == Mode::kProbe ||
      (receive.mode == Mode::kStanding && eager)) {
    receive.held = message;
    receive.End(absl::OkStatus());
    return true;
  }
  if (eager) {
    if (receive.mode == Mode::kBuffer) {
      Cursor(receive.bytes)
          .Spread({message->bounce_buffer->payload(), message->size});
    } else {
      receive.bounce_buffer = std::move(message->bounce_buffer);
    }
    receive.End(absl::OkStatus());
  } else if (message->stage == InboundMessage::Stage::kOver) {
    receive.End(message->why_over);
  } else if (status = rendezvous_.Begin(*message, receive); !status.ok()) {
    receive.End(std::move(status));
    return false;
  } else if (!receive.ended() && receive.serial != 0) {
    receive.may_rematch = true;
    rematchable_.Insert(receive);
  }
  Discharge(*message);
  return true;
}

void TagMatcher::Hand(ReceiveRequest& probe, ReceiveRequest& receive) {
  if (Give(receive, probe.held)) probe.held.reset();
}

void TagMatcher::Sort(const std::shared_ptr<InboundMessage>& message) {
  // One whose sender is gone keeps its place; see OnLost.
  const bool is_over = message->stage == InboundMessage::Stage::kOver;
  if (is_over && !liveness_.IsGone(message->key.source)) {
    return Discharge(*message);
  }
  // An answer is ahead of its turn, so only the receive that asked may have it.
  if (message->answers_ask) return TurnAway(*message, Outcome::kDeclined);
  while (ReceiveRequest* const receive = posted_.Find(message->key)) {
    Unpost(*receive);
    if (Give(*receive, message)) return;
  }
  if (!closed_.ok() || message->key.context == MatchKey::kReplies) {
    return TurnAway(*message, Outcome::kRefused);
  }
  if (IsUnwanted(message->key))
    return TurnAway(*message, Outcome::kGroupDropped);
  if (!is_over) message->stage = InboundMessage::Stage::kQueued;
  messages_.Insert(*message);
  queued_[message->serial] = message;
}

void TagMatcher::TurnAway(InboundMessage& message, Outcome outcome) {
  if (message.transfer != 0) rendezvous_.Close(message, outcome, closed_);
  Discharge(message);
}

void TagMatcher::Dequeue(InboundMessage& message) {
  if (message.stage == InboundMessage::Stage::kQueued) {
    message.stage = InboundMessage::Stage::kHeld;
  }
  messages_.Erase(message);
  queued_.erase(uint64_t{message.serial});
}

void TagMatcher::Cancel(ReceiveRequest& receive) {
  receive.cancelled = true;
  if (!receive.posted) return;
  Unpost(receive);
  receive.End(absl::CancelledError("it was cancelled"));
}

void TagMatcher::Drop(ReceiveRequest& receive) {
  if (receive.posted) return Unpost(receive);
  Settle(receive);
  const std::shared_ptr<InboundMessage> message = std::move(receive.held);
  if (message == nullptr) return;
  if (message->stage == InboundMessage::Stage::kMoving) {
    message->receive = nullptr;
    if (receive.part.storage == nullptr) rendezvous_.GiveUp(*message);
  } else if (receive.mode == Mode::kRemote) {
    rendezvous_.Close(*message, Outcome::kGivenUp, absl::OkStatus());
  } else {
    Sort(message);
  }
}

void TagMatcher::Charge(InboundMessage& message, size_t cost) {
  credits_.Keep(message.cost = cost);
}

void TagMatcher::Discharge(InboundMessage& message) {
  credits_.Release(std::exchange(message.cost, 0));
  while (!credits_.stalled().empty() && credits_.has_room()) {
    const int peer = *credits_.stalled().begin();
    Raise(peer, control_.AccountOf(peer));
  }
}

bool TagMatcher::Spend(int peer, EagerCredits::Account& account, size_t cost) {
  account.spent += cost;
  if (account.spent > account.allowance) {
    peers_.Reject(peer, "more than it was allowed to");
    return false;
  }
  if (credits_.RunsLow(account) && credits_.has_room()) {
    Raise(peer, account);
  }
  return true;
}

[[gnu::noinline]] void TagMatcher::Raise(int peer,
                                         EagerCredits::Account& account) {
  control_.Reply(peer, CreditGrant{credits_.Raise(peer, account)});
}

void TagMatcher::OnMessage(int peer, EagerCredits::Account& account,
                           const FragmentHeader& head,
                           std::span<const std::byte> data) {
  if (!Spend(peer, account, CostOf(data.size()))) return;
  counts_.staged += data.size();
  const MatchKey key = {head.subject, peer, head.tag};
  // The usual case: straight from the ring into the caller's buffer.
  if (ReceiveRequest* const receive = posted_.Find(key);
      receive != nullptr && receive->mode == Mode::kBuffer &&
      head.type == receive->type->fingerprint &&
      data.size() <= receive->bytes.size) {
    Unpost(*receive);
    if (!rematchable_.empty()) Overtake(key, receive->serial);
    Cursor(receive->bytes).Spread(data);
    receive->matched = key;
    receive->size = data.size();
    return receive->End(absl::OkStatus());
  }
  File(key, head.type, data);
}

bool TagMatcher::TryToBypass(Bypass& receive, EagerCredits::Account& account,
                             const FragmentHeader& head,
                             std::span<const std::byte> data) {
  const MatchKey key = {head.subject, receive.key.source, head.tag};
  if (head.kind != FragmentHeader::kMessage || !Matches(receive.key, key) ||
      head.type != receive.type.fingerprint ||
      data.size() > receive.buffer.size || posted_.Find(key) != nullptr ||
      !rematchable_.empty() ||
      !Spend(key.source, account, CostOf(data.size()))) {
    return false;
  }
  counts_.staged += data.size();
  Cursor(receive.buffer).Spread(data);
  receive.key.tag = head.tag;
  receive.size = data.size();
  return true;
}

void TagMatcher::Discard(const MatchKey& key) {
  if (InboundMessage* const oldest = messages_.Find(key)) {
    const std::shared_ptr<InboundMessage> message = oldest->shared_from_this();
    Dequeue(*message);
    TurnAway(*message, Outcome::kGivenUp);
  }
}

void TagMatcher::File(const MatchKey& key, uint32_t type,
                      std::span<const std::byte> data) {
  const auto message = std::make_shared<InboundMessage>();
  message->key = key;
  message->serial = ++last_serial_;
  message->type = type;
  message->size = data.size();
  message->bounce_buffer = std::make_unique<BounceBuffer>(data.size());
  std::copy_n(data.data(), data.size(), message->bounce_buffer->payload());
  Charge(*message, CostOf(data.size()));
  Sort(message);
}

void TagMatcher::On(int peer, const TypeAnnouncement& note) {
  if (note.shape.size == 0) return peers_.Reject(peer, "a type of no size");
  if (types_.size() < kMaxTypes) {
    types_.try_emplace(note.fingerprint, note.shape);
  }
}

void TagMatcher::On(int peer, const ReadyToSend& note,
                    bool withdrawal_follows) {
  const auto message = std::make_shared<InboundMessage>();
  message->key = {note.context, peer, note.tag};
  message->serial = ++last_serial_;
  message->type = note.type;
  message->size = note.size;
  message->transfer = note.transfer;
  message->answers_ask = note.ask != 0;
  message->memory_key = note.key;
  if (note.transfer == 0 || note.size > kMaxMessageSize ||
      !rendezvous_.Add(message)) {
    return peers_.Reject(peer, "an impossible transfer");
  }
  if (note.ask == 0) {
    if (!Spend(peer, control_.AccountOf(peer), CostOf(0))) return;
    Charge(*message, CostOf(0));
    if (withdrawal_follows) return;
  } else if (ReceiveRequest* const asker = posted_.WithSerial(note.ask);
             asker != nullptr && Matches(asker->key, message->key)) {
    Unpost(*asker);
    if (Give(*asker, message)) return;
  }
  Sort(message);
}

void TagMatcher::On(int peer, const Withdrawal& note) {
  const std::shared_ptr<InboundMessage> message =
      rendezvous_.Find(peer, note.transfer);
  if (message == nullptr) return;
  if (message->stage == InboundMessage::Stage::kQueued) Dequeue(*message);
  // A receive that has got nothing yet goes back to waiting, unless a newer one
  // has taken a message that would then have been its own.
  ReceiveRequest* const receive = message->receive;
  const bool is_untouched = receive != nullptr &&
                            note.stage != Withdrawal::kBegun &&
                            !message->given_up;
  const bool waits_again =
      is_untouched && (receive->may_rematch || receive->cancelled);
  if (is_untouched && !waits_again && note.stage == Withdrawal::kMayResume) {
    return control_.Reply(peer, Resume{note.transfer});
  }
  if (waits_again) {
    Settle(*receive);
    message->receive = nullptr;
    receive->held.reset();
  }
  rendezvous_.Close(
      *message, message->given_up ? Outcome::kGivenUp : Outcome::kWithdrawn,
      message->stage == InboundMessage::Stage::kExposed
          ? absl::FailedPreconditionError("its owner has reclaimed the region")
          : absl::AbortedError("the sender gave the message up"));
  Discharge(*message);
  if (!waits_again) return;
  if (receive->cancelled)
    return receive->End(absl::CancelledError("it was cancelled"));
  Seek(*receive);
}

void TagMatcher::On(int peer, const OutOfCredit& note) {
  EagerCredits::Account& account = control_.AccountOf(peer);
  if (note.allowance != account.allowance) return;  // A raise is on its way.
  if (credits_.has_room()) return Raise(peer, account);
  credits_.stalled().insert(peer);
  for (const ReceiveRequest* receive : posted_.All()) {
    if (CouldComeFrom(*receive, peer)) control_.Reply(peer, AskOf(*receive));
  }
}

void TagMatcher::OnLost(int peer) {
  credits_.stalled().erase(peer);
  for (const std::shared_ptr<InboundMessage>& message : rendezvous_.All(peer)) {
    // One that is queued stays, so that what was sent after it cannot pass for
    // the next in order.
    if (message->opening != nullptr && liveness_.MayBeAlive(peer)) {
      message->part.storage->SetAside(*message->opening);
    }
    rendezvous_.Close(*message, Outcome::kRefused, liveness_.StatusOf(peer));
  }
  for (ReceiveRequest* receive : posted_.All()) {
    if (CouldComeFrom(*receive, peer)) EndIfHopeless(*receive);
  }
}

void TagMatcher::EndHopelessIn(uint64_t group) {
  for (ReceiveRequest* receive : posted_.InGroup(group))
    EndIfHopeless(*receive);
}

void TagMatcher::EndIfHopeless(ReceiveRequest& receive) {
  if (absl::Status hope = CheckHope(receive); !hope.ok()) {
    Unpost(receive);
    receive.End(std::move(hope));
  }
}

void TagMatcher::Close(const absl::Status& cause) {
  closed_ = cause;
  for (ReceiveRequest* receive : posted_.All()) {
    Unpost(*receive);
    receive->End(cause);
  }
  while (!queued_.empty()) {
    const std::shared_ptr<InboundMessage> message = queued_.begin()->second;
    Dequeue(*message);
    TurnAway(*message, Outcome::kRefused);
  }
  for (const std::shared_ptr<InboundMessage>& message :
       rendezvous_.All(std::nullopt)) {
    if (message->stage == InboundMessage::Stage::kMoving) {
      rendezvous_.GiveUp(*message);
    } else {
      TurnAway(*message, Outcome::kRefused);
    }
  }
}

void TagMatcher::FailTransfers() {
  // Their links go next, and a probe may yet give room back.
  credits_.stalled().clear();
  for (const std::shared_ptr<InboundMessage>& message :
       rendezvous_.All(std::nullopt)) {
    if (message->opening != nullptr)
      message->part.storage->SetAside(*message->opening);
    TurnAway(*message, Outcome::kRefused);
  }
}

}  // namespace pcomm::internal
