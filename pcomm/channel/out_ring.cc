#include "pcomm/channel/out_ring.h"

#include <algorithm>
#include <atomic>

#include "absl/memory/memory.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/channel/ring_memory.h"

namespace pcomm::internal {

std::string LabelOfSender(int rank, std::string_view name, int peer) {
  std::string title = "channel " + Quoted(name);
  if (name == TrafficCounters::kTicket) title = "ticket channel";
  if (name == TrafficCounters::kTagged) title = "the link";
  return absl::StrCat("rank ", rank, ", ", title, " to rank ", peer);
}

absl::StatusOr<std::unique_ptr<OutRing>> OutRing::Open(
    PeerTable& peers, Budget& budget, int peer, OpenFrame request,
    const RingLayout& layout, const RingExtras& extras) {
  Carrier& carrier = peers.CarrierTo(peer);
  auto ring = absl::WrapUnique(new OutRing(peers, peer, request));
  PCOMM_RETURN_IF_ERROR(ring->Allocate(budget, layout));
  if (carrier.shares_memory()) {
    PCOMM_ASSIGN_OR_RETURN(
        Registered exposed,
        carrier.Expose(peer, Slice::Of(ring->block_), request.ring));
    ring->mapped_ = true;
    request.key = std::move(exposed.key);
  }
  ring->relays_ = extras.relays;
  ring->group_kind_ = extras.group_kind;
  if (extras.shared_slots != nullptr) {
    ring->shared_slots_ = *extras.shared_slots;
    PCOMM_ASSIGN_OR_RETURN(
        Registered exposed,
        carrier.Expose(peer, Slice::Of(ring->shared_slots_), request.ring));
    request.shared_slots_key = std::move(exposed.key);
    request.shared_slots_size = ring->shared_slots_->size();
  }
  request.capacity = layout.capacity;
  request.depth = layout.depth;
  peers.Post(peer, std::move(request));
  return ring;
}

absl::Status OutRing::Allocate(Budget& budget, const RingLayout& layout) {
  Carrier& carrier = peers_.CarrierTo(peer_);
  const RingMemory memory(layout, coding(), carrier);
  if (!is_link_) {
    PCOMM_ASSIGN_OR_RETURN(charge_, budget.ChargeFor(memory.cost()));
  }
  PCOMM_ASSIGN_OR_RETURN(block_, carrier.Allocate(memory.block_size()));
  PCOMM_RETURN_IF_ERROR(block_->CommitAll());
  block_size_ = memory.block_size();
  writer_ = RingWriter(layout, block_->data());
  if (memory.packs()) {
    PCOMM_ASSIGN_OR_RETURN(Packer packer,
                           Packer::Create(*memory.packs(), block_->data()));
    coded_ = std::make_unique<CodedWriter>(peers_, peer_, id_, block_,
                                           std::move(packer));
  }
  return absl::OkStatus();
}

OutRing::~OutRing() {
  Close();
  if (!is_link_) peers_.telemetry().traffic().AddClosed(CountFlow());
  if (!mapped_) return;
  for (uint32_t slot = 0; slot < writer_.layout().depth; ++slot) {
    SetPoisoned(writer_, slot, false);
  }
  // Even a rank that has left may hold a message.
  if (released_) return;
  block_->SetAside();
  if (shared_slots_ != nullptr) shared_slots_->SetAside();
}

absl::Status OutRing::ReportFailure() {
  reported_ = true;
  return InContext(label(), failure_);
}

Attempt OutRing::TryLendAgain(uint32_t beat, uint32_t& slot) {
  const Pass pass(*this);
  const uint32_t depth = writer_.layout().depth;
  if (!pass || loans_ == depth) return Attempt::kNeedsLock;
  // Looking at many slots is slow, and disturbs the reader as it frees them.
  if (!writer_.layout().is_deep() || IsThorough(beat)) {
    const std::optional<uint32_t> free = writer_.AnyFree();
    if (!free) return Attempt::kAgain;
    slot = *free;
  } else if (beat == 0 ? writer_.NextIsFree() : writer_.RunIsFree()) {
    slot = writer_.next();
  } else {
    return Attempt::kAgain;
  }
  Lend(slot);
  return Attempt::kDone;
}

std::optional<uint32_t> OutRing::FindFreeSlot() {
  Seize();
  return writer_.AnyFree();
}

uint32_t OutRing::loans() {
  Seize();
  return loans_;
}

void OutRing::TakeBack(uint32_t slot) {
  Seize();
  if (mapped_) SetPoisoned(writer_, slot, true);
  writer_.TakeBack(slot);
}

uint64_t OutRing::Send(uint32_t slot, size_t count) {
  Seize();
  const Nanos start = peers_.telemetry().StartOfSlice();
  Publication change = Publish(slot, count);
  if (coded_ == nullptr) {
    Transmit(change);
  } else {
    bytes_saved_ += static_cast<int64_t>(change.size);
    bytes_saved_ -= static_cast<int64_t>(coded_->Write(
        window_.get(), slot, {writer_.sequence(), count}, change));
    if (window_ == nullptr) staged_.push_back(change);
  }
  TraceSend(start, count * writer_.layout().element_size);
  return writer_.sequence();
}

void OutRing::CountStall(Nanos start) {
  stalled_.store(stalled_.load(std::memory_order_relaxed) +
                     (peers_.telemetry().Now() - start),
                 std::memory_order_relaxed);
}

Flow OutRing::CountFlow() {
  Seize();
  return {.peer = Rank(peer_),
          .channel = name_,
          .sent = {writer_.sequence(), writer_.bytes(),
                   writer_.bytes() - bytes_saved_,
                   absl::FromChrono(stalled_.load(std::memory_order_relaxed))}};
}

void OutRing::Settle() {
  Seize();
  --loans_;
}

bool OutRing::RingDoorbell(uint64_t doorbell) {
  if (doorbell == kArmed &&
      writer_.reader_doorbell().compare_exchange_strong(doorbell, kSilent)) {
    peers_.Post(peer_, MessageBellFrame{id_});
  }
  return doorbell != kStopped;
}

void OutRing::OfferGate() {
  if (mapped_ && !ending() && peers_.opens_gates()) Offer(Listing::kListed);
}

Arming OutRing::Arm() {
  if (!mapped_) return Arming::kArmed;
  writer_.writer_doorbell().store(kArmed, std::memory_order_relaxed);
  return Arming::kNeedsFence;
}

void OutRing::Disarm() {
  if (mapped_) writer_.writer_doorbell().store(kSilent);
}

void OutRing::End(Ending ending, uint64_t successor) {
  if (ending_) return;
  Close();
  ending_ = ending;
  successor_ = successor;
  PostEndIfDue();
  user_.Signal();
}

void OutRing::PostEndIfDue() {
  if (ending_ && AwaitsGrantToEnd() && (mapped_ || granted_)) {
    peers_.Post(peer_, EndFrame{id_, *ending_, writer_.sequence(), successor_},
                Urgency::kAfterWrites);
    end_posted_ = true;
  }
}

bool OutRing::HasLostMessages() const {
  return !failure_.ok() && !AllWereReceived() && !turned_down_;
}

void OutRing::Fail(const absl::Status& cause, uint64_t received) {
  if (!failure_.ok()) return;
  End(Ending::kDropped);
  received_ = std::min(received, writer_.sequence());
  failure_ = cause;
  if (!AllWereReceived()) {
    failure_ = absl::Status(
        cause.code(),
        absl::StrCat(cause.message(), "; ", writer_.sequence() - received_,
                     " of the messages sent did not reach the receiver"));
  }
}

void OutRing::On(const GrantFrame& frame) {
  if (granted_ || concluded()) return peers_.Reject(peer_, "a second grant");
  granted_ = true;
  if (!mapped_) {
    absl::StatusOr<std::unique_ptr<RemoteMemory>> window =
        peers_.CarrierTo(peer_).Attach(peer_, frame.key, block_size_);
    if (window.ok()) {
      window_ = *std::move(window);
      for (const Publication& change : std::exchange(staged_, {})) {
        window_->Write(block_, change);
      }
    } else {
      Fail(window.status(), 0);
    }
  }
  PostEndIfDue();
}

void OutRing::On(const RefuseFrame& frame) {
  if (granted_) {
    return peers_.Reject(peer_, "a refusal that makes no sense");
  }
  released_ = true;
  Fail(InContext(absl::StrCat("rank ", peer_, " refused"),
                 frame.cause.ToError()),
       0);
}

void OutRing::On(const CreditFrame& frame) {
  if (mapped_ || frame.slot >= writer_.layout().depth) {
    return peers_.Reject(peer_, "a credit for no slot");
  }
  writer_.credit(frame.slot).store(frame.sequence, std::memory_order_relaxed);
  if (coded_ != nullptr) coded_->OnCredit();
}

void OutRing::On(const StopFrame& frame) {
  absl::Status cause;
  if (frame.ending == Ending::kClosed) {
    cause = absl::OutOfRangeError("the receiver has closed its end");
  } else if (frame.ending == Ending::kDropped) {
    cause = absl::AbortedError("the receiver was dropped without Close");
  } else if (frame.ending == Ending::kGroupDropped &&
             group_kind_ != GroupKind::kUser) {
    cause = absl::AbortedError(
        absl::StrCat("rank ", peer_, " has dropped the group"));
  } else {
    cause = absl::UnavailableError(absl::StrCat(
        "rank ", peer_, " left the job or the group without opening its end"));
  }
  turned_down_ = !absl::IsUnavailable(cause);
  Fail(cause, frame.received);
}

void OutRing::On(const ReleaseFrame& /*frame*/) {
  if (!end_posted_) return peers_.Reject(peer_, "a release before the end");
  released_ = true;
}

void OutRing::OnLost(const absl::Status& status) {
  if (concluded()) return;
  lost_ = true;
  Close();
  Fail(status, writer_.sequence() - writer_.CountUnfreed());
}

}  // namespace pcomm::internal
