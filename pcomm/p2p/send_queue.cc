#include "pcomm/p2p/send_queue.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/base/optimization.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/assertion.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/base/wire.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/carrier/storage_access.h"
#include "pcomm/datatype/cursor.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/memory/buffer.h"
#include "pcomm/p2p/backlog.h"
#include "pcomm/p2p/fragment_encoder.h"
#include "pcomm/p2p/history_protocol.h"
#include "pcomm/p2p/link_rings.h"
#include "pcomm/p2p/match_key.h"
#include "pcomm/p2p/outbound_message.h"
#include "pcomm/p2p/outbound_transfer.h"
#include "pcomm/p2p/protocol.h"
#include "pcomm/p2p/wire_gauge.h"
#include "pcomm/peer/group_frames.h"
#include "pcomm/peer/group_table.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/progress/services.h"
#include "pcomm/telemetry/traffic_counters.h"
#include "pcomm/telemetry/wait_description.h"

namespace pcomm::internal {
namespace {

using Kind = OutboundMessage::Kind;
using TransferAction = OutboundTransfer::Action;
using TransferStage = OutboundTransfer::Stage;

size_t EagerSizeOf(const OutboundMessage& message) {
  return message.is_eager() ? message.buffer.size : 0;
}

absl::Status StatusOfOutcome(Outcome outcome, Kind kind) {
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

SendRequest::Fate SendRequest::Detach() {
  SendQueue* const queue = std::exchange(queue_, nullptr);
  return queue == nullptr ? Fate::kGoesOn
                          : queue->Detach(queue->sends_.at(id_));
}

void SendRequest::Cancel() {
  if (queue_ == nullptr) return;
  SendQueue::Entry& send = queue_->sends_.at(id_);
  // Borrowed memory may be gone by the time that the receiver answers.
  queue_->Cancel(send, /*may_resume=*/!send.buffer.is_borrowed());
}

WaitDescription SendRequest::DescribeSend(const MatchKey& to) {
  return {.what = absl::StrCat("to send to ", DescribeKey(to),
                               ", which is not taking it"),
          .peers = {to.peer}};
}

// Starting.

absl::Status SendQueue::Prepare(const OutboundMessage& message) {
  PCOMM_RETURN_IF_ERROR(writer_.OpenFor(0));
  PCOMM_RETURN_IF_ERROR(writer_.OpenFor(EagerSizeOf(message)));
  if (message.is_matched()) AnnounceType(*message.buffer.type);
  return absl::OkStatus();
}

bool SendQueue::IsAnnounced(const ElementType& type) {
  if (!announced_types_.contains(type.id())) return false;
  last_type_ = &type;
  return true;
}

void SendQueue::AnnounceType(const ElementType& type) {
  if (announced_types_.insert(type.id()).second) {
    SendControl(TypeAnnouncement{type.id(), type.shape()});
  }
}

[[gnu::flatten]] void SendQueue::SendNow(uint64_t context, int64_t tag,
                                         const Buffer& buffer) {
  spent_ += CostOf(buffer.size);
  PCOMM_ASSERT(spent_ <= credit_limit_);
  counts_.staged += buffer.size;
  if (ABSL_PREDICT_FALSE(buffer.size >= smallest_coded_))
    return SendNowCompressed(context, tag, buffer);
  CountMessage(traffic_.sent(), buffer.size);
  Cursor cursor = buffer.cursor();
  writer_.Write({.type = buffer.type->id(), .subject = context, .tag = tag},
                cursor, buffer.size);
}

void SendQueue::Start(OutboundMessage message, SendRequest* request) {
  const uint64_t id = ++last_id_;
  if (message.is_matched()) {
    AnnounceType(*message.buffer.type);
    backlog_.Add(id, message.context, message.tag);
  } else {
    streams_.push_back(id);
  }
  Entry& send = sends_
                    .emplace_hint(sends_.end(), id,
                                  Entry{std::move(message), id, request})
                    ->second;
  send.cursor = send.buffer.cursor();
  if (request != nullptr) {
    request->queue_ = this;
    request->id_ = id;
  }
  Pump();
}

void SendQueue::SendControl(const ControlMessage& message) {
  Queue(message);
  Pump();
}

void SendQueue::SendControlLater(const ControlMessage& message) {
  Queue(message);
  service_.Signal();
}

void SendQueue::Queue(const ControlMessage& message,
                      uint64_t withdrawn_transfer) {
  encoded_.clear();
  WireWriter(encoded_).Write(message);
  control_.push_back(
      {RecycledString(encoded_, control_.get_allocator()), withdrawn_transfer});
}

void SendQueue::SendBehindMessages(const GroupDroppedFrame& notice) {
  if (backlog_.HasAnyIn(notice.group)) {
    notices_by_group_[notice.group] = notice;
    for (const uint64_t ask : backlog_.AsksIn(notice.group))
      last_asks_.insert(ask);
    Pump();
  } else {
    SendControl(notice);
  }
}

// The steps.

void SendQueue::Pump() {
  // Short steps are taken at once, and the service takes the long ones.
  constexpr int kMostSteps = 64;
  for (int step = 0; step < kMostSteps && Serve() == Served::kShortStep;
       ++step) {
  }
  service_.Signal();
}

bool SendQueue::HasRoom(size_t size) {
  if (writer_.HasRoom(size)) return true;
  if (const absl::Status opened = writer_.OpenFor(size); !opened.ok()) {
    writer_.Break();
    peers_.DismissForShortage(
        peer_, InContext(absl::StrCat("rank ", peers_.rank(),
                                      " has no memory for its ring"),
                         opened));
  }
  return writer_.HasRoom(size);
}

SendQueue::Step SendQueue::NextStep() {
  if (!control_.empty()) {
    return HasRoom(control_.front().bytes.size()) ? Step::kControl
                                                  : Step::kNone;
  }
  if (!backlog_.empty() && answer_ == 0) {
    const size_t size = EagerSizeNow(sends_.at(backlog_.oldest())).value_or(0);
    if (spent_ + CostOf(size) <= credit_limit_) {
      return HasRoom(size) ? Step::kAdmit : Step::kNone;
    }
    if (!said_out_of_credit_) return Step::kStall;
    if (backlog_.MayHaveAnswer()) return Step::kAnswer;
    if (!last_asks_.empty()) return Step::kNoMatch;
  }
  for (; !streams_.empty(); streams_.pop_front()) {
    const Entry* const send = Find(streams_.front());
    if (send == nullptr || send->transfer.withdrawn()) continue;
    const bool can_go = send->target != nullptr
                            ? !writer_.broken()
                            : HasRoom(writer_.ChunkSize(send->cursor.left()));
    return can_go ? Step::kStream : Step::kNone;
  }
  return Step::kNone;
}

Served SendQueue::Serve() {
  switch (NextStep()) {
    case Step::kNone:
      return Served::kNothing;
    case Step::kControl:
      WriteControl();
      break;
    case Step::kAdmit:
      Admit(sends_.at(backlog_.oldest()));
      break;
    case Step::kStall:
      said_out_of_credit_ = true;
      Queue(OutOfCredit{credit_limit_});
      break;
    case Step::kAnswer:
      if (const std::optional<Backlog::Answer> answer = backlog_.TakeAnswer()) {
        answer_ = answer->message;
        Announce(sends_.at(answer_), answer->ask);
      }
      break;
    case Step::kNoMatch:
      if (const uint64_t ask = last_asks_.extract(last_asks_.begin()).value();
          backlog_.RemoveAsk(ask)) {
        Queue(NoMatch{ask});
      }
      break;
    case Step::kStream: {
      Entry& send = sends_.at(streams_.front());
      if (send.target == nullptr) {
        SendChunk(send);
        break;
      }
      CopyToTarget(send);
      if (send.cursor.left() > 0) return Served::kLongStep;
      streams_.pop_front();
      FinishData(send);
      break;
    }
  }
  return Served::kShortStep;
}

void SendQueue::WriteControl() {
  QueuedControl& control = control_.front();
  const auto bytes = std::as_writable_bytes(std::span(control.bytes));
  Cursor cursor(bytes.data(), bytes.size());
  writer_.Write(
      {.subject = control.withdrawn_transfer, .kind = FragmentHeader::kControl},
      cursor, bytes.size());
  control_.pop_front();
}

std::optional<size_t> SendQueue::EagerSizeNow(const Entry& send) {
  const size_t size = send.buffer.size;
  if (send.is_eager() || (send.may_be_buffered && size <= kBufferedLimit &&
                          spent_ + CostOf(size) <= credit_limit_ &&
                          writer_.ChunkSize(size) == size)) {
    return size;
  }
  return std::nullopt;
}

void SendQueue::Admit(Entry& send) {
  if (EagerSizeNow(send)) {
    SendNow(send.context, send.tag, send.buffer);
    return End(send, absl::OkStatus());
  }
  spent_ += CostOf(0);
  Announce(send, /*ask=*/0);
  LeaveBacklog(send);
}

void SendQueue::Announce(Entry& send, uint64_t ask) {
  const Buffer& buffer = send.buffer;
  const std::string key = Open(send);
  if (key.empty() && send.overlaps && buffer.layout == nullptr) {
    send.lease = peers_.CarrierTo(peer_).StartLease(buffer.data);
  }
  send.transfer.Announce();
  Queue(ReadyToSend{.transfer = send.id,
                    .context = send.context,
                    .tag = send.tag,
                    .type = buffer.type->id(),
                    .size = buffer.size,
                    .memory_key = key,
                    .is_borrowed = buffer.is_borrowed(),
                    .lease = send.lease,
                    .ask = ask});
}

std::string SendQueue::Open(Entry& send) {
  Carrier& carrier = peers_.CarrierTo(peer_);
  const bool is_for_gets =
      send.buffer.size >= kSmallestGet && send.buffer.size <= kLargestGet &&
      send.buffer.layout == nullptr && carrier.CanGet(peer_);
  if (!is_for_gets && !carrier.shares_memory() && send.kind != Kind::kExposure)
    return "";
  const Buffer source = is_for_gets ? Registrable(send.buffer) : send.buffer;
  Registered registered = RegisterFor(peer_, source, carrier);
  send.registration = std::move(registered.registration);
  send.opened = source.storage;
  return std::move(registered.key);
}

void SendQueue::EndLease(Entry& send) {
  if (!send.lease.valid()) return;
  const LeaseState state =
      peers_.CarrierTo(peer_).EndLease(std::exchange(send.lease, {}));
  if (send.transfer.stage() != TransferStage::kAnnounced) return;
  if (state == LeaseState::kReading) send.transfer.NoteDataSent();
  if (state == LeaseState::kRead) send.transfer.NoteTaken();
}

// The data goes by one put if the carrier can reach it, by a direct copy if the
// peer's buffer is mapped, and otherwise in chunks through the link. Only
// chunks can be compressed.
void SendQueue::BeginData(Entry& send) {
  if (send.peer_has_data) return FinishData(send);
  if (send.target != nullptr && send.target->mapped() == nullptr) {
    const std::unique_ptr<RemoteMemory> target = std::move(send.target);
    const bool may_compress = send.buffer.size >= smallest_coded_;
    const bool repeats =
        may_compress && compression_->encoder().Repeats(PlaceOfNextChunk(send));
    if (repeats && compression_->encoder().gauge().slow_wire())
      return streams_.push_back(send.id);
    if (const auto source = SliceOf(send.buffer, peers_.CarrierTo(peer_))) {
      const auto put = [&] { target->Put(*source, /*offset=*/0); };
      may_compress ? WriteGauged(send.buffer.size, repeats, put) : put();
      counts_.put += send.buffer.size;
      return FinishData(send);
    }
  }
  if (send.target != nullptr && send.buffer.size <= kLongStepBytes) {
    CopyToTarget(send);
    return FinishData(send);
  }
  streams_.push_back(send.id);
}

void SendQueue::CopyToTarget(Entry& send) {
  const size_t done = send.buffer.size - send.cursor.left();
  const size_t size = std::min(send.cursor.left(), kLongStepBytes);
  send.cursor.Pack({send.target->mapped() + done, size});
  send.transfer.NoteDataSent();
  counts_.direct += size;
}

void SendQueue::SendChunk(Entry& send) {
  if (const size_t size = writer_.ChunkSize(send.cursor.left())) {
    FragmentHeader header = {.subject = send.id,
                             .kind = FragmentHeader::kChunk};
    if (send.kind == Kind::kPut) {
      header = {.subject = send.exposure,
                .tag = static_cast<int64_t>(send.offset),
                .kind = FragmentHeader::kPut};
      send.offset += size;
    }
    counts_.staged += size;
    send.transfer.NoteDataSent();
    if (size >= smallest_coded_ && send.is_message()) {
      send.bytes_saved +=
          WriteCompressed(header, PlaceOfNextChunk(send), send.cursor, size);
    } else {
      writer_.Write(header, send.cursor, size);
    }
    if (send.cursor.left() > 0) return;
  }
  streams_.pop_front();
  if (send.is_matched()) return FinishData(send);
  if (send.kind == Kind::kRelease) Queue(Closed{send.exposure, *send.outcome});
  End(send, absl::OkStatus());
}

void SendQueue::FinishData(Entry& send) {
  send.target.reset();
  send.transfer.Finish();
  Queue(Finished{send.id});
}

// Compression.

[[gnu::noinline]] void SendQueue::SendNowCompressed(uint64_t context,
                                                    int64_t tag,
                                                    const Buffer& buffer) {
  Cursor cursor = buffer.cursor();
  const int64_t saved = WriteCompressed(
      {.type = buffer.type->id(), .subject = context, .tag = tag},
      {context, tag, buffer.type, buffer.size}, cursor, buffer.size);
  CountMessage(traffic_.sent(), buffer.size, saved);
}

int64_t SendQueue::WriteCompressed(FragmentHeader header,
                                   const FragmentPlace& place, Cursor& source,
                                   size_t size) {
  const std::span<std::byte> slot = writer_.WideSlot();
  source.Pack(slot.first(size));
  FragmentEncoder& encoder = compression_->encoder();
  const bool repeats = encoder.Repeats(place);
  const std::optional<size_t> coded_size =
      repeats ? encoder.Encode(place, slot, size) : std::nullopt;
  if (coded_size) {
    header.kind = place.is_transfer ? FragmentHeader::kCodedChunk
                                    : FragmentHeader::kCodedMessage;
  }
  const size_t wire_size = coded_size.value_or(size);
  WriteGauged(size, repeats, [&] { writer_.SendWideSlot(header, wire_size); });
  return BytesSaved(size, wire_size);
}

void SendQueue::WriteGauged(size_t size, bool repeats,
                            absl::FunctionRef<void()> write) {
  WireGauge& gauge = compression_->encoder().gauge();
  if (!gauge.is_gauging()) {
    gauge.Pass(size);
    write();
  } else if (repeats && gauge.wants_probe()) {
    WriteProbed(size, write);
  } else {
    gauge.CountWrite(size);
    write();
  }
  WriteNarrowControls();
}

// All of a probe is written at once, or it would time this rank's absence. A
// full ring leaves no room for padding, but then the answer waits for all that
// is in it.
void SendQueue::WriteProbed(size_t size, absl::FunctionRef<void()> write) {
  WireGauge& gauge = compression_->encoder().gauge();
  // Without memory for the wide ring, the probe has no padding.
  if (size < WireGauge::kLeastProbed)
    writer_.OpenFor(kLargestCoded).IgnoreError();
  if (writer_.AwaitsGrant()) {
    gauge.CountWrite(size);
    return write();
  }
  compression_->StartProbe();
  WriteNarrowControls();
  write();
  while (size < WireGauge::kLeastProbed && writer_.HasRoom(kLargestCoded)) {
    writer_.SendWideSlot({.kind = FragmentHeader::kPadding}, kLargestCoded);
    size += kLargestCoded;
  }
  compression_->EndProbe(size);
}

void SendQueue::WriteNarrowControls() {
  while (!control_.empty() &&
         control_.front().bytes.size() <= kNarrowCapacity && writer_.HasRoom(0))
    WriteControl();
}

FragmentPlace SendQueue::PlaceOfNextChunk(const Entry& send) {
  return {.context = send.context,
          .tag = send.tag,
          .type = send.buffer.type,
          .message_size = send.buffer.size,
          .is_transfer = true,
          .offset = send.buffer.size - send.cursor.left()};
}

// Events from the peer.

void SendQueue::On(const ClearToSend& clear) {
  Entry* const send = Find(clear.transfer);
  const TransferAction action =
      send == nullptr
          ? TransferAction::kReject
          : send->transfer.OnClearToSend(send->kind == Kind::kExposure);
  if (action == TransferAction::kReject) {
    return peers_.Reject(peer_, "an acceptance of nothing");
  }
  EndLease(*send);
  send->peer_has_data = clear.has_data != 0;
  LeaveBacklog(*send);
  if (answer_ == send->id) answer_ = 0;
  Carrier& carrier = peers_.CarrierTo(peer_);
  if (!clear.memory_key.empty() &&
      (carrier.shares_memory() || !send->buffer.is_borrowed())) {
    send->target = carrier.Attach(peer_, clear.memory_key, send->buffer.size)
                       .value_or(nullptr);
  }
  if (action == TransferAction::kSendData) BeginData(*send);
  Pump();
}

void SendQueue::On(const Resume& resume) {
  Entry* const send = Find(resume.transfer);
  const TransferAction action = send == nullptr || send->buffer.is_borrowed()
                                    ? TransferAction::kReject
                                    : send->transfer.OnResume();
  if (action == TransferAction::kReject) {
    return peers_.Reject(peer_, "a request to resume what cannot go on");
  }
  streams_.remove(send->id);
  if (action == TransferAction::kSendData) BeginData(*send);
  Pump();
}

void SendQueue::On(const Halt& halt) {
  Entry* const send = Find(halt.transfer);
  if (send != nullptr && send->transfer.stage() != TransferStage::kWaiting) {
    Cancel(*send, /*may_resume=*/false);
  }
}

void SendQueue::On(const Closed& closed) {
  Entry* const send = Find(closed.transfer);
  const TransferAction action =
      send == nullptr
          ? TransferAction::kReject
          : send->transfer.OnClosed(closed.outcome, answer_ == send->id);
  if (action == TransferAction::kReject) {
    return peers_.Reject(peer_, "the end of a transfer that has not begun");
  }
  if (answer_ == send->id) answer_ = 0;
  if (action == TransferAction::kRequeue) {
    EndLease(*send);
    send->registration.reset();
  } else {
    LeaveBacklog(*send);
    send->outcome = closed.outcome;
    EndIfClosed(*send);
  }
  Pump();
}

void SendQueue::On(const CreditGrant& grant) {
  credit_limit_ = grant.limit;
  said_out_of_credit_ = false;
  Pump();
}

void SendQueue::On(const Ask& ask) {
  backlog_.AddAsk(ask);
  if (notices_by_group_.contains(MatchKey::GroupOf(ask.context))) {
    last_asks_.insert(ask.ask);
  }
  Pump();
}

void SendQueue::On(const AskRevoked& revoked) {
  backlog_.RemoveAsk(revoked.ask);
  last_asks_.erase(revoked.ask);
}

void SendQueue::On(const GetRequest& get) {
  Entry* const exposure = FindExposure(get.exposure, get.offset, get.size);
  if (exposure == nullptr) return;
  ++exposure->open_gets;
  Start({.context = MatchKey::kReplies,
         .tag = get.reply_tag,
         .buffer = exposure->buffer.Part(get.offset, get.size),
         .exposure = get.exposure});
}

[[gnu::noinline]] void SendQueue::OnPut(uint64_t exposure, uint64_t offset,
                                        std::span<const std::byte> data) {
  if (Entry* const target = FindExposure(exposure, offset, data.size())) {
    std::copy_n(data.data(), data.size(), target->buffer.data + offset);
    counts_.staged += data.size();
  }
}

// Ending.

void SendQueue::Cancel(Entry& send, bool may_resume) {
  EndLease(send);
  if (const auto stage = send.transfer.Withdraw(may_resume)) {
    Queue(Withdrawal{send.id, *stage}, send.id);
  } else if (send.transfer.stage() == TransferStage::kWaiting) {
    End(send, StatusOfOutcome(Outcome::kWithdrawn, send.kind));
  }
  Pump();
}

SendRequest::Fate SendQueue::Detach(Entry& send) {
  send.request = nullptr;
  if (send.buffer.is_borrowed()) EndLease(send);
  if (send.transfer.stage() == TransferStage::kFinished ||
      (!send.buffer.is_borrowed() && send.kind != Kind::kExposure)) {
    return SendRequest::Fate::kGoesOn;
  }
  const bool had_begun = send.transfer.has_begun();
  Cancel(send, /*may_resume=*/false);
  return had_begun ? SendRequest::Fate::kCutShort : SendRequest::Fate::kUnsent;
}

void SendQueue::OnRevoked(const GroupRecord& group) {
  std::vector<uint64_t> unmatched;
  for (auto& [id, send] : sends_) {
    if (send.request != nullptr) send.request->Signal();
    if (send.context == MatchKey::MessagesOf(group.id()) && send.is_message() &&
        send.transfer.stage() <= TransferStage::kAnnounced) {
      send.why_withdrawn = group.revocation();
      unmatched.push_back(id);
    }
  }
  // The newest go first, or an older one's end would let them be admitted.
  for (; !unmatched.empty(); unmatched.pop_back()) {
    if (Entry* const send = Find(unmatched.back())) {
      Cancel(*send, /*may_resume=*/false);
    }
  }
}

void SendQueue::FailUnsent(uint64_t group, const absl::Status& cause) {
  for (const uint64_t id : backlog_.AllIn(group)) {
    if (id != answer_) End(sends_.at(id), cause);
  }
  Pump();
}

void SendQueue::CancelWhatCannotLinger() {
  std::vector<uint64_t> ids;
  for (const auto& [id, send] : sends_) {
    if (send.kind == Kind::kExposure ||
        (send.buffer.is_borrowed() && send.kind != Kind::kRelease)) {
      ids.push_back(id);
    }
  }
  for (const uint64_t id : ids) {
    if (Entry* const send = Find(id)) Cancel(*send, /*may_resume=*/false);
  }
}

void SendQueue::FailAll(const absl::Status& cause) {
  if (writer_.LostMessages()) {
    loss_.Update(InContext(absl::StrCat("a message to rank ", peer_), cause));
  }
  while (!sends_.empty()) {
    Entry& send = sends_.begin()->second;
    if (send.transfer.stage() != TransferStage::kWaiting) {
      peers_.Shield(
          peer_, send.buffer.is_borrowed() ? send.opened : send.buffer.storage,
          send.registration.get());
    }
    End(send, cause);
  }
}

void SendQueue::LeaveBacklog(const Entry& send) {
  backlog_.Remove(send.id);
  if (notices_by_group_.empty()) return;
  const auto notice = notices_by_group_.find(MatchKey::GroupOf(send.context));
  if (notice == notices_by_group_.end() || backlog_.HasAnyIn(notice->first)) {
    return;
  }
  Queue(notice->second);
  notices_by_group_.erase(notice);
}

// An exposure ends only once the answers to its gets have.
void SendQueue::EndIfClosed(Entry& send) {
  if (send.outcome && send.open_gets == 0) {
    End(send, StatusOfOutcome(*send.outcome, send.kind));
  }
}

void SendQueue::End(Entry& send, const absl::Status& status) {
  EndLease(send);
  const uint64_t id = send.id;
  Entry* const exposure =
      send.is_message() && send.exposure != 0 ? Find(send.exposure) : nullptr;
  if (send.is_message() && send.outcome == Outcome::kReceived) {
    CountMessage(traffic_.sent(), send.buffer.size, send.bytes_saved);
  }
  if (send.request != nullptr) {
    const bool revoked = absl::IsCancelled(status) && !send.why_withdrawn.ok();
    send.request->queue_ = nullptr;
    send.request->End(revoked ? send.why_withdrawn : status);
  } else if (send.is_message() && MatchKey::IsUsers(send.context) &&
             send.kind != Kind::kSynchronous && !send.transfer.withdrawn()) {
    // Whoever drops a synchronous send knows that it may not have arrived.
    loss_.Update(InContext(absl::StrCat("a message to rank ", peer_), status));
  }
  LeaveBacklog(send);
  sends_.erase(id);
  if (exposure != nullptr) {
    --exposure->open_gets;
    EndIfClosed(*exposure);
  }
}

bool SendQueue::owes_delivery() const {
  return !control_.empty() || writer_.AwaitsGrant() ||
         std::ranges::any_of(sends_, [](const auto& entry) {
           return !entry.second.transfer.withdrawn() &&
                  entry.second.kind != Kind::kExposure;
         });
}

SendQueue::Entry* SendQueue::Find(uint64_t id) {
  const auto found = sends_.find(id);
  return found == sends_.end() ? nullptr : &found->second;
}

SendQueue::Entry* SendQueue::FindExposure(uint64_t id, uint64_t offset,
                                          uint64_t size) {
  Entry* const found = Find(id);
  if (found != nullptr && found->kind == Kind::kExposure &&
      found->transfer.stage() == TransferStage::kAnnounced && !found->outcome &&
      offset <= found->buffer.size && size <= found->buffer.size - offset) {
    return found;
  }
  peers_.Reject(peer_, "an access outside the regions that are exposed to it");
  return nullptr;
}

}  // namespace pcomm::internal
