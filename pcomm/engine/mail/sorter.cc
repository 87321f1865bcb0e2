#include "pcomm/engine/mail/sorter.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "pcomm/base/status_macros.h"

namespace pcomm::internal {
namespace {

using Mode = Receipt::Mode;

constexpr size_t kMaxTypes = 1 << 16;
constexpr size_t kMaxMessageSize = size_t{1} << 56;

AskNote AskOf(const Receipt& receipt) {
  return {receipt.serial, receipt.address.context, receipt.address.tag};
}

bool CouldComeFrom(const Receipt& receipt, int peer) {
  const int source = receipt.address.source;
  return source == peer ||
         (source == Address::kAnySource &&
          (receipt.group == nullptr ||
           receipt.group->members().PlaceOf(peer).has_value()));
}

}  // namespace

Wait Receipt::Describe() {
  Wait wait = {.what = "for a message from" + Name(address)};
  if (address.source != Address::kAnySource) wait.peers = {address.source};
  if (posted) wait.hint = sorter->SuggestFor(address);
  return wait;
}

std::string Sorter::SuggestFor(const Address& pattern) const {
  for (const int source : {pattern.source, Address::kAnySource}) {
    if (const Incoming* const other =
            messages_.Find({pattern.context, source, Address::kAnyTag})) {
      return "one has come from" + Name(other->address);
    }
  }
  return "";
}

void Sorter::Post(Receipt& receipt) {
  receipt.groups = &groups_;
  receipt.sorter = this;
  receipt.serial = ++last_serial_;
  Seek(receipt);
}

void Sorter::Seek(Receipt& receipt) {
  if (Incoming* const oldest = messages_.Find(receipt.address)) {
    const std::shared_ptr<Incoming> message = oldest->shared_from_this();
    Dequeue(*message);
    if (!Give(receipt, message)) Sort(message);
  } else if (absl::Status hope = CheckHope(receipt); !hope.ok()) {
    receipt.End(std::move(hope));
  } else {
    receipts_.Insert(receipt);
    receipt.posted = true;
    if (!allowances_.stalled().empty()) TellStalled(receipt, AskOf(receipt));
  }
}

absl::Status Sorter::CheckHope(const Receipt& receipt) {
  PCOMM_RETURN_IF_ERROR(closed_);
  const int source = receipt.address.source;
  if (!receipt.ends_with_group) {
    return source == Address::kAnySource ? absl::OkStatus()
                                         : liveness_.StatusOf(source);
  }
  GroupRecord& group = *receipt.group;
  PCOMM_RETURN_IF_ERROR(group.revocation());
  if (source == Address::kAnySource)
    return groups_.ReportOfAny(group, group.failures_reported());
  groups_.Contact(group, source);
  return groups_.CheckSender(group, source);
}

void Sorter::Overtake(const Address& address, uint64_t serial) {
  while (Receipt* const older = rematchable_.Find(address)) {
    if (older->serial > serial) return;
    Settle(*older);
  }
}

void Sorter::Settle(Receipt& receipt) {
  if (std::exchange(receipt.may_rematch, false)) rematchable_.Erase(receipt);
}

bool Sorter::IsUnwanted(const Address& address) const {
  return groups_.IsDropped(Address::GroupOf(address.context)) &&
         std::ranges::none_of(PatternsOf(address), [&](const Address& pattern) {
           return HasStanding(pattern);
         });
}

void Sorter::DiscardUnwanted(uint64_t group) {
  for (const uint64_t context : Address::ContextsOf(group)) {
    for (Incoming* const queued :
         messages_.FindAll({context, Address::kAnySource, Address::kAnyTag})) {
      if (!IsUnwanted(queued->address)) continue;
      const std::shared_ptr<Incoming> message = queued->shared_from_this();
      Dequeue(*message);
      TurnAway(*message, Outcome::kGroupDropped);
    }
  }
}

void Sorter::RemoveStanding(const Address& pattern) {
  standing_.erase(standing_.find(pattern));
  const uint64_t group = Address::GroupOf(pattern.context);
  if (groups_.IsDropped(group)) DiscardUnwanted(group);
}

bool Sorter::HasReceivesIn(uint64_t group) const {
  const auto standing =
      standing_.lower_bound({group, Address::kAnySource, Address::kAnyTag});
  return (standing != standing_.end() &&
          Address::GroupOf(standing->context) == group) ||
         !receipts_.InGroup(group).empty() ||
         !rematchable_.InGroup(group).empty();
}

void Sorter::Unpost(Receipt& receipt) {
  receipts_.Erase(receipt);
  receipt.posted = false;
  if (!allowances_.stalled().empty()) {
    TellStalled(receipt, ForgetNote{receipt.serial});
  }
}

void Sorter::TellStalled(const Receipt& receipt, const ReceiversNote& note) {
  for (const int peer : allowances_.stalled()) {
    if (CouldComeFrom(receipt, peer)) peers_.Reply(peer, note);
  }
}

TypeShape Sorter::ShapeOf(uint32_t fingerprint) const {
  const auto found = types_.find(fingerprint);
  return found == types_.end() ? TypeShape{"unknown", 1} : found->second;
}

absl::Status Sorter::CheckFit(const Receipt& receipt, uint32_t type,
                              size_t size) const {
  const TypeShape& wanted = receipt.type->shape;
  if (type != receipt.type->fingerprint) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the sender's type is ", Describe(ShapeOf(type)),
        ", but the receiver's is ", Describe(wanted), "; it is still there"));
  }
  if (receipt.mode == Mode::kBuffer && size > receipt.bytes.size) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the message has ", size / wanted.size, " elements, but the buffer ",
        receipt.bytes.size / wanted.size, "; it is still there"));
  }
  return absl::OkStatus();
}

bool Sorter::Give(Receipt& receipt, const std::shared_ptr<Incoming>& message) {
  receipt.matched = message->address;
  receipt.size = message->size;
  const bool eager = message->transfer == 0;
  absl::Status status;
  if (receipt.mode != Mode::kProbe) {
    status = CheckFit(receipt, message->type, message->size);
  }
  if (status.ok() && eager && receipt.mode == Mode::kRemote) {
    status = absl::DataLossError("the peer sent a message for an exposure");
  }
  if (!status.ok()) {
    receipt.End(std::move(status));
    return false;
  }
  Overtake(message->address, receipt.serial);
  if (receipt.mode == Mode::kProbe ||
      (receipt.mode == Mode::kStanding && eager)) {
    receipt.held = message;
    receipt.End(absl::OkStatus());
    return true;
  }
  if (eager) {
    if (receipt.mode == Mode::kBuffer) {
      Cursor(receipt.bytes).Spread({message->letter->payload(), message->size});
    } else {
      receipt.letter = std::move(message->letter);
    }
    receipt.End(absl::OkStatus());
  } else if (message->stage == Incoming::Stage::kOver) {
    receipt.End(message->why_over);
  } else if (status = landing_.Begin(*message, receipt); !status.ok()) {
    receipt.End(std::move(status));
    return false;
  } else if (!receipt.ended() && receipt.serial != 0) {
    receipt.may_rematch = true;
    rematchable_.Insert(receipt);
  }
  Discharge(*message);
  return true;
}

void Sorter::Hand(Receipt& probe, Receipt& receipt) {
  if (Give(receipt, probe.held)) probe.held.reset();
}

void Sorter::Sort(const std::shared_ptr<Incoming>& message) {
  // One whose sender is gone keeps its place; see OnLost.
  const bool is_over = message->stage == Incoming::Stage::kOver;
  if (is_over && !liveness_.IsGone(message->address.source)) {
    return Discharge(*message);
  }
  // An answer is ahead of its turn, so only the receive that asked may have it.
  if (message->answers_ask) return TurnAway(*message, Outcome::kDeclined);
  while (Receipt* const receipt = receipts_.Find(message->address)) {
    Unpost(*receipt);
    if (Give(*receipt, message)) return;
  }
  if (!closed_.ok() || message->address.context == Address::kReplies) {
    return TurnAway(*message, Outcome::kRefused);
  }
  if (IsUnwanted(message->address))
    return TurnAway(*message, Outcome::kGroupDropped);
  if (!is_over) message->stage = Incoming::Stage::kQueued;
  messages_.Insert(*message);
  queued_[message->serial] = message;
}

void Sorter::TurnAway(Incoming& message, Outcome outcome) {
  if (message.transfer != 0) landing_.Close(message, outcome, closed_);
  Discharge(message);
}

void Sorter::Dequeue(Incoming& message) {
  if (message.stage == Incoming::Stage::kQueued) {
    message.stage = Incoming::Stage::kHeld;
  }
  messages_.Erase(message);
  queued_.erase(uint64_t{message.serial});
}

void Sorter::Cancel(Receipt& receipt) {
  receipt.cancelled = true;
  if (!receipt.posted) return;
  Unpost(receipt);
  receipt.End(absl::CancelledError("it was cancelled"));
}

void Sorter::Drop(Receipt& receipt) {
  if (receipt.posted) return Unpost(receipt);
  Settle(receipt);
  const std::shared_ptr<Incoming> message = std::move(receipt.held);
  if (message == nullptr) return;
  if (message->stage == Incoming::Stage::kMoving) {
    message->receipt = nullptr;
    if (receipt.part.storage == nullptr) landing_.GiveUp(*message);
  } else if (receipt.mode == Mode::kRemote) {
    landing_.Close(*message, Outcome::kGivenUp, absl::OkStatus());
  } else {
    Sort(message);
  }
}

void Sorter::Charge(Incoming& message, size_t cost) {
  allowances_.Keep(message.cost = cost);
}

void Sorter::Discharge(Incoming& message) {
  allowances_.Release(std::exchange(message.cost, 0));
  while (!allowances_.stalled().empty() && allowances_.has_room()) {
    const int peer = *allowances_.stalled().begin();
    Raise(peer, peers_.AccountOf(peer));
  }
}

bool Sorter::Spend(int peer, Allowances::Account& account, size_t cost) {
  account.spent += cost;
  if (account.spent > account.allowance) {
    links_.Reject(peer, "more than it was allowed to");
    return false;
  }
  if (allowances_.RunsLow(account) && allowances_.has_room()) {
    Raise(peer, account);
  }
  return true;
}

[[gnu::noinline]] void Sorter::Raise(int peer, Allowances::Account& account) {
  peers_.Reply(peer, AllowanceNote{allowances_.Raise(peer, account)});
}

void Sorter::OnMessage(int peer, Allowances::Account& account,
                       const ParcelHead& head,
                       std::span<const std::byte> data) {
  if (!Spend(peer, account, CostOf(data.size()))) return;
  counts_.staged += data.size();
  const Address address = {head.subject, peer, head.tag};
  // The usual case: straight from the ring into the caller's buffer.
  if (Receipt* const receipt = receipts_.Find(address);
      receipt != nullptr && receipt->mode == Mode::kBuffer &&
      head.type == receipt->type->fingerprint &&
      data.size() <= receipt->bytes.size) {
    Unpost(*receipt);
    if (!rematchable_.empty()) Overtake(address, receipt->serial);
    Cursor(receipt->bytes).Spread(data);
    receipt->matched = address;
    receipt->size = data.size();
    return receipt->End(absl::OkStatus());
  }
  File(address, head.type, data);
}

bool Sorter::TryToBypass(Bypass& receive, Allowances::Account& account,
                         const ParcelHead& head,
                         std::span<const std::byte> data) {
  const Address address = {head.subject, receive.address.source, head.tag};
  if (head.kind != ParcelHead::kMessage || !Matches(receive.address, address) ||
      head.type != receive.type.fingerprint ||
      data.size() > receive.buffer.size || receipts_.Find(address) != nullptr ||
      !rematchable_.empty() ||
      !Spend(address.source, account, CostOf(data.size()))) {
    return false;
  }
  counts_.staged += data.size();
  Cursor(receive.buffer).Spread(data);
  receive.address.tag = head.tag;
  receive.size = data.size();
  return true;
}

void Sorter::Discard(const Address& address) {
  if (Incoming* const oldest = messages_.Find(address)) {
    const std::shared_ptr<Incoming> message = oldest->shared_from_this();
    Dequeue(*message);
    TurnAway(*message, Outcome::kGivenUp);
  }
}

void Sorter::File(const Address& address, uint32_t type,
                  std::span<const std::byte> data) {
  const auto message = std::make_shared<Incoming>();
  message->address = address;
  message->serial = ++last_serial_;
  message->type = type;
  message->size = data.size();
  message->letter = std::make_unique<Letter>(data.size());
  std::copy_n(data.data(), data.size(), message->letter->payload());
  Charge(*message, CostOf(data.size()));
  Sort(message);
}

void Sorter::On(int peer, const TypeNote& note) {
  if (note.shape.size == 0) return links_.Reject(peer, "a type of no size");
  if (types_.size() < kMaxTypes) {
    types_.try_emplace(note.fingerprint, note.shape);
  }
}

void Sorter::On(int peer, const AnnounceNote& note, bool withdrawal_follows) {
  const auto message = std::make_shared<Incoming>();
  message->address = {note.context, peer, note.tag};
  message->serial = ++last_serial_;
  message->type = note.type;
  message->size = note.size;
  message->transfer = note.transfer;
  message->answers_ask = note.ask != 0;
  message->key = note.key;
  if (note.transfer == 0 || note.size > kMaxMessageSize ||
      !landing_.Add(message)) {
    return links_.Reject(peer, "an impossible transfer");
  }
  if (note.ask == 0) {
    if (!Spend(peer, peers_.AccountOf(peer), CostOf(0))) return;
    Charge(*message, CostOf(0));
    if (withdrawal_follows) return;
  } else if (Receipt* const asker = receipts_.WithSerial(note.ask);
             asker != nullptr && Matches(asker->address, message->address)) {
    Unpost(*asker);
    if (Give(*asker, message)) return;
  }
  Sort(message);
}

void Sorter::On(int peer, const WithdrawNote& note) {
  const std::shared_ptr<Incoming> message = landing_.Find(peer, note.transfer);
  if (message == nullptr) return;
  if (message->stage == Incoming::Stage::kQueued) Dequeue(*message);
  // A receive that has got nothing yet goes back to waiting, unless a newer one
  // has taken a message that would then have been its own.
  Receipt* const receipt = message->receipt;
  const bool is_untouched = receipt != nullptr &&
                            note.stage != WithdrawNote::kBegun &&
                            !message->given_up;
  const bool waits_again =
      is_untouched && (receipt->may_rematch || receipt->cancelled);
  if (is_untouched && !waits_again && note.stage == WithdrawNote::kMayResume) {
    return peers_.Reply(peer, ResumeNote{note.transfer});
  }
  if (waits_again) {
    Settle(*receipt);
    message->receipt = nullptr;
    receipt->held.reset();
  }
  landing_.Close(
      *message, message->given_up ? Outcome::kGivenUp : Outcome::kWithdrawn,
      message->stage == Incoming::Stage::kExposed
          ? absl::FailedPreconditionError("its owner has reclaimed the region")
          : absl::AbortedError("the sender gave the message up"));
  Discharge(*message);
  if (!waits_again) return;
  if (receipt->cancelled)
    return receipt->End(absl::CancelledError("it was cancelled"));
  Seek(*receipt);
}

void Sorter::On(int peer, const StalledNote& note) {
  Allowances::Account& account = peers_.AccountOf(peer);
  if (note.allowance != account.allowance) return;  // A raise is on its way.
  if (allowances_.has_room()) return Raise(peer, account);
  allowances_.stalled().insert(peer);
  for (const Receipt* receipt : receipts_.All()) {
    if (CouldComeFrom(*receipt, peer)) peers_.Reply(peer, AskOf(*receipt));
  }
}

void Sorter::OnLost(int peer) {
  allowances_.stalled().erase(peer);
  for (const std::shared_ptr<Incoming>& message : landing_.All(peer)) {
    // One that is queued stays, so that what was sent after it cannot pass for
    // the next in order.
    if (message->opening != nullptr && liveness_.MayBeAlive(peer)) {
      message->part.storage->SetAside(*message->opening);
    }
    landing_.Close(*message, Outcome::kRefused, liveness_.StatusOf(peer));
  }
  for (Receipt* receipt : receipts_.All()) {
    if (CouldComeFrom(*receipt, peer)) EndIfHopeless(*receipt);
  }
}

void Sorter::EndHopelessIn(uint64_t group) {
  for (Receipt* receipt : receipts_.InGroup(group)) EndIfHopeless(*receipt);
}

void Sorter::EndIfHopeless(Receipt& receipt) {
  if (absl::Status hope = CheckHope(receipt); !hope.ok()) {
    Unpost(receipt);
    receipt.End(std::move(hope));
  }
}

void Sorter::Close(const absl::Status& cause) {
  closed_ = cause;
  for (Receipt* receipt : receipts_.All()) {
    Unpost(*receipt);
    receipt->End(cause);
  }
  while (!queued_.empty()) {
    const std::shared_ptr<Incoming> message = queued_.begin()->second;
    Dequeue(*message);
    TurnAway(*message, Outcome::kRefused);
  }
  for (const std::shared_ptr<Incoming>& message : landing_.All(std::nullopt)) {
    if (message->stage == Incoming::Stage::kMoving) {
      landing_.GiveUp(*message);
    } else {
      TurnAway(*message, Outcome::kRefused);
    }
  }
}

void Sorter::FailTransfers() {
  // Their links go next, and a probe may yet give room back.
  allowances_.stalled().clear();
  for (const std::shared_ptr<Incoming>& message : landing_.All(std::nullopt)) {
    if (message->opening != nullptr)
      message->part.storage->SetAside(*message->opening);
    TurnAway(*message, Outcome::kRefused);
  }
}

}  // namespace pcomm::internal
