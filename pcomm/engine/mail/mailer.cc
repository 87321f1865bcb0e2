#include "pcomm/engine/mail/mailer.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/wire.h"
#include "pcomm/engine/mail/direct.h"

namespace pcomm::internal {
namespace {

using Kind = Outgoing::Kind;

size_t EagerSizeOf(const Outgoing& outgoing) {
  return outgoing.is_eager() ? outgoing.bytes.size : 0;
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

void Mailer::Introduce(const ElementType& type) {
  if (std::exchange(last_type_, &type) != &type &&
      introduced_.insert(type.fingerprint).second) {
    Post(TypeNote{type.fingerprint, type.shape});
  }
}

[[gnu::flatten]] void Mailer::SendNow(uint64_t context, int64_t tag,
                                      const ElementType& type,
                                      const Bytes& bytes) {
  spent_ += CostOf(bytes.size);
  counts_.staged += bytes.size;
  CountMessage(account_.sent(), bytes.size);
  Cursor cursor(bytes);
  writer_.Write({.type = type.fingerprint, .subject = context, .tag = tag},
                cursor, bytes.size);
}

uint64_t Mailer::Start(Outgoing outgoing) {
  const uint64_t id = outgoing.id = ++last_id_;
  outgoing.cursor = Cursor(outgoing.bytes);
  if (outgoing.kind == Kind::kPut || outgoing.kind == Kind::kRelease) {
    outgoing.stage = Outgoing::Stage::kStreaming;
    streams_.push_back(id);
  } else {
    Introduce(*outgoing.type);
    backlog_.Add(id, outgoing.context, outgoing.tag);
  }
  outgoing_.emplace(id, std::move(outgoing));
  Pump();
  return id;
}

void Mailer::Queue(const Note& note, uint64_t withdrawn_transfer) {
  notes_.push_back({ToWire(note), withdrawn_transfer});
}

void Mailer::PostBehindMessages(const GroupDroppedFrame& notice) {
  if (backlog_.AnyIn(notice.group)) {
    notices_[notice.group] = notice;
  } else {
    Post(notice);
  }
}

void Mailer::LeaveBacklog(const Outgoing& outgoing) {
  backlog_.Remove(outgoing.id);
  if (notices_.empty()) return;
  const auto notice = notices_.find(Address::GroupOf(outgoing.context));
  if (notice == notices_.end() || backlog_.AnyIn(notice->first)) return;
  Queue(notice->second);
  notices_.erase(notice);
}

void Mailer::FailUnsent(uint64_t group, const absl::Status& cause) {
  std::vector<uint64_t> ids = backlog_.AllIn(group);
  for (const uint64_t id : ids) {
    if (id != answer_) End(outgoing_.at(id), cause);
  }
  Pump();
}

void Mailer::Post(const Note& note) {
  Queue(note);
  Pump();
}

void Mailer::Pump() {
  constexpr int kMostSteps = 64;
  for (int step = 0; step < kMostSteps && Serve(); ++step) {
  }
  service_.Signal();
}

Mailer::Step Mailer::NextStep() {
  if (!notes_.empty()) {
    return writer_.HasRoom(notes_.front().bytes.size()) ? Step::kNote
                                                        : Step::kNone;
  }
  if (!backlog_.empty() && answer_ == 0) {
    const size_t size = EagerSizeOf(outgoing_.at(backlog_.oldest()));
    if (spent_ + CostOf(size) <= allowance_) {
      return writer_.HasRoom(size) ? Step::kAdmit : Step::kNone;
    }
    if (!said_stalled_) return Step::kStall;
    if (backlog_.MayHaveAnswer()) return Step::kAnswer;
  }
  for (; !streams_.empty(); streams_.pop_front()) {
    const Outgoing* const stream = Find(streams_.front());
    if (stream == nullptr || stream->withdrawn) continue;
    return writer_.HasRoom(stream->cursor.left()) ? Step::kStream : Step::kNone;
  }
  return Step::kNone;
}

bool Mailer::Serve() {
  switch (NextStep()) {
    case Step::kNone:
      return false;
    case Step::kNote: {
      const auto note = std::as_writable_bytes(std::span(notes_.front().bytes));
      Cursor cursor({note.data(), note.size()});
      writer_.Write({.subject = notes_.front().withdrawn_transfer,
                     .kind = ParcelHead::kNote},
                    cursor, note.size());
      notes_.pop_front();
      break;
    }
    case Step::kAdmit:
      Admit(outgoing_.at(backlog_.oldest()));
      break;
    case Step::kStall:
      said_stalled_ = true;
      Queue(StalledNote{allowance_});
      break;
    case Step::kAnswer:
      if (const std::optional<Backlog::Answer> answer = backlog_.TakeAnswer()) {
        answer_ = answer->message;
        Announce(outgoing_.at(answer_), answer->ask);
      }
      break;
    case Step::kStream:
      Stream(outgoing_.at(streams_.front()));
      break;
  }
  return true;
}

void Mailer::Admit(Outgoing& outgoing) {
  if (outgoing.is_eager()) {
    SendNow(outgoing.context, outgoing.tag, *outgoing.type, outgoing.bytes);
    return End(outgoing, absl::OkStatus());
  }
  spent_ += CostOf(0);
  Announce(outgoing, /*ask=*/0);
  LeaveBacklog(outgoing);
}

void Mailer::Announce(Outgoing& outgoing, uint64_t ask) {
  AnnounceNote note = {.transfer = outgoing.id,
                       .context = outgoing.context,
                       .tag = outgoing.tag,
                       .type = outgoing.type->fingerprint,
                       .size = outgoing.bytes.size,
                       .ask = ask};
  Carrier& carrier = links_.CarrierTo(peer_);
  if (carrier.shares_memory() || outgoing.kind == Kind::kExposure) {
    OpenTo(carrier, peer_, outgoing.part, outgoing.opening, note.key);
  }
  outgoing.stage = Outgoing::Stage::kAnnounced;
  Queue(std::move(note));
}

void Mailer::On(const AcceptNote& note) {
  Outgoing* const outgoing = Find(note.transfer);
  if (outgoing == nullptr || outgoing->stage != Outgoing::Stage::kAnnounced) {
    return links_.Reject(peer_, "an acceptance of nothing");
  }
  LeaveBacklog(*outgoing);
  if (answer_ == note.transfer) answer_ = 0;
  if (outgoing->kind != Kind::kExposure) {
    outgoing->stage = Outgoing::Stage::kStreaming;
    outgoing->key = note.key;
    if (!outgoing->withdrawn) Proceed(*outgoing);
  }
  Pump();
}

void Mailer::On(const ResumeNote& note) {
  Outgoing* const outgoing = Find(note.transfer);
  if (outgoing == nullptr || !outgoing->withdrawn || outgoing->has_begun ||
      outgoing->stage != Outgoing::Stage::kStreaming ||
      outgoing->part.storage == nullptr) {
    return links_.Reject(peer_, "a request to resume what cannot go on");
  }
  outgoing->withdrawn = false;
  streams_.remove(note.transfer);
  Proceed(*outgoing);
  Pump();
}

void Mailer::Proceed(Outgoing& outgoing) {
  if (!MoveDirectly(outgoing, outgoing.key)) streams_.push_back(outgoing.id);
}

bool Mailer::MoveDirectly(Outgoing& outgoing, const std::string& key) {
  Carrier& carrier = links_.CarrierTo(peer_);
  if (key.empty() ||
      (!carrier.shares_memory() && outgoing.part.storage == nullptr)) {
    return false;
  }
  const absl::StatusOr<std::unique_ptr<Window>> window =
      carrier.Attach(peer_, key, outgoing.bytes.size);
  if (!window.ok() || !WriteThrough(**window, carrier, outgoing.bytes,
                                    outgoing.part, /*offset=*/0, counts_)) {
    return false;
  }
  outgoing.stage = Outgoing::Stage::kSent;
  Queue(SentNote{outgoing.id});
  return true;
}

void Mailer::Stream(Outgoing& outgoing) {
  Cursor& cursor = outgoing.cursor;
  if (const size_t size = std::min(cursor.left(), writer_.largest_parcel())) {
    ParcelHead head = {.subject = outgoing.id, .kind = ParcelHead::kChunk};
    if (outgoing.kind == Kind::kPut) {
      head = {.subject = outgoing.exposure,
              .tag = static_cast<int64_t>(outgoing.offset),
              .kind = ParcelHead::kPut};
      outgoing.offset += size;
    }
    counts_.staged += size;
    outgoing.has_begun = true;
    writer_.Write(head, cursor, size);
    if (cursor.left() > 0) return;
  }
  streams_.pop_front();
  if (outgoing.kind == Kind::kRelease) {
    Queue(ClosedNote{outgoing.exposure, *outgoing.outcome});
  }
  if (outgoing.kind == Kind::kRelease || outgoing.kind == Kind::kPut) {
    return End(outgoing, absl::OkStatus());
  }
  outgoing.stage = Outgoing::Stage::kSent;
  Queue(SentNote{outgoing.id});
}

void Mailer::Cancel(uint64_t id, bool may_resume) {
  Outgoing* const outgoing = Find(id);
  if (outgoing == nullptr) return;
  if (outgoing->stage == Outgoing::Stage::kWaiting ||
      outgoing->kind == Kind::kPut) {
    outgoing->withdrawn = true;
    End(*outgoing, StatusOf(Outcome::kWithdrawn, outgoing->kind));
  } else {
    Withdraw(*outgoing, may_resume);
  }
  Pump();
}

void Mailer::Withdraw(Outgoing& outgoing, bool may_resume) {
  if (outgoing.stage != Outgoing::Stage::kSent &&
      !std::exchange(outgoing.withdrawn, true)) {
    WithdrawNote note = {outgoing.id, may_resume ? WithdrawNote::kMayResume
                                                 : WithdrawNote::kUnsent};
    if (outgoing.has_begun) note.stage = WithdrawNote::kBegun;
    Queue(note, outgoing.id);
  }
}

Mailer::Fate Mailer::Detach(uint64_t id) {
  Outgoing& outgoing = outgoing_.at(id);
  outgoing.waiter = nullptr;
  if (outgoing.stage == Outgoing::Stage::kSent ||
      (outgoing.part.storage != nullptr && outgoing.kind != Kind::kExposure)) {
    return Fate::kGoesOn;
  }
  const bool had_begun = outgoing.cursor.left() < outgoing.bytes.size;
  Cancel(id, /*may_resume=*/false);
  return had_begun ? Fate::kCutShort : Fate::kUnsent;
}

void Mailer::On(const HaltNote& note) {
  if (Outgoing* const outgoing = Find(note.transfer))
    Withdraw(*outgoing, /*may_resume=*/false);
  Pump();
}

void Mailer::On(const ClosedNote& note) {
  Outgoing* const outgoing = Find(note.transfer);
  if (outgoing == nullptr || outgoing->stage == Outgoing::Stage::kWaiting ||
      (note.outcome == Outcome::kDeclined && answer_ != note.transfer)) {
    return links_.Reject(peer_, "the end of a transfer that has not begun");
  }
  if (answer_ == note.transfer) answer_ = 0;
  if (note.outcome == Outcome::kDeclined && !outgoing->withdrawn) {
    outgoing->stage = Outgoing::Stage::kWaiting;
    outgoing->opening.reset();
  } else {
    LeaveBacklog(*outgoing);
    outgoing->outcome = note.outcome;
    Conclude(*outgoing);
  }
  Pump();
}

void Mailer::Conclude(Outgoing& outgoing) {
  if (outgoing.outcome && outgoing.open_gets == 0) {
    End(outgoing, StatusOf(*outgoing.outcome, outgoing.kind));
  }
}

void Mailer::On(const AllowanceNote& note) {
  allowance_ = note.allowance;
  said_stalled_ = false;
  backlog_.ForgetAsks();
  Pump();
}

void Mailer::On(const AskNote& note) {
  backlog_.AddAsk(note);
  Pump();
}

void Mailer::On(const ForgetNote& note) { backlog_.ForgetAsk(note.ask); }

Outgoing* Mailer::FindExposure(uint64_t id, uint64_t offset, uint64_t size) {
  Outgoing* const found = Find(id);
  if (found != nullptr && found->kind == Kind::kExposure &&
      found->stage == Outgoing::Stage::kAnnounced && !found->outcome &&
      offset <= found->part.size && size <= found->part.size - offset) {
    return found;
  }
  links_.Reject(peer_, "an access outside the regions that are exposed to it");
  return nullptr;
}

void Mailer::On(const GetNote& note) {
  Outgoing* const exposure =
      FindExposure(note.exposure, note.offset, note.size);
  if (exposure == nullptr) return;
  ++exposure->open_gets;
  const Part part = {exposure->part.storage,
                     exposure->part.offset + note.offset, note.size};
  Start({.context = Address::kReplies,
         .tag = note.reply_tag,
         .type = exposure->type,
         .bytes = part.bytes(),
         .part = part,
         .exposure = note.exposure});
}

void Mailer::OnPut(uint64_t exposure, uint64_t offset,
                   std::span<const std::byte> data) {
  if (Outgoing* const target = FindExposure(exposure, offset, data.size())) {
    std::copy_n(data.data(), data.size(), target->bytes.data + offset);
    counts_.staged += data.size();
  }
}

void Mailer::End(Outgoing& outgoing, const absl::Status& status) {
  const uint64_t id = outgoing.id;
  const bool is_message = outgoing.kind <= Kind::kSynchronous;
  Outgoing* const read = is_message ? Find(outgoing.exposure) : nullptr;
  if (is_message && outgoing.outcome == Outcome::kReceived) {
    CountMessage(account_.sent(), outgoing.bytes.size);
  }
  if (outgoing.waiter != nullptr) {
    const bool explained =
        absl::IsCancelled(status) && !outgoing.why_withdrawn.ok();
    outgoing.waiter->End(explained ? outgoing.why_withdrawn : status);
  } else if (is_message && Address::IsUsers(outgoing.context) &&
             !outgoing.withdrawn) {
    loss_.Update(InContext(absl::StrCat("a message to rank ", peer_), status));
  }
  LeaveBacklog(outgoing);
  outgoing_.erase(id);
  if (read != nullptr) {
    --read->open_gets;
    Conclude(*read);
  }
}

void Mailer::CancelUnmatched(uint64_t context, const absl::Status& cause) {
  std::vector<uint64_t> ids;
  for (auto& [id, outgoing] : outgoing_) {
    if (outgoing.context == context && outgoing.kind <= Kind::kSynchronous &&
        outgoing.stage <= Outgoing::Stage::kAnnounced) {
      outgoing.why_withdrawn = cause;
      ids.push_back(id);
    }
  }
  for (const uint64_t id : ids) Cancel(id, /*may_resume=*/false);
}

void Mailer::CancelWhatCannotLinger() {
  std::vector<uint64_t> ids;
  for (const auto& [id, outgoing] : outgoing_) {
    if (outgoing.kind == Kind::kExposure ||
        (outgoing.part.storage == nullptr && outgoing.kind != Kind::kRelease)) {
      ids.push_back(id);
    }
  }
  for (const uint64_t id : ids) Cancel(id, /*may_resume=*/false);
}

bool Mailer::owes_delivery() const {
  return !notes_.empty() || writer_.AwaitsGrant() ||
         std::ranges::any_of(outgoing_, [](const auto& entry) {
           return !entry.second.withdrawn &&
                  entry.second.kind != Kind::kExposure;
         });
}

void Mailer::FailAll(const absl::Status& cause, bool peer_is_dead) {
  if (writer_.LostMessages()) {
    loss_.Update(InContext(absl::StrCat("a message to rank ", peer_), cause));
  }
  while (!outgoing_.empty()) {
    Outgoing& outgoing = outgoing_.begin()->second;
    if (!peer_is_dead && outgoing.opening != nullptr) {
      outgoing.part.storage->SetAside(*outgoing.opening);
    }
    End(outgoing, cause);
  }
}

Outgoing* Mailer::Find(uint64_t id) {
  const auto found = outgoing_.find(id);
  return found == outgoing_.end() ? nullptr : &found->second;
}

}  // namespace pcomm::internal
