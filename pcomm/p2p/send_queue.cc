#include "pcomm/p2p/send_queue.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/wire.h"
#include "pcomm/p2p/direct.h"

namespace pcomm::internal {
namespace {

using Kind = OutboundMessage::Kind;

size_t EagerSizeOf(const OutboundMessage& outbound) {
  return outbound.is_eager() ? outbound.bytes.size : 0;
}

absl::Status StatusOf(Outcome outcome, Kind kind) {
  switch (outcome) {
    case Outcome::kReceived:
      return absl::OkStatus();
    case Outcome::kWithdrawn:
    case Outcome::kDeclined:
      return absl::CancelledError("it was cancelled");
    case Outcome::kGivenUp:
      return absl::AbortedError(kind == Kind::kExposure
                                    ? "the Remote was dropped without Release"
                                    : "the receiver gave up in mid-transfer");
    case Outcome::kGroupDropped:
      return absl::AbortedError("the peer has dropped the group");
    default:
      return absl::UnavailableError("the peer left the job without taking it");
  }
}

}  // namespace

void SendQueue::Introduce(const ElementType& type) {
  if (std::exchange(last_type_, &type) != &type &&
      introduced_.insert(type.fingerprint).second) {
    Post(TypeAnnouncement{type.fingerprint, type.shape});
  }
}

[[gnu::flatten]] void SendQueue::SendNow(uint64_t context, int64_t tag,
                                         const ElementType& type,
                                         const Bytes& bytes) {
  spent_ += CostOf(bytes.size);
  counts_.staged += bytes.size;
  CountMessage(account_.sent(), bytes.size);
  Cursor cursor(bytes);
  writer_.Write({.type = type.fingerprint, .subject = context, .tag = tag},
                cursor, bytes.size);
}

uint64_t SendQueue::Start(OutboundMessage outbound) {
  const uint64_t id = outbound.id = ++last_id_;
  outbound.cursor = Cursor(outbound.bytes);
  if (outbound.kind == Kind::kPut || outbound.kind == Kind::kRelease) {
    outbound.stage = OutboundMessage::Stage::kStreaming;
    streams_.push_back(id);
  } else {
    Introduce(*outbound.type);
    backlog_.Add(id, outbound.context, outbound.tag);
  }
  outbound_.emplace(id, std::move(outbound));
  Pump();
  return id;
}

void SendQueue::Queue(const ControlMessage& note, uint64_t withdrawn_transfer) {
  notes_.push_back({ToWire(note), withdrawn_transfer});
}

void SendQueue::PostBehindMessages(const GroupDroppedFrame& notice) {
  if (backlog_.AnyIn(notice.group)) {
    notices_[notice.group] = notice;
  } else {
    Post(notice);
  }
}

void SendQueue::LeaveBacklog(const OutboundMessage& outbound) {
  backlog_.Remove(outbound.id);
  if (notices_.empty()) return;
  const auto notice = notices_.find(MatchKey::GroupOf(outbound.context));
  if (notice == notices_.end() || backlog_.AnyIn(notice->first)) return;
  Queue(notice->second);
  notices_.erase(notice);
}

void SendQueue::FailUnsent(uint64_t group, const absl::Status& cause) {
  std::vector<uint64_t> ids = backlog_.AllIn(group);
  for (const uint64_t id : ids) {
    if (id != answer_) End(outbound_.at(id), cause);
  }
  Pump();
}

void SendQueue::Post(const ControlMessage& note) {
  Queue(note);
  Pump();
}

void SendQueue::Pump() {
  constexpr int kMostSteps = 64;
  for (int step = 0; step < kMostSteps && Serve(); ++step) {
  }
  service_.Signal();
}

SendQueue::Step SendQueue::NextStep() {
  if (!notes_.empty()) {
    return writer_.HasRoom(notes_.front().bytes.size()) ? Step::kControl
                                                        : Step::kNone;
  }
  if (!backlog_.empty() && answer_ == 0) {
    const size_t size = EagerSizeOf(outbound_.at(backlog_.oldest()));
    if (spent_ + CostOf(size) <= allowance_) {
      return writer_.HasRoom(size) ? Step::kAdmit : Step::kNone;
    }
    if (!said_stalled_) return Step::kStall;
    if (backlog_.MayHaveAnswer()) return Step::kAnswer;
  }
  for (; !streams_.empty(); streams_.pop_front()) {
    const OutboundMessage* const stream = Find(streams_.front());
    if (stream == nullptr || stream->withdrawn) continue;
    return writer_.HasRoom(stream->cursor.left()) ? Step::kStream : Step::kNone;
  }
  return Step::kNone;
}

bool SendQueue::Serve() {
  switch (NextStep()) {
    case Step::kNone:
      return false;
    case Step::kControl: {
      const auto note = std::as_writable_bytes(std::span(notes_.front().bytes));
      Cursor cursor({note.data(), note.size()});
      writer_.Write({.subject = notes_.front().withdrawn_transfer,
                     .kind = FragmentHeader::kControl},
                    cursor, note.size());
      notes_.pop_front();
      break;
    }
    case Step::kAdmit:
      Admit(outbound_.at(backlog_.oldest()));
      break;
    case Step::kStall:
      said_stalled_ = true;
      Queue(OutOfCredit{allowance_});
      break;
    case Step::kAnswer:
      if (const std::optional<Backlog::Answer> answer = backlog_.TakeAnswer()) {
        answer_ = answer->message;
        Announce(outbound_.at(answer_), answer->ask);
      }
      break;
    case Step::kStream:
      Stream(outbound_.at(streams_.front()));
      break;
  }
  return true;
}

void SendQueue::Admit(OutboundMessage& outbound) {
  if (outbound.is_eager()) {
    SendNow(outbound.context, outbound.tag, *outbound.type, outbound.bytes);
    return End(outbound, absl::OkStatus());
  }
  spent_ += CostOf(0);
  Announce(outbound, /*ask=*/0);
  LeaveBacklog(outbound);
}

void SendQueue::Announce(OutboundMessage& outbound, uint64_t ask) {
  ReadyToSend note = {.transfer = outbound.id,
                      .context = outbound.context,
                      .tag = outbound.tag,
                      .type = outbound.type->fingerprint,
                      .size = outbound.bytes.size,
                      .ask = ask};
  Carrier& carrier = peers_.CarrierTo(peer_);
  if (carrier.shares_memory() || outbound.kind == Kind::kExposure) {
    OpenTo(carrier, peer_, outbound.part, outbound.opening, note.key);
  }
  outbound.stage = OutboundMessage::Stage::kAnnounced;
  Queue(std::move(note));
}

void SendQueue::On(const ClearToSend& note) {
  OutboundMessage* const outbound = Find(note.transfer);
  if (outbound == nullptr ||
      outbound->stage != OutboundMessage::Stage::kAnnounced) {
    return peers_.Reject(peer_, "an acceptance of nothing");
  }
  LeaveBacklog(*outbound);
  if (answer_ == note.transfer) answer_ = 0;
  if (outbound->kind != Kind::kExposure) {
    outbound->stage = OutboundMessage::Stage::kStreaming;
    outbound->key = note.key;
    if (!outbound->withdrawn) Proceed(*outbound);
  }
  Pump();
}

void SendQueue::On(const Resume& note) {
  OutboundMessage* const outbound = Find(note.transfer);
  if (outbound == nullptr || !outbound->withdrawn || outbound->has_begun ||
      outbound->stage != OutboundMessage::Stage::kStreaming ||
      outbound->part.storage == nullptr) {
    return peers_.Reject(peer_, "a request to resume what cannot go on");
  }
  outbound->withdrawn = false;
  streams_.remove(note.transfer);
  Proceed(*outbound);
  Pump();
}

void SendQueue::Proceed(OutboundMessage& outbound) {
  if (!MoveDirectly(outbound, outbound.key)) streams_.push_back(outbound.id);
}

bool SendQueue::MoveDirectly(OutboundMessage& outbound,
                             const std::string& key) {
  Carrier& carrier = peers_.CarrierTo(peer_);
  if (key.empty() ||
      (!carrier.shares_memory() && outbound.part.storage == nullptr)) {
    return false;
  }
  const absl::StatusOr<std::unique_ptr<RemoteMemory>> window =
      carrier.Attach(peer_, key, outbound.bytes.size);
  if (!window.ok() || !WriteThrough(**window, carrier, outbound.bytes,
                                    outbound.part, /*offset=*/0, counts_)) {
    return false;
  }
  outbound.stage = OutboundMessage::Stage::kSent;
  Queue(Finished{outbound.id});
  return true;
}

void SendQueue::Stream(OutboundMessage& outbound) {
  Cursor& cursor = outbound.cursor;
  if (const size_t size = std::min(cursor.left(), writer_.largest_fragment())) {
    FragmentHeader head = {.subject = outbound.id,
                           .kind = FragmentHeader::kChunk};
    if (outbound.kind == Kind::kPut) {
      head = {.subject = outbound.exposure,
              .tag = static_cast<int64_t>(outbound.offset),
              .kind = FragmentHeader::kPut};
      outbound.offset += size;
    }
    counts_.staged += size;
    outbound.has_begun = true;
    writer_.Write(head, cursor, size);
    if (cursor.left() > 0) return;
  }
  streams_.pop_front();
  if (outbound.kind == Kind::kRelease) {
    Queue(Closed{outbound.exposure, *outbound.outcome});
  }
  if (outbound.kind == Kind::kRelease || outbound.kind == Kind::kPut) {
    return End(outbound, absl::OkStatus());
  }
  outbound.stage = OutboundMessage::Stage::kSent;
  Queue(Finished{outbound.id});
}

void SendQueue::Cancel(uint64_t id, bool may_resume) {
  OutboundMessage* const outbound = Find(id);
  if (outbound == nullptr) return;
  if (outbound->stage == OutboundMessage::Stage::kWaiting ||
      outbound->kind == Kind::kPut) {
    outbound->withdrawn = true;
    End(*outbound, StatusOf(Outcome::kWithdrawn, outbound->kind));
  } else {
    Withdraw(*outbound, may_resume);
  }
  Pump();
}

void SendQueue::Withdraw(OutboundMessage& outbound, bool may_resume) {
  if (outbound.stage != OutboundMessage::Stage::kSent &&
      !std::exchange(outbound.withdrawn, true)) {
    Withdrawal note = {
        outbound.id, may_resume ? Withdrawal::kMayResume : Withdrawal::kUnsent};
    if (outbound.has_begun) note.stage = Withdrawal::kBegun;
    Queue(note, outbound.id);
  }
}

SendQueue::Fate SendQueue::Detach(uint64_t id) {
  OutboundMessage& outbound = outbound_.at(id);
  outbound.waiter = nullptr;
  if (outbound.stage == OutboundMessage::Stage::kSent ||
      (outbound.part.storage != nullptr && outbound.kind != Kind::kExposure)) {
    return Fate::kGoesOn;
  }
  const bool had_begun = outbound.cursor.left() < outbound.bytes.size;
  Cancel(id, /*may_resume=*/false);
  return had_begun ? Fate::kCutShort : Fate::kUnsent;
}

void SendQueue::On(const Halt& note) {
  if (OutboundMessage* const outbound = Find(note.transfer))
    Withdraw(*outbound, /*may_resume=*/false);
  Pump();
}

void SendQueue::On(const Closed& note) {
  OutboundMessage* const outbound = Find(note.transfer);
  if (outbound == nullptr ||
      outbound->stage == OutboundMessage::Stage::kWaiting ||
      (note.outcome == Outcome::kDeclined && answer_ != note.transfer)) {
    return peers_.Reject(peer_, "the end of a transfer that has not begun");
  }
  if (answer_ == note.transfer) answer_ = 0;
  if (note.outcome == Outcome::kDeclined && !outbound->withdrawn) {
    outbound->stage = OutboundMessage::Stage::kWaiting;
    outbound->opening.reset();
  } else {
    LeaveBacklog(*outbound);
    outbound->outcome = note.outcome;
    Conclude(*outbound);
  }
  Pump();
}

void SendQueue::Conclude(OutboundMessage& outbound) {
  if (outbound.outcome && outbound.open_gets == 0) {
    End(outbound, StatusOf(*outbound.outcome, outbound.kind));
  }
}

void SendQueue::On(const CreditGrant& note) {
  allowance_ = note.allowance;
  said_stalled_ = false;
  backlog_.ForgetAsks();
  Pump();
}

void SendQueue::On(const Ask& note) {
  backlog_.AddAsk(note);
  Pump();
}

void SendQueue::On(const AskRevoked& note) { backlog_.ForgetAsk(note.ask); }

OutboundMessage* SendQueue::FindExposure(uint64_t id, uint64_t offset,
                                         uint64_t size) {
  OutboundMessage* const found = Find(id);
  if (found != nullptr && found->kind == Kind::kExposure &&
      found->stage == OutboundMessage::Stage::kAnnounced && !found->outcome &&
      offset <= found->part.size && size <= found->part.size - offset) {
    return found;
  }
  peers_.Reject(peer_, "an access outside the regions that are exposed to it");
  return nullptr;
}

void SendQueue::On(const GetRequest& note) {
  OutboundMessage* const exposure =
      FindExposure(note.exposure, note.offset, note.size);
  if (exposure == nullptr) return;
  ++exposure->open_gets;
  const Part part = {exposure->part.storage,
                     exposure->part.offset + note.offset, note.size};
  Start({.context = MatchKey::kReplies,
         .tag = note.reply_tag,
         .type = exposure->type,
         .bytes = part.bytes(),
         .part = part,
         .exposure = note.exposure});
}

void SendQueue::OnPut(uint64_t exposure, uint64_t offset,
                      std::span<const std::byte> data) {
  if (OutboundMessage* const target =
          FindExposure(exposure, offset, data.size())) {
    std::copy_n(data.data(), data.size(), target->bytes.data + offset);
    counts_.staged += data.size();
  }
}

void SendQueue::End(OutboundMessage& outbound, const absl::Status& status) {
  const uint64_t id = outbound.id;
  const bool is_message = outbound.kind <= Kind::kSynchronous;
  OutboundMessage* const read = is_message ? Find(outbound.exposure) : nullptr;
  if (is_message && outbound.outcome == Outcome::kReceived) {
    CountMessage(account_.sent(), outbound.bytes.size);
  }
  if (outbound.waiter != nullptr) {
    const bool explained =
        absl::IsCancelled(status) && !outbound.why_withdrawn.ok();
    outbound.waiter->End(explained ? outbound.why_withdrawn : status);
  } else if (is_message && MatchKey::IsUsers(outbound.context) &&
             !outbound.withdrawn) {
    loss_.Update(InContext(absl::StrCat("a message to rank ", peer_), status));
  }
  LeaveBacklog(outbound);
  outbound_.erase(id);
  if (read != nullptr) {
    --read->open_gets;
    Conclude(*read);
  }
}

void SendQueue::CancelUnmatched(uint64_t context, const absl::Status& cause) {
  std::vector<uint64_t> ids;
  for (auto& [id, outbound] : outbound_) {
    if (outbound.context == context && outbound.kind <= Kind::kSynchronous &&
        outbound.stage <= OutboundMessage::Stage::kAnnounced) {
      outbound.why_withdrawn = cause;
      ids.push_back(id);
    }
  }
  for (const uint64_t id : ids) Cancel(id, /*may_resume=*/false);
}

void SendQueue::CancelWhatCannotLinger() {
  std::vector<uint64_t> ids;
  for (const auto& [id, outbound] : outbound_) {
    if (outbound.kind == Kind::kExposure ||
        (outbound.part.storage == nullptr && outbound.kind != Kind::kRelease)) {
      ids.push_back(id);
    }
  }
  for (const uint64_t id : ids) Cancel(id, /*may_resume=*/false);
}

bool SendQueue::owes_delivery() const {
  return !notes_.empty() || writer_.AwaitsGrant() ||
         std::ranges::any_of(outbound_, [](const auto& entry) {
           return !entry.second.withdrawn &&
                  entry.second.kind != Kind::kExposure;
         });
}

void SendQueue::FailAll(const absl::Status& cause, bool peer_is_dead) {
  if (writer_.LostMessages()) {
    loss_.Update(InContext(absl::StrCat("a message to rank ", peer_), cause));
  }
  while (!outbound_.empty()) {
    OutboundMessage& outbound = outbound_.begin()->second;
    if (!peer_is_dead && outbound.opening != nullptr) {
      outbound.part.storage->SetAside(*outbound.opening);
    }
    End(outbound, cause);
  }
}

OutboundMessage* SendQueue::Find(uint64_t id) {
  const auto found = outbound_.find(id);
  return found == outbound_.end() ? nullptr : &found->second;
}

}  // namespace pcomm::internal
