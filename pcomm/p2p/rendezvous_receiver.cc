#include "pcomm/p2p/rendezvous_receiver.h"

#include "pcomm/base/status_macros.h"
#include "pcomm/p2p/direct.h"

namespace pcomm::internal {

bool RendezvousReceiver::Add(const std::shared_ptr<InboundMessage>& transfer) {
  return transfers_
      .try_emplace({transfer->key.source, transfer->transfer}, transfer)
      .second;
}

std::shared_ptr<InboundMessage> RendezvousReceiver::Find(int peer,
                                                         uint64_t transfer) {
  const auto found = transfers_.find({peer, transfer});
  return found == transfers_.end() ? nullptr : found->second;
}

std::vector<std::shared_ptr<InboundMessage>> RendezvousReceiver::All(
    std::optional<int> peer) const {
  std::vector<std::shared_ptr<InboundMessage>> all;
  for (auto at = transfers_.lower_bound({peer.value_or(0), 0});
       at != transfers_.end() &&
       at->first.first == peer.value_or(at->first.first);
       ++at) {
    all.push_back(at->second);
  }
  return all;
}

absl::Status RendezvousReceiver::MakeBounceBuffer(InboundMessage& transfer) {
  if (transfer.size <= kEagerLimit) {
    transfer.bounce_buffer = std::make_unique<BounceBuffer>(transfer.size);
    return absl::OkStatus();
  }
  PCOMM_ASSIGN_OR_RETURN(
      std::shared_ptr<Storage> storage,
      Storage::Allocate(peers_.CarrierTo(transfer.key.source), budget_,
                        BounceBuffer::kPayloadOffset + transfer.size));
  transfer.part = {storage, BounceBuffer::kPayloadOffset, transfer.size};
  transfer.bounce_buffer = std::make_unique<BounceBuffer>(std::move(storage));
  return absl::OkStatus();
}

std::unique_ptr<RemoteMemory> RendezvousReceiver::Attach(
    const InboundMessage& transfer) {
  if (transfer.memory_key.empty()) return nullptr;
  const int peer = transfer.key.source;
  return peers_.CarrierTo(peer)
      .Attach(peer, transfer.memory_key, transfer.size)
      .value_or(nullptr);
}

absl::Status RendezvousReceiver::Begin(InboundMessage& transfer,
                                       ReceiveRequest& receive) {
  Bytes sink = receive.bytes;
  if (receive.mode == ReceiveRequest::Mode::kBuffer) {
    transfer.part = {receive.part.storage, receive.part.offset, transfer.size};
  } else if (receive.mode != ReceiveRequest::Mode::kRemote) {
    PCOMM_RETURN_IF_ERROR(MakeBounceBuffer(transfer));
    sink = {transfer.bounce_buffer->payload(), transfer.size};
  }
  receive.held = transfer.shared_from_this();
  transfer.window = Attach(transfer);
  const int peer = transfer.key.source;
  if (receive.mode == ReceiveRequest::Mode::kRemote) {
    transfer.stage = InboundMessage::Stage::kExposed;
    // An answer holds up its sender's queue until it is accepted.
    if (transfer.answers_ask)
      control_.Reply(peer, ClearToSend{transfer.transfer});
    receive.End(absl::OkStatus());
    return absl::OkStatus();
  }
  transfer.stage = InboundMessage::Stage::kMoving;
  transfer.receive = &receive;
  if (transfer.window != nullptr &&
      ReadThrough(*transfer.window, 0, transfer.size, sink, counts_)) {
    Close(transfer, Outcome::kReceived, absl::OkStatus());
    return absl::OkStatus();
  }
  transfer.cursor = Cursor(sink);
  ClearToSend note = {transfer.transfer};
  OpenTo(peers_.CarrierTo(peer), peer, transfer.part, transfer.opening,
         note.key);
  control_.Reply(peer, note);
  return absl::OkStatus();
}

void RendezvousReceiver::OnChunk(int peer, uint64_t id,
                                 std::span<const std::byte> data) {
  const auto found = transfers_.find({peer, id});
  if (found == transfers_.end() ||
      found->second->stage != InboundMessage::Stage::kMoving ||
      data.size() > found->second->size - found->second->landed) {
    return peers_.Reject(peer, "a chunk that belongs nowhere");
  }
  InboundMessage& transfer = *found->second;
  transfer.landed += data.size();
  if (transfer.given_up) return;
  transfer.cursor.Spread(data);
  counts_.staged += data.size();
}

void RendezvousReceiver::On(int peer, const Finished& note) {
  const std::shared_ptr<InboundMessage> transfer = Find(peer, note.transfer);
  if (transfer == nullptr ||
      transfer->stage != InboundMessage::Stage::kMoving ||
      (transfer->landed != transfer->size &&
       (transfer->landed != 0 || transfer->opening == nullptr))) {
    return peers_.Reject(peer, "the end of a transfer that is not whole");
  }
  if (transfer->given_up) {
    return Close(*transfer, Outcome::kGivenUp,
                 absl::AbortedError("the transfer was given up"));
  }
  Close(*transfer, Outcome::kReceived, absl::OkStatus());
}

void RendezvousReceiver::GiveUp(InboundMessage& transfer) {
  if (!std::exchange(transfer.given_up, true)) {
    control_.Reply(transfer.key.source, Halt{transfer.transfer});
  }
}

void RendezvousReceiver::Close(InboundMessage& transfer, Outcome outcome,
                               const absl::Status& status) {
  const std::shared_ptr<InboundMessage> alive = transfer.shared_from_this();
  const int peer = transfer.key.source;
  const InboundMessage::Stage stage =
      std::exchange(transfer.stage, InboundMessage::Stage::kOver);
  if (stage == InboundMessage::Stage::kOver) return;
  transfers_.erase({peer, transfer.transfer});
  transfer.why_over = status;
  if (stage == InboundMessage::Stage::kMoving &&
      outcome == Outcome::kReceived) {
    const TrafficCounters::Entry account(peers_.telemetry().traffic(), peer,
                                         TrafficCounters::kTagged);
    CountMessage(account.received(), transfer.size);
  }
  transfer.window.reset();
  transfer.opening.reset();
  transfer.part = {};
  std::unique_ptr<BounceBuffer> bounce_buffer =
      std::move(transfer.bounce_buffer);
  if (ReceiveRequest* const receive =
          std::exchange(transfer.receive, nullptr)) {
    if (status.ok()) receive->bounce_buffer = std::move(bounce_buffer);
    receive->held.reset();
    control_.OnLanded(*receive);
    receive->End(status);
  }
  if (stage == InboundMessage::Stage::kExposed) {
    control_.Release(peer, transfer.transfer, outcome);
  } else {
    control_.Reply(peer, Closed{transfer.transfer, outcome});
  }
}

}  // namespace pcomm::internal
