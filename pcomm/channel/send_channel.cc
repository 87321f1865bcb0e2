#include "pcomm/channel/send_channel.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/options.h"
#include "pcomm/base/platform.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/channel/channel_name.h"
#include "pcomm/channel/channels.h"
#include "pcomm/channel/compression/coding.h"
#include "pcomm/channel/frames.h"
#include "pcomm/channel/message_type.h"
#include "pcomm/channel/out_ring.h"
#include "pcomm/channel/ring_memory.h"
#include "pcomm/channel/sender_protocol.h"
#include "pcomm/peer/peer_table.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/progress/progress.h"
#include "pcomm/ring/layout.h"
#include "pcomm/telemetry/tracer.h"
#include "pcomm/telemetry/wait_description.h"

namespace pcomm::internal {
namespace {

// Returns OK, or why `ring` takes no more messages.
absl::Status CheckOpen(const PeerTable& peers, OutRing& ring) {
  if (!ring.protocol().ending()) return absl::OkStatus();
  PCOMM_RETURN_IF_ERROR(InContext(ring.label(), peers.own_status()));
  PCOMM_RETURN_IF_ERROR(ring.ReportFailure());
  return InContext(ring.label(), absl::FailedPreconditionError(
                                     "the Sender was closed or dropped"));
}

}  // namespace

absl::Status SendChannel::Open(int peer, const OpenFrame& request,
                               const ChannelOptions& options,
                               RingExtras extras) {
  PCOMM_RETURN_IF_ERROR(CheckCoding(request.type.element, request.coding));
  const ChannelName name = {request.group, request.name, peer};
  const bool named = request.purpose == Purpose::kNamed;
  if (named && !channels_.outbound.TakeName(name)) {
    return absl::AlreadyExistsError(
        "the name is in use; close its sender, or choose another");
  }
  extras.group_kind = group_->kind();
  const absl::StatusOr<OutRing*> ring =
      OpenRing(peer, request, options, std::move(extras), kDoNotWait);
  if (!ring.ok()) {
    if (named) channels_.outbound.FreeName(name);
    return ring.status();
  }
  ring_ = *ring;
  holds_name_ = named;
  type_ = channels_.inbound.types().Share(request.type);
  // Ranks that open channels to each other grant them as they go.
  channels_.progress.Advance();
  return absl::OkStatus();
}

absl::StatusOr<OutRing*> SendChannel::OpenRing(int peer,
                                               const OpenFrame& request,
                                               const ChannelOptions& options,
                                               RingExtras extras,
                                               const Deadline& deadline) {
  PCOMM_ASSIGN_OR_RETURN(const RingLayout layout,
                         LayoutOf(request.type, options));
  PCOMM_RETURN_IF_ERROR(channels_.peers.own_status());
  PCOMM_RETURN_IF_ERROR(group_->revocation());
  PCOMM_ASSIGN_OR_RETURN(RingMemory memory,
                         channels_.outbound.Allocate(peer, request, layout));
  PCOMM_RETURN_IF_ERROR(channels_.progress.Commit(*memory.block, deadline));
  // Another thread may have left the job meanwhile.
  PCOMM_RETURN_IF_ERROR(channels_.peers.own_status());

  channels_.groups.Contact(*group_, peer);
  PCOMM_ASSIGN_OR_RETURN(
      OutRing* const ring,
      channels_.outbound.Open(peer, request, std::move(memory),
                              std::move(extras)));
  ring->user() = {this, owner_};
  return ring;
}

bool SendChannel::ReserveThroughGate(WaitTimer& timer, uint32_t& slot) {
  OutRing& ring = *ring_;
  if (!ring.open_to_this_thread()) return false;
  const bool waits = timer.deadline().waits();
  if (!waits || ring.IsTickDue()) channels_.progress.Tick(/*blocking=*/waits);
  if (!waits) {
    return ring.TryLendAgain(kThoroughBeat, slot) != Attempt::kNeedsLock;
  }
  if (!channels_.progress.Spin(timer, [&](uint32_t beat) {
        return ring.TryLendAgain(beat, slot);
      })) {
    return false;
  }
  if (timer.start()) ring.CountStall(*timer.start());
  return true;
}

absl::Status SendChannel::Reserve(WaitTimer& timer, uint32_t& slot) {
  Progress& progress = channels_.progress;
  const bool waits = timer.deadline().waits();
  if (waits) {
    const absl::Status waited = progress.Await(*this, timer);
    if (const std::optional<Nanos> start = timer.start()) {
      ring_->CountStall(*start);
      if (Tracer* const tracer = channels_.peers.telemetry().tracer()) {
        tracer->Stalled(*start, ring_->name(), ring_->group(), ring_->peer());
      }
    }
    if (!waited.ok()) {
      return InContext(
          ring_->label() +
              (ring_->protocol().granted()
                   ? ": the receiver has freed no slot"
                   : ": the peer has not yet accepted the channel"),
          waited);
    }
  } else if (Ready()) {
    progress.CountHit();
  } else {
    progress.Advance();
  }

  PCOMM_RETURN_IF_ERROR(CheckOpen(channels_.peers, *ring_));
  if (const std::optional<uint32_t> free = ring_->FindFreeSlot()) {
    ring_->Lend(slot = *free);
  } else if (!group_->revocation().ok()) {
    return group_->revocation();
  } else if (waits) {
    return absl::FailedPreconditionError(absl::StrCat(
        ring_->label(), ": all ", ring_->loans(),
        " slots are on loan, so Reserve would wait for ever; send or drop a "
        "Loan, raise the depth, or call FeedOtherThreads"));
  }
  ring_->OfferGate();
  return absl::OkStatus();
}

absl::Status SendChannel::Grow(size_t capacity, const Deadline& deadline) {
  PCOMM_RETURN_IF_ERROR(CheckOpen(channels_.peers, *ring_));
  if (capacity <= ring_->writer().layout().capacity) return absl::OkStatus();
  absl::Status status = SwitchToSpare(capacity, deadline);
  if (status.ok()) return status;
  // After a wait that gave up, the next Grow finds the same spare ring.
  if (spare_ != nullptr && !GaveUp(status)) DropSpare();
  PCOMM_RETURN_IF_ERROR(group_->revocation());
  PCOMM_RETURN_IF_ERROR(CheckOpen(channels_.peers, *ring_));
  return InContext(
      absl::StrCat(ring_->label(), ", growing to ", capacity, " elements"),
      status);
}

absl::Status SendChannel::SwitchToSpare(size_t capacity,
                                        const Deadline& deadline) {
  if (ring_->loans() > 0) {
    return absl::FailedPreconditionError(
        "a Loan is out; send or drop it first");
  }
  if (spare_ != nullptr && spare_->writer().layout().capacity != capacity) {
    DropSpare();
  }
  if (spare_ == nullptr) {
    PCOMM_ASSIGN_OR_RETURN(
        spare_,
        OpenRing(ring_->peer(),
                 {.purpose = Purpose::kSpare,
                  .group = group_->id(),
                  .name = ring_->name(),
                  .type = *type_,
                  .coding = ring_->coding()},
                 {capacity, static_cast<int>(ring_->writer().layout().depth)},
                 {.group_kind = group_->kind()}, deadline));
  }
  const SenderProtocol& current = ring_->protocol();
  const SenderProtocol& next = spare_->protocol();
  PCOMM_RETURN_IF_ERROR(channels_.progress.Await(
      [&] {
        return current.ending() || next.ending() ||
               !group_->revocation().ok() ||
               (current.granted() && next.granted());
      },
      [&] { return DescribeAs("has not let it grow"); }, deadline));
  PCOMM_RETURN_IF_ERROR(group_->revocation());
  PCOMM_RETURN_IF_ERROR(CheckOpen(channels_.peers, *ring_));
  PCOMM_RETURN_IF_ERROR(next.failure());

  ring_->End(Ending::kOutgrown, spare_->id());
  LetGo(*std::exchange(ring_, std::exchange(spare_, nullptr)));
  return absl::OkStatus();
}

absl::Status SendChannel::Flush(const Deadline& deadline) {
  const int peer = ring_->peer();
  const SenderProtocol& protocol = ring_->protocol();
  Carrier& carrier = channels_.peers.CarrierTo(peer);
  std::optional<uint64_t> mark;
  channels_.progress.Advance();
  const absl::Status waited = channels_.progress.Await(
      [&] {
        if (protocol.ending() || !group_->revocation().ok()) return true;
        if (!protocol.granted()) return false;
        if (!mark) mark = carrier.Flush(peer, Safety::kOnItsWay);
        return carrier.IsFlushed(peer, *mark);
      },
      [&] { return DescribeAs("has not taken all that was sent"); }, deadline);
  if (!waited.ok()) {
    return InContext(
        ring_->label() + (mark ? ": messages are not yet delivered"
                               : ": the peer has not yet accepted the channel"),
        waited);
  }
  PCOMM_RETURN_IF_ERROR(group_->revocation());
  const bool done_before_failure =
      !protocol.failure().ok() && protocol.granted() &&
      protocol.received() == ring_->writer().sequence();
  return done_before_failure ? absl::OkStatus()
                             : CheckOpen(channels_.peers, *ring_);
}

absl::Status SendChannel::Close() {
  absl::Status status;
  if (ring_->protocol().has_lost_messages()) status = ring_->ReportFailure();
  End(Ending::kClosed);
  return status;
}

void SendChannel::End(Ending ending) {
  if (ring_ == nullptr) return;
  if (holds_name_) {
    channels_.outbound.FreeName({group_->id(), ring_->name(), ring_->peer()});
  }
  if (spare_ != nullptr) DropSpare();
  ring_->End(ending);
  LetGo(*std::exchange(ring_, nullptr));
}

void SendChannel::LetGo(OutRing& ring) {
  ring.user().channel = nullptr;
  channels_.outbound.LetGo(ring);
}

void SendChannel::DropSpare() {
  spare_->End(Ending::kDropped);
  LetGo(*std::exchange(spare_, nullptr));
}

bool SendChannel::Ready() {
  return ring_->protocol().ending() || ring_->FindFreeSlot().has_value() ||
         !group_->revocation().ok();
}

bool SendChannel::Stuck() {
  return !feeds_threads_ && ring_->loans() == ring_->writer().layout().depth;
}

WaitDescription SendChannel::Describe() {
  return DescribeAs(ring_->protocol().granted() ? "has freed no slot"
                                                : "has not accepted it");
}

WaitDescription SendChannel::DescribeAs(
    std::string_view what_the_peer_does) const {
  return {
      .what = absl::StrCat("on channel ", Quoted(ring_->name()), " to rank ",
                           ring_->peer(), ", which ", what_the_peer_does),
      .peers = {ring_->peer()}};
}

void SendChannel::Disarm() {
  ring_->Disarm();
  Signal();
}

absl::Status SendLoan(Channels& channels, OutRing& ring, uint32_t slot,
                      size_t count) {
  if (absl::Status open = CheckOpen(channels.peers, ring); !open.ok()) {
    ReturnLoan(ring, slot);
    return open;
  }
  return FinishSend(channels, ring, ring.Send(slot, count));
}

absl::Status FinishSend(Channels& channels, OutRing& ring, uint64_t sequence) {
  const bool reader_goes_on = ring.AnswerDoorbell();
  channels.progress.Advance(reader_goes_on ? Poll::kQuick : Poll::kFull);
  ring.Settle();
  const SenderProtocol& protocol = ring.protocol();
  return protocol.failure().ok() || sequence <= protocol.received()
             ? absl::OkStatus()
             : ring.ReportFailure();
}

void ReturnLoan(OutRing& ring, uint32_t slot) {
  ring.TakeBack(slot);
  ring.Settle();
  ring.user().Signal();
}

}  // namespace pcomm::internal
