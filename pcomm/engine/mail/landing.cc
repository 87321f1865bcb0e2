#include "pcomm/engine/mail/landing.h"

#include "pcomm/base/status_macros.h"
#include "pcomm/engine/mail/direct.h"

namespace pcomm::internal {

bool Landing::Add(const std::shared_ptr<Incoming>& transfer) {
  return transfers_
      .try_emplace({transfer->address.source, transfer->transfer}, transfer)
      .second;
}

std::shared_ptr<Incoming> Landing::Find(int peer, uint64_t transfer) {
  const auto found = transfers_.find({peer, transfer});
  return found == transfers_.end() ? nullptr : found->second;
}

std::vector<std::shared_ptr<Incoming>> Landing::All(
    std::optional<int> peer) const {
  std::vector<std::shared_ptr<Incoming>> all;
  for (auto at = transfers_.lower_bound({peer.value_or(0), 0});
       at != transfers_.end() &&
       at->first.first == peer.value_or(at->first.first);
       ++at) {
    all.push_back(at->second);
  }
  return all;
}

absl::Status Landing::MakeLetter(Incoming& transfer) {
  if (transfer.size <= kEagerLimit) {
    transfer.letter = std::make_unique<Letter>(transfer.size);
    return absl::OkStatus();
  }
  PCOMM_ASSIGN_OR_RETURN(
      std::shared_ptr<Storage> storage,
      Storage::Allocate(links_.CarrierTo(transfer.address.source), budget_,
                        Letter::kPayloadOffset + transfer.size));
  transfer.part = {storage, Letter::kPayloadOffset, transfer.size};
  transfer.letter = std::make_unique<Letter>(std::move(storage));
  return absl::OkStatus();
}

std::unique_ptr<Window> Landing::Attach(const Incoming& transfer) {
  if (transfer.key.empty()) return nullptr;
  const int peer = transfer.address.source;
  return links_.CarrierTo(peer)
      .Attach(peer, transfer.key, transfer.size)
      .value_or(nullptr);
}

absl::Status Landing::Begin(Incoming& transfer, Receipt& receipt) {
  Bytes sink = receipt.bytes;
  if (receipt.mode == Receipt::Mode::kBuffer) {
    transfer.part = {receipt.part.storage, receipt.part.offset, transfer.size};
  } else if (receipt.mode != Receipt::Mode::kRemote) {
    PCOMM_RETURN_IF_ERROR(MakeLetter(transfer));
    sink = {transfer.letter->payload(), transfer.size};
  }
  receipt.held = transfer.shared_from_this();
  transfer.window = Attach(transfer);
  const int peer = transfer.address.source;
  if (receipt.mode == Receipt::Mode::kRemote) {
    transfer.stage = Incoming::Stage::kExposed;
    // An answer holds up its sender's queue until it is accepted.
    if (transfer.answers_ask) peers_.Reply(peer, AcceptNote{transfer.transfer});
    receipt.End(absl::OkStatus());
    return absl::OkStatus();
  }
  transfer.stage = Incoming::Stage::kMoving;
  transfer.receipt = &receipt;
  if (transfer.window != nullptr &&
      ReadThrough(*transfer.window, 0, transfer.size, sink, counts_)) {
    Close(transfer, Outcome::kReceived, absl::OkStatus());
    return absl::OkStatus();
  }
  transfer.cursor = Cursor(sink);
  AcceptNote note = {transfer.transfer};
  OpenTo(links_.CarrierTo(peer), peer, transfer.part, transfer.opening,
         note.key);
  peers_.Reply(peer, note);
  return absl::OkStatus();
}

void Landing::OnChunk(int peer, uint64_t id, std::span<const std::byte> data) {
  const auto found = transfers_.find({peer, id});
  if (found == transfers_.end() ||
      found->second->stage != Incoming::Stage::kMoving ||
      data.size() > found->second->size - found->second->landed) {
    return links_.Reject(peer, "a chunk that belongs nowhere");
  }
  Incoming& transfer = *found->second;
  transfer.landed += data.size();
  if (transfer.given_up) return;
  transfer.cursor.Spread(data);
  counts_.staged += data.size();
}

void Landing::On(int peer, const SentNote& note) {
  const std::shared_ptr<Incoming> transfer = Find(peer, note.transfer);
  if (transfer == nullptr || transfer->stage != Incoming::Stage::kMoving ||
      (transfer->landed != transfer->size &&
       (transfer->landed != 0 || transfer->opening == nullptr))) {
    return links_.Reject(peer, "the end of a transfer that is not whole");
  }
  if (transfer->given_up) {
    return Close(*transfer, Outcome::kGivenUp,
                 absl::AbortedError("the transfer was given up"));
  }
  Close(*transfer, Outcome::kReceived, absl::OkStatus());
}

void Landing::GiveUp(Incoming& transfer) {
  if (!std::exchange(transfer.given_up, true)) {
    peers_.Reply(transfer.address.source, HaltNote{transfer.transfer});
  }
}

void Landing::Close(Incoming& transfer, Outcome outcome,
                    const absl::Status& status) {
  const std::shared_ptr<Incoming> alive = transfer.shared_from_this();
  const int peer = transfer.address.source;
  const Incoming::Stage stage =
      std::exchange(transfer.stage, Incoming::Stage::kOver);
  if (stage == Incoming::Stage::kOver) return;
  transfers_.erase({peer, transfer.transfer});
  transfer.why_over = status;
  if (stage == Incoming::Stage::kMoving && outcome == Outcome::kReceived) {
    const Ledger::Entry account(links_.instruments().ledger(), peer,
                                Ledger::kTagged);
    CountMessage(account.received(), transfer.size);
  }
  transfer.window.reset();
  transfer.opening.reset();
  transfer.part = {};
  std::unique_ptr<Letter> letter = std::move(transfer.letter);
  if (Receipt* const receipt = std::exchange(transfer.receipt, nullptr)) {
    if (status.ok()) receipt->letter = std::move(letter);
    receipt->held.reset();
    peers_.OnLanded(*receipt);
    receipt->End(status);
  }
  if (stage == Incoming::Stage::kExposed) {
    peers_.Release(peer, transfer.transfer, outcome);
  } else {
    peers_.Reply(peer, ClosedNote{transfer.transfer, outcome});
  }
}

}  // namespace pcomm::internal
