#include "pcomm/channel/out_ring.h"

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "pcomm/base/assertion.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/platform.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/channel/coded_writer.h"
#include "pcomm/channel/compression/coding.h"
#include "pcomm/channel/compression/packer.h"
#include "pcomm/channel/frames.h"
#include "pcomm/channel/ring_memory.h"
#include "pcomm/channel/sender_protocol.h"
#include "pcomm/memory/storage.h"
#include "pcomm/peer/group_kind.h"
#include "pcomm/peer/group_table.h"
#include "pcomm/peer/peer_table.h"
#include "pcomm/progress/progress.h"
#include "pcomm/progress/waitable.h"
#include "pcomm/ring/layout.h"
#include "pcomm/ring/port.h"
#include "pcomm/ring/ring.h"
#include "pcomm/telemetry/traffic_counters.h"

namespace pcomm::internal {

std::string LabelOfSender(int rank, std::string_view name, int peer) {
  std::string title = "channel " + Quoted(name);
  if (name == TrafficCounters::kTicket) title = "ticket channel";
  if (name == TrafficCounters::kTagged) title = "the link";
  return absl::StrCat("rank ", rank, ", ", title, " to rank ", peer);
}

OutRing::OutRing(PeerTable& peers, int peer, const OpenFrame& request,
                 RingMemory memory, RingExtras extras)
    : peers_(peers),
      id_(request.ring),
      group_(request.group),
      peer_(peer),
      is_link_(request.purpose == Purpose::kLink),
      name_(request.account_name()),
      extras_(std::move(extras)),
      protocol_(peers.CarrierTo(peer).shares_memory()),
      charge_(std::move(memory.charge)),
      block_(std::move(memory.block)),
      coding_(request.coding.may_pack()
                  ? std::make_unique<const Coding>(request.coding)
                  : nullptr) {
  PCOMM_ASSERT(block_->committed());
  if (extras_.excuses_losses) ExcuseLosses();
  writer_ = RingWriter(memory.layout, block_->data());
}

absl::StatusOr<std::unique_ptr<OutRing>> OutRing::Open(PeerTable& peers,
                                                       int peer,
                                                       OpenFrame request,
                                                       RingMemory memory,
                                                       RingExtras extras) {
  Carrier& carrier = peers.CarrierTo(peer);
  auto ring = absl::WrapUnique(
      new OutRing(peers, peer, request, std::move(memory), std::move(extras)));
  const RingLayout& layout = ring->writer_.layout();
  if (const RingFootprint footprint(layout, request.coding, carrier);
      footprint.packs()) {
    PCOMM_ASSIGN_OR_RETURN(Packer packer, Packer::Create(*footprint.packs(),
                                                         ring->block_->data()));
    ring->coded_ = std::make_unique<CodedWriter>(
        peers, peer, request.ring, ring->block_, std::move(packer));
  }
  // A peer that is gone must be given no memory; OnLost follows.
  if (peers.IsGone(peer)) return ring;

  if (carrier.shares_memory()) {
    PCOMM_ASSIGN_OR_RETURN(
        Registered registered,
        carrier.Register(peer, Slice::Of(ring->block_), request.ring));
    request.key = std::move(registered.key);
  }
  if (const std::shared_ptr<Storage>& slots = ring->extras_.shared_slots) {
    PCOMM_ASSIGN_OR_RETURN(
        Registered registered,
        carrier.Register(peer, Slice::Of(slots->block()), request.ring));
    request.shared_slots_key = std::move(registered.key);
    request.shared_slots_size = slots->block()->size();
  }
  ring->mapped_ = carrier.shares_memory();
  request.capacity = layout.capacity;
  request.depth = layout.depth;
  SendFrame(peers, peer, std::move(request));
  return ring;
}

OutRing::~OutRing() {
  Close();
  if (!is_link_) peers_.telemetry().traffic().AddClosed(CountFlow());
  if (!mapped_) {
    if (!protocol_.released()) peers_.Quarantine(peer_, block_);
    return;
  }
  for (uint32_t slot = 0; slot < writer_.layout().depth; ++slot) {
    SetPoisoned(writer_, slot, false);
  }
  if (protocol_.released()) return;
  // Even a rank that has left may hold a message.
  block_->SetAside();
  if (extras_.shared_slots != nullptr)
    extras_.shared_slots->block()->SetAside();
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
  PCOMM_ASSERT(!protocol_.ending() && count <= writer_.layout().capacity);
  Seize();
  const Nanos start = peers_.telemetry().StartOfSlice();
  Publication change = Publish(slot, count);
  if (coded_ == nullptr) {
    Transmit(change);
  } else {
    bytes_saved_ += static_cast<int64_t>(change.size);
    bytes_saved_ -= static_cast<int64_t>(coded_->Write(
        remote_.get(), slot, {writer_.sequence(), count}, change));
    if (remote_ == nullptr) staged_.push_back(change);
  }
  TraceSend(start, count * writer_.layout().element_size);
  return writer_.sequence();
}

void OutRing::Settle() {
  Seize();
  PCOMM_ASSERT(loans_ > 0);
  --loans_;
}

bool OutRing::RingDoorbell(uint64_t doorbell) {
  if (doorbell == kArmed &&
      writer_.reader_doorbell().compare_exchange_strong(doorbell, kSilent)) {
    SendFrame(peers_, peer_, MessageBellFrame{id_});
  }
  return doorbell != kStopped;
}

void OutRing::OfferGate() {
  if (mapped_ && !protocol_.ending() && peers_.opens_gates()) {
    Offer(Listing::kListed);
  }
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
  if (protocol_.ending()) return;
  successor_ = successor;
  Apply(protocol_.End(ending));
  user_.Signal();
}

absl::Status OutRing::ReportFailure() {
  reported_ = true;
  return InContext(label(), protocol_.failure());
}

void OutRing::Apply(const SenderProtocol::Actions& actions) {
  if (protocol_.ending()) Close();
  if (!actions.offence.empty()) peers_.Reject(peer_, actions.offence);
  if (actions.send_end) {
    SendFrame(
        peers_, peer_,
        EndFrame{id_, *protocol_.ending(), writer_.sequence(), successor_},
        Urgency::kAfterWrites);
  }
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

void OutRing::On(const GrantFrame& frame) {
  const SenderProtocol::Actions granted = protocol_.OnGrant();
  if (!mapped_ && granted.offence.empty()) {
    Carrier& carrier = peers_.CarrierTo(peer_);
    absl::StatusOr<std::unique_ptr<RemoteMemory>> remote = carrier.Attach(
        peer_, frame.key,
        RingFootprint(writer_.layout(), coding(), carrier).block_size());
    if (remote.ok()) {
      remote_ = *std::move(remote);
      for (const Publication& change : std::exchange(staged_, {})) {
        remote_->Write(block_, change);
      }
    } else {
      Apply(protocol_.Fail(remote.status(), writer_.sequence(), 0));
    }
  }
  Apply(granted);
}

// The next three close the gate first, so that no thread sends while the
// messages are counted.

void OutRing::On(const RefuseFrame& frame) {
  Close();
  Apply(protocol_.OnRefuse(InContext(absl::StrCat("rank ", peer_, " refused"),
                                     frame.cause.ToError()),
                           writer_.sequence()));
}

void OutRing::On(const StopFrame& frame) {
  Close();
  Apply(protocol_.OnStop(StatusOfStop(frame.ending), writer_.sequence(),
                         frame.received));
}

void OutRing::OnLost(const absl::Status& status) {
  Close();
  protocol_.OnLost(status, writer_.sequence(),
                   writer_.sequence() - writer_.CountUnfreed());
}

absl::Status OutRing::StatusOfStop(Ending ending) const {
  if (ending == Ending::kClosed) {
    return absl::OutOfRangeError("the receiver has closed its end");
  }
  if (ending == Ending::kDropped) {
    return absl::AbortedError("the receiver was dropped without Close");
  }
  if (ending == Ending::kGroupDropped &&
      extras_.group_kind != GroupKind::kUser) {
    return DroppedGroupError(peer_);
  }
  return absl::UnavailableError(absl::StrCat(
      "rank ", peer_, " left the job or the group without opening its end"));
}

void OutRing::On(const CreditFrame& frame) {
  if (mapped_ || frame.slot >= writer_.layout().depth) {
    return peers_.Reject(peer_, "a credit for no slot");
  }
  writer_.credit(frame.slot).store(frame.sequence, std::memory_order_relaxed);
  if (coded_ != nullptr) coded_->OnCredit();
}

void OutRing::On(const PaceFrame& frame) {
  if (coded_ != nullptr) coded_->On(frame);
}

void OutRing::On(const ReleaseFrame& /*frame*/) {
  Apply(protocol_.OnRelease());
}

}  // namespace pcomm::internal
