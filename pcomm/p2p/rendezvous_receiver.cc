#include "pcomm/p2p/rendezvous_receiver.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/assertion.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/carrier/storage_access.h"
#include "pcomm/memory/buffer.h"
#include "pcomm/memory/storage.h"
#include "pcomm/p2p/bounce_buffer.h"
#include "pcomm/p2p/inbound_message.h"
#include "pcomm/p2p/match_key.h"
#include "pcomm/p2p/protocol.h"
#include "pcomm/p2p/receive_request.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/progress/services.h"
#include "pcomm/telemetry/traffic_counters.h"

namespace pcomm::internal {
namespace {

using InboundStage = InboundMessage::Stage;

// Returns where this rank can read the message, or null.
const std::byte* SourceOf(const InboundMessage& message) {
  if (message.has_come_whole()) return message.payload().data();
  return message.source == nullptr ? nullptr : message.source->mapped();
}

// One get is on its way at a time, and a receive that gives up waits for it.
constexpr size_t kBytesPerGet = 1 << 20;

bool IsCopying(const InboundMessage& message) {
  return message.stage == InboundStage::kCommitting ||
         message.stage == InboundStage::kPulling;
}

// A system call costs as much as copying several pages. So a short leased
// message that is ready to be read waits for the service, which reads many.
bool JoinsABatch(const InboundMessage& message) {
  constexpr size_t kLongestInABatch = 256 << 10;
  const Buffer& target = message.target;
  return message.stage == InboundStage::kCommitting && message.lease.valid() &&
         SourceOf(message) == nullptr && message.size <= kLongestInABatch &&
         message.moved == 0 && target.is_borrowed() && target.layout == nullptr;
}

bool HasWork(const InboundMessage& message) {
  return IsCopying(message) || message.stage == InboundStage::kGetting;
}

}  // namespace

RendezvousReceiver::Key RendezvousReceiver::KeyOf(
    const InboundMessage& message) {
  // A message that has come whole needs no peer any more.
  return message.has_come_whole() ? Key(-1, message.serial)
                                  : Key(message.key.peer, message.transfer);
}

bool RendezvousReceiver::Add(const MessageRef& transfer) {
  return transfers_.try_emplace(KeyOf(*transfer), transfer).second;
}

MessageRef RendezvousReceiver::Find(int peer, uint64_t transfer) {
  const auto found = transfers_.find({peer, transfer});
  return found == transfers_.end() ? MessageRef() : found->second;
}

std::vector<MessageRef> RendezvousReceiver::All(int first_peer,
                                                int last_peer) const {
  std::vector<MessageRef> all;
  for (auto at = transfers_.lower_bound({first_peer, 0});
       at != transfers_.end() && at->first.first <= last_peer; ++at) {
    all.push_back(at->second);
  }
  return all;
}

absl::Status RendezvousReceiver::MakeBounceBuffer(InboundMessage& transfer) {
  if (transfer.size <= kEagerLimit) {
    transfer.bounce_buffer = std::make_unique<BounceBuffer>(transfer.size);
    transfer.target = {.data = transfer.bounce_buffer->payload(),
                       .size = transfer.size};
    return absl::OkStatus();
  }
  PCOMM_ASSIGN_OR_RETURN(
      const std::shared_ptr<Storage> storage,
      AllocateStorage(peers_.CarrierTo(transfer.key.peer), budget_,
                      BounceBuffer::kPayloadOffset + transfer.size));
  // A shortage that shows in the first step leaves the message where it is.
  if (transfer.size <= kLongStepBytes) {
    PCOMM_RETURN_IF_ERROR(storage->block()->CommitAll());
  }
  transfer.bounce_buffer = std::make_unique<BounceBuffer>(storage);
  transfer.target =
      Buffer::In(storage, BounceBuffer::kPayloadOffset, transfer.size);
  return absl::OkStatus();
}

absl::Status RendezvousReceiver::Begin(InboundMessage& message,
                                       ReceiveRequest& receive) {
  PCOMM_ASSERT(message.stage == InboundStage::kHeld);
  if (receive.mode == ReceiveRequest::Mode::kBuffer) {
    if (!message.has_come_whole()) message.bounce_buffer.reset();
    message.target = receive.buffer;
    message.target.size = message.size;
    message.moved = 0;
    message.cursor = message.target.cursor();
  } else if (receive.mode != ReceiveRequest::Mode::kRemote &&
             message.bounce_buffer == nullptr) {
    PCOMM_RETURN_IF_ERROR(MakeBounceBuffer(message));
    message.cursor = message.target.cursor();
  }
  receive.held = MessageRef(message);
  const int peer = message.key.peer;
  if (message.has_come_whole()) Add(receive.held);
  Carrier& carrier = peers_.CarrierTo(peer);
  const bool is_exposure = receive.mode == ReceiveRequest::Mode::kRemote;
  if (!message.memory_key.empty() && (is_exposure || carrier.shares_memory())) {
    message.source = carrier.Attach(peer, message.memory_key, message.size)
                         .value_or(nullptr);
  }

  if (is_exposure) {
    message.stage = InboundStage::kExposed;
    // An answer holds up its sender's queue until it is accepted.
    if (message.answers_ask)
      control_.Reply(peer, ClearToSend{message.transfer});
    receive.End(absl::OkStatus());
    return absl::OkStatus();
  }

  message.stage = InboundStage::kCommitting;
  message.receive = &receive;
  if (!JoinsABatch(message)) Advance(message);
  if (HasWork(message)) {
    working_.emplace_back(message);
    services_.Add(*this);
  }
  if (!receive.ended() && receive.serial != 0 && !message.has_come_whole()) {
    receive.may_rematch = true;
    rematchable_.Insert(receive);
  }
  return absl::OkStatus();
}

bool RendezvousReceiver::Ready() {
  return !std::ranges::all_of(
      working_, [&](const MessageRef& message) { return AwaitsGet(*message); });
}

Served RendezvousReceiver::Serve() {
  const MessageRef message = std::move(working_.front());
  working_.pop_front();
  if (!HasWork(*message)) return Served::kShortStep;
  if (JoinsABatch(*message)) {
    PullBatch(message);
  } else if (!AwaitsGet(*message)) {
    Advance(*message);
  }
  if (HasWork(*message)) working_.push_back(message);
  return Served::kLongStep;
}

void RendezvousReceiver::Advance(InboundMessage& message) {
  if (message.stage == InboundStage::kCommitting) {
    const Buffer& target = message.target;
    if (!target.is_borrowed() && target.storage->block() != nullptr) {
      const absl::StatusOr<bool> done =
          CommitLongStep(*target.storage->block());
      if (!done.ok()) return Close(message, Outcome::kGivenUp, done.status());
      if (!*done) return;
    }
    if (SourceOf(message) != nullptr ||
        (message.lease.valid() && target.layout == nullptr)) {
      message.stage = InboundStage::kPulling;
    } else if (PrepareGets(message)) {
      message.stage = InboundStage::kGetting;
    } else {
      return Accept(message);
    }
  }
  message.stage == InboundStage::kPulling ? Pull(message) : GetMore(message);
}

void RendezvousReceiver::Pull(InboundMessage& message) {
  const int peer = message.key.peer;
  const size_t size = std::min(message.size - message.moved, kLongStepBytes);
  if (const std::byte* const source = SourceOf(message)) {
    message.cursor.Unpack({source + message.moved, size});
    return NotePulled(message, size);
  }
  LeaseRead read = {message.lease,
                    message.moved,
                    {message.target.data + message.moved, size},
                    message.moved + size == message.size};
  peers_.CarrierTo(peer).ReadLeases(peer, {&read, 1});
  // Otherwise the sender either sends all of it, or has withdrawn it.
  read.is_good ? NotePulled(message, size) : Accept(message);
}

void RendezvousReceiver::PullBatch(const MessageRef& first) {
  const int peer = first->key.peer;
  std::array<MessageRef, LeaseRead::kMostAtOnce> messages = {first};
  size_t count = 1;
  for (; count < messages.size() && !working_.empty() &&
         JoinsABatch(*working_.front()) && working_.front()->key.peer == peer;
       ++count) {
    messages[count] = std::move(working_.front());
    working_.pop_front();
  }
  std::array<LeaseRead, LeaseRead::kMostAtOnce> reads;
  for (size_t i = 0; i < count; ++i) {
    reads[i] = {.lease = messages[i]->lease,
                .into = {messages[i]->target.data, messages[i]->size}};
  }
  peers_.CarrierTo(peer).ReadLeases(peer, {reads.data(), count});
  for (size_t i = 0; i < count; ++i) {
    InboundMessage& message = *messages[i];
    // A message that was suspended and matched anew may be listed twice.
    if (!JoinsABatch(message)) continue;
    reads[i].is_good ? NotePulled(message, message.size) : Accept(message);
  }
}

void RendezvousReceiver::NotePulled(InboundMessage& message, size_t size) {
  message.moved += size;
  if (!message.has_come_whole()) counts_.direct += size;
  if (message.moved == message.size)
    Close(message, Outcome::kReceived, absl::OkStatus());
}

bool RendezvousReceiver::PrepareGets(InboundMessage& transfer) {
  const int peer = transfer.key.peer;
  Carrier& carrier = peers_.CarrierTo(peer);
  const Buffer& target = transfer.target;
  if (transfer.memory_key.empty() || target.layout != nullptr ||
      !(transfer.source_is_borrowed || target.is_borrowed()) ||
      !carrier.CanGet(peer)) {
    return false;
  }
  transfer.source = carrier.Attach(peer, transfer.memory_key, transfer.size)
                        .value_or(nullptr);
  // The key may have shown that the peer takes chunks only.
  if (transfer.source == nullptr || !carrier.CanGet(peer)) return false;
  transfer.landing = SliceOf(Registrable(target), carrier);
  return transfer.landing.has_value();
}

bool RendezvousReceiver::AwaitsGet(const InboundMessage& message) const {
  const int peer = message.key.peer;
  return message.stage == InboundStage::kGetting &&
         (peers_.stopped() ||
          !peers_.CarrierTo(peer).IsFlushed(peer, message.get_mark));
}

void RendezvousReceiver::GetMore(InboundMessage& transfer) {
  if (transfer.moved == transfer.size) {
    transfer.landing.reset();
    transfer.stage = InboundStage::kAccepted;
    counts_.got += transfer.size;
    return control_.Reply(
        transfer.key.peer,
        ClearToSend{.transfer = transfer.transfer, .has_data = 1});
  }
  const Slice part = {transfer.landing->block,
                      transfer.landing->offset + transfer.moved,
                      std::min(transfer.size - transfer.moved, kBytesPerGet)};
  transfer.get_mark = transfer.source->Get(part, transfer.moved);
  transfer.moved += part.size;
}

void RendezvousReceiver::Accept(InboundMessage& transfer) {
  const int peer = transfer.key.peer;
  Registered registered =
      RegisterFor(peer, transfer.target, peers_.CarrierTo(peer));
  transfer.registration = std::move(registered.registration);
  transfer.moved = 0;
  transfer.stage = InboundStage::kAccepted;
  control_.Reply(peer, ClearToSend{transfer.transfer, registered.key});
}

void RendezvousReceiver::OnChunk(int peer, uint64_t id,
                                 std::span<const std::byte> data,
                                 size_t wire_size) {
  const auto found = transfers_.find({peer, id});
  if (found == transfers_.end() ||
      found->second->stage != InboundStage::kAccepted ||
      data.size() > found->second->size - found->second->moved) {
    return peers_.Reject(peer, "a chunk that belongs nowhere");
  }
  InboundMessage& transfer = *found->second;
  transfer.moved += data.size();
  transfer.bytes_saved += BytesSaved(data.size(), wire_size);
  if (transfer.given_up) return;
  transfer.cursor.Unpack(data);
  counts_.staged += data.size();
}

void RendezvousReceiver::On(int peer, const Finished& finished) {
  const MessageRef transfer = Find(peer, finished.transfer);
  if (transfer == nullptr || transfer->stage != InboundStage::kAccepted ||
      (transfer->moved != transfer->size &&
       (transfer->moved != 0 || transfer->registration == nullptr))) {
    return peers_.Reject(peer, "the end of a transfer that is not whole");
  }
  if (transfer->given_up) {
    return Close(*transfer, Outcome::kGivenUp,
                 absl::AbortedError("the transfer was given up"));
  }
  Close(*transfer, Outcome::kReceived, absl::OkStatus());
}

ReceiveRequest* RendezvousReceiver::OnWithdrawal(InboundMessage& transfer,
                                                 Withdrawal::Stage stage) {
  ReceiveRequest* const receive = transfer.receive;
  const bool is_untouched = receive != nullptr && stage != Withdrawal::kBegun &&
                            transfer.stage != InboundStage::kPulling &&
                            !transfer.given_up;
  const bool waits_again =
      is_untouched && (receive->may_rematch || receive->cancelled);
  if (receive != nullptr && !waits_again && !transfer.given_up &&
      stage == Withdrawal::kMayResume) {
    control_.Reply(transfer.key.peer, Resume{transfer.transfer});
    return nullptr;
  }
  if (waits_again) {
    Settle(*receive);
    transfer.receive = nullptr;
    receive->held.reset();
  }
  Close(
      transfer, transfer.given_up ? Outcome::kGivenUp : Outcome::kWithdrawn,
      transfer.stage == InboundStage::kExposed
          ? absl::FailedPreconditionError("its owner has reclaimed the region")
          : absl::AbortedError("the sender gave the message up"));
  return waits_again ? receive : nullptr;
}

bool RendezvousReceiver::CanSuspend(const ReceiveRequest& receive) {
  // A receive that took its message from a probe was never posted.
  return receive.mode == ReceiveRequest::Mode::kBounceBuffer &&
         receive.held != nullptr && IsCopying(*receive.held) &&
         (receive.may_rematch || receive.serial == 0);
}

void RendezvousReceiver::Suspend(InboundMessage& message) {
  PCOMM_ASSERT(IsCopying(message));
  message.stage = InboundStage::kHeld;
  message.receive = nullptr;
}

void RendezvousReceiver::GiveUp(InboundMessage& message) {
  if (message.stage != InboundStage::kAccepted) {
    Close(message, Outcome::kGivenUp,
          absl::AbortedError("the transfer was given up"));
  } else if (!std::exchange(message.given_up, true)) {
    control_.Reply(message.key.peer, Halt{message.transfer});
  }
}

void RendezvousReceiver::Fail(InboundMessage& message,
                              const absl::Status& status) {
  if (message.registration != nullptr) {
    peers_.Shield(message.key.peer, message.target.storage,
                  message.registration.get());
  }
  Close(message, Outcome::kRefused, status);
}

void RendezvousReceiver::Close(InboundMessage& message, Outcome outcome,
                               const absl::Status& status) {
  if (message.stage == InboundStage::kOver) return;
  const MessageRef alive(message);
  const int peer = message.key.peer;
  const bool was_exposed = message.stage == InboundStage::kExposed;
  if (message.is_under_way() && outcome == Outcome::kReceived &&
      !message.has_come_whole()) {
    const TrafficCounters::Entry traffic(peers_.telemetry().traffic(), peer,
                                         TrafficCounters::kTagged);
    CountMessage(traffic.received(), message.size, message.bytes_saved);
  }
  if (message.stage == InboundStage::kGetting && !peers_.stopped())
    message.source->StopGetting();
  message.landing.reset();
  transfers_.erase(KeyOf(message));
  message.stage = InboundStage::kOver;
  message.why_over = status;
  message.source.reset();
  message.registration.reset();
  message.target = {};

  std::unique_ptr<BounceBuffer> bounce_buffer =
      std::move(message.bounce_buffer);
  if (ReceiveRequest* const receive = std::exchange(message.receive, nullptr)) {
    if (status.ok() && receive->mode != ReceiveRequest::Mode::kBuffer) {
      if (receive->buffer.truncates) {
        receive->FillWithFrontOf({bounce_buffer->payload(), message.size});
      } else {
        receive->bounce_buffer = std::move(bounce_buffer);
      }
    }
    receive->held.reset();
    Settle(*receive);
    receive->End(status);
  }
  if (was_exposed) {
    control_.Release(peer, message.transfer, outcome);
  } else if (!message.has_come_whole()) {
    control_.Reply(peer, Closed{message.transfer, outcome});
  }
}

[[gnu::noinline]] void RendezvousReceiver::Overtake(const MatchKey& key,
                                                    uint64_t serial) {
  while (ReceiveRequest* const older = rematchable_.Find(key)) {
    if (older->serial > serial) return;
    Settle(*older);
  }
}

void RendezvousReceiver::Settle(ReceiveRequest& receive) {
  if (std::exchange(receive.may_rematch, false)) rematchable_.Erase(receive);
}

}  // namespace pcomm::internal
