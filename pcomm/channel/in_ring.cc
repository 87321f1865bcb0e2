#include "pcomm/channel/in_ring.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/assertion.h"
#include "pcomm/base/fence.h"
#include "pcomm/base/platform.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/channel/coded_reader.h"
#include "pcomm/channel/compression/unpacker.h"
#include "pcomm/channel/frames.h"
#include "pcomm/channel/ring_memory.h"
#include "pcomm/channel/type_cache.h"
#include "pcomm/memory/budget.h"
#include "pcomm/peer/peer_table.h"
#include "pcomm/progress/progress.h"
#include "pcomm/progress/services.h"
#include "pcomm/progress/waitable.h"
#include "pcomm/ring/layout.h"
#include "pcomm/ring/port.h"
#include "pcomm/ring/ring.h"

namespace pcomm::internal {
namespace {

// Beside a slot this large, a packet for its credit costs less than the
// sender's idle time.
constexpr size_t kSlotWorthAPacket = 256 << 10;

}  // namespace

absl::StatusOr<std::unique_ptr<InRing>> InRing::Create(
    PeerTable& peers, int peer, const OpenFrame& request, SharedType type,
    const RingLayout& layout, Budget& budget) {
  Carrier& carrier = peers.CarrierTo(peer);
  auto ring =
      absl::WrapUnique(new InRing(peers, peer, request, std::move(type)));
  const RingFootprint footprint(layout, request.coding, carrier);
  if (!ring->is_link_) {
    PCOMM_ASSIGN_OR_RETURN(ring->charge_, budget.ChargeFor(footprint.cost()));
  }
  if (carrier.shares_memory()) {
    PCOMM_RETURN_IF_ERROR(ring->MapSendersMemory(request, layout));
  } else {
    PCOMM_ASSIGN_OR_RETURN(ring->block_,
                           carrier.Allocate(footprint.block_size()));
    ring->reader_ = RingReader(layout, ring->block_->data());
  }
  return ring;
}

absl::Status InRing::MapSendersMemory(const OpenFrame& request,
                                      const RingLayout& layout) {
  Carrier& carrier = peers_.CarrierTo(peer_);
  PCOMM_ASSIGN_OR_RETURN(remote_,
                         carrier.Attach(peer_, request.key, layout.size()));
  if (std::bit_cast<uintptr_t>(remote_->mapped()) % kCacheLine != 0) {
    return absl::DataLossError("its ring is not aligned");
  }
  reader_ = RingReader(layout, remote_->mapped());
  mapped_ = true;
  if (request.shared_slots_key.empty()) return absl::OkStatus();
  PCOMM_ASSIGN_OR_RETURN(shared_slots_memory_,
                         carrier.Attach(peer_, request.shared_slots_key,
                                        request.shared_slots_size));
  shared_slots_ = {shared_slots_memory_->mapped(), request.shared_slots_size};
  return absl::OkStatus();
}

absl::StatusOr<bool> InRing::PrepareAndGrant() {
  GrantFrame grant = {.ring = id_};
  if (!mapped_) {
    PCOMM_ASSIGN_OR_RETURN(const bool committed, CommitLongStep(*block_));
    if (!committed) return false;
    Carrier& carrier = peers_.CarrierTo(peer_);
    if (const RingFootprint footprint(reader_.layout(), coding_, carrier);
        footprint.packs()) {
      PCOMM_ASSIGN_OR_RETURN(
          Unpacker unpacker,
          Unpacker::Create(*footprint.packs(), block_->data()));
      coded_ =
          std::make_unique<CodedReader>(peers_, peer_, std::move(unpacker));
    }
    PCOMM_ASSIGN_OR_RETURN(Registered registered,
                           carrier.Register(peer_, Slice::Of(block_), id_));
    registration_ = std::move(registered.registration);
    grant.key = std::move(registered.key);
  }
  SendFrame(peers_, peer_, std::move(grant));
  return true;
}

InRing::~InRing() {
  Close();
  if (!is_link_) peers_.telemetry().traffic().AddClosed(CountFlow());
  if (mapped_) {
    for (uint32_t slot = 0; slot < reader_.layout().depth; ++slot) {
      SetPoisoned(reader_, slot, false);
    }
  }
  // Only End proves that no put is still on its way.
  if (registration_ != nullptr && !registration_->mediated() && !end_) {
    block_->SetAside();
  }
}

Attempt InRing::TryTakeAgain(uint32_t beat, Delivery& delivery) {
  const Pass pass(*this);
  if (!pass || held_ >= reader_.layout().depth) return Attempt::kNeedsLock;
  if (beat == 0) {
    reader_.PrepareNext();
    // A thread that has just sent is waiting for an answer, not for a stream.
    if (reader_.layout().is_deep() && !HasMarked() && !reader_.NextHasCome()) {
      FallBehind();
    }
  }
  // Detours are rare unless a message is held.
  if (held_ == 0 && !IsThorough(beat) && !reader_.NextHasCome()) {
    return Attempt::kAgain;
  }
  const std::optional<Arrival> arrival = reader_.Peek();
  if (!arrival) return Attempt::kAgain;
  if (!IsSound(*arrival)) return Attempt::kNeedsLock;
  reader_.Prefetch(*arrival);
  delivery = Take(*arrival);
  return Attempt::kDone;
}

bool InRing::HasMessage() {
  Seize();
  return reader_.Peek().has_value();
}

absl::StatusOr<std::optional<Delivery>> InRing::TakeNext(Nanos start) {
  Seize();
  std::optional<Arrival> arrival = reader_.Peek();
  if (!arrival) return std::nullopt;
  std::string offence;
  if (const absl::Status unpacked = Unpack(*arrival); !unpacked.ok()) {
    offence = absl::StrCat("a damaged message (", unpacked.message(), ")");
  } else if (!IsSound(*arrival)) {
    offence =
        absl::StrCat("a message of ", arrival->count,
                     " elements in a slot for ", reader_.layout().capacity);
  } else {
    Delivery delivery = Take(*arrival);
    TraceReceive(start, delivery.count * reader_.layout().element_size);
    return delivery;
  }
  peers_.Reject(peer_, offence);
  return absl::DataLossError(absl::StrCat("rank ", peer_, " sent ", offence));
}

absl::Status InRing::Unpack(Arrival& arrival) {
  if (coded_ == nullptr) return absl::OkStatus();
  PCOMM_ASSIGN_OR_RETURN(const std::optional<size_t> pack_size,
                         coded_->Read(arrival, reader_.sequence() + 1));
  if (pack_size) {
    bytes_saved_ +=
        static_cast<int64_t>(reader_.layout().MessageSize(arrival.count)) -
        static_cast<int64_t>(*pack_size);
  }
  return absl::OkStatus();
}

Flow InRing::CountFlow() {
  Seize();
  return {.peer = Rank(peer_),
          .channel = name_,
          .received = {reader_.sequence(), reader_.bytes(),
                       reader_.bytes() - bytes_saved_}};
}

uint32_t InRing::held() {
  Seize();
  return held_;
}

uint32_t InRing::CountDeferredCredits() {
  if (deferred_credits_ > 0 && !peers_.stopped()) {
    deferred_credits_ = std::min<size_t>(
        deferred_credits_, peers_.CarrierTo(peer_).CountDeferred(peer_));
  }
  return deferred_credits_;
}

void InRing::SendCredit(uint32_t slot, bool hurry) {
  if (!wanted() || complete()) return;
  // A credit can usually ride on the reply, for nothing. It may wait for that
  // while the sender has at least half its slots, and one for certain.
  const RingLayout& layout = reader_.layout();
  const uint32_t deferred = CountDeferredCredits() + 1;
  hurry = hurry || layout.stride >= kSlotWorthAPacket ||
          2 * deferred > layout.depth || deferred + held_ > layout.depth;
  deferred_credits_ = hurry ? 0 : deferred;
  SendFrame(peers_, peer_, CreditFrame{id_, slot, reader_.NumberIn(slot)},
            hurry ? Urgency::kNow : Urgency::kDeferred);
}

void InRing::RelieveSender() {
  if (deferred_credits_ > 0 && !peers_.stopped() &&
      CountDeferredCredits() + held_ >= reader_.layout().depth) {
    peers_.CarrierTo(peer_).SendDeferred(peer_);
    deferred_credits_ = 0;
  }
}

void InRing::RingDoorbell() {
  reader_.writer_doorbell().store(kSilent);
  SendFrame(peers_, peer_, CreditBellFrame{id_});
}

void InRing::Settle() {
  Seize();
  PCOMM_ASSERT(held_ > 0);
  --held_;
}

absl::Status InRing::FinalStatus() const {
  if (!end_) return loss_;
  if (end_->sent != reader_.sequence()) {
    return absl::DataLossError(absl::StrCat(
        end_->sent, " messages were sent, but ", reader_.sequence(), " came"));
  }
  return end_->ending == Ending::kClosed
             ? absl::OutOfRangeError("the sender has closed its end")
             : absl::AbortedError("the sender was dropped without Close");
}

void InRing::OfferGate() {
  if (mapped_ && wanted() && !complete() && peers_.opens_gates()) {
    Offer(Listing::kUnlisted);
  }
}

Arming InRing::Arm() {
  if (!mapped_) {
    return registration_ != nullptr && registration_->mediated()
               ? Arming::kArmed
               : Arming::kMustPoll;
  }
  reader_.reader_doorbell().store(kArmed, std::memory_order_relaxed);
  return Arming::kNeedsFence;
}

void InRing::Disarm() {
  if (mapped_ && wanted()) reader_.reader_doorbell().store(kSilent);
}

void InRing::Retire() {
  Close();
  role_ = Role::kRetired;
  user_.Signal();
}

void InRing::Stop(Ending ending) {
  Retire();
  stop_reason_ = ending;
  SendFrame(peers_, peer_, StopFrame{id_, ending, reader_.sequence()});
  // After the frame, so that a sender which sees this finds the frame too.
  if (mapped_) reader_.reader_doorbell().store(kStopped);
}

void InRing::SendRelease() {
  if (end_) SendFrame(peers_, peer_, ReleaseFrame{id_}, Urgency::kDeferred);
}

void InRing::OnEnd(const EndFrame& frame, InRing* successor) {
  Close();
  end_ = frame;
  if (successor == nullptr) return;
  if (wanted()) {
    successor_ = successor;
    successor->role_ = Role::kWanted;
    successor->user_.channel = user_.channel;
  } else {
    successor->Stop(stop_reason_);
  }
}

void InRing::OnLost(const absl::Status& status) {
  Close();
  loss_ = status;
}

}  // namespace pcomm::internal
