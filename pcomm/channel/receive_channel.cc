#include "pcomm/channel/receive_channel.h"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/assertion.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/fence.h"
#include "pcomm/base/options.h"
#include "pcomm/base/platform.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/channel/channels.h"
#include "pcomm/channel/directory.h"
#include "pcomm/channel/frames.h"
#include "pcomm/channel/in_ring.h"
#include "pcomm/channel/message_type.h"
#include "pcomm/channel/ring_memory.h"
#include "pcomm/memory/budget.h"
#include "pcomm/peer/group_table.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/progress/progress.h"
#include "pcomm/progress/waitable.h"
#include "pcomm/ring/gate.h"
#include "pcomm/ring/layout.h"
#include "pcomm/ring/port.h"
#include "pcomm/ring/ring.h"
#include "pcomm/telemetry/wait_description.h"

namespace pcomm::internal {
namespace {

// This is ready when Accept would not wait.
class AnyOffer final : public Waitable {
 public:
  AnyOffer(Channels& channels, GroupRecord& group, std::string_view name,
           const MessageType& type)
      : channels_(channels), group_(group), name_(name), type_(type) {}

  std::optional<int> Find() {
    return channels_.inbound.directory().FindOffer(group_.id(), name_, type_);
  }

  bool Ready() override {
    return !channels_.peers.own_status().ok() || Find().has_value() ||
           !group_.revocation().ok() ||
           channels_.groups.HasNewsOfAny(group_, group_.failures_reported());
  }

  WaitDescription Describe() override {
    return {"for any rank to open channel " + Quoted(name_),
            channels_.inbound.directory().SuggestFor(
                {group_.id(), std::string(name_), -1})};
  }

  Arming Arm() override {
    channels_.groups.ContactAll(group_);
    return Arming::kArmed;
  }

 private:
  Channels& channels_;
  GroupRecord& group_;
  std::string_view name_;
  const MessageType& type_;
};

// Returns the next slot of a channel on which this thread has just sent, if
// that is a single cache line. Prefetched when a message comes, it has arrived
// by the time that the reply is written.
const void* LineOfLikelyReply() {
  const void* line = nullptr;
  Gate::VisitMarked([&](Gate& gate) {
    // Only writer ports are listed.
    const RingWriter& writer = static_cast<WriterPort&>(gate).writer();
    if (writer.layout().stride == kCacheLine) line = writer.slot(writer.next());
    return true;
  });
  return line;
}

}  // namespace

absl::StatusOr<std::optional<int>> AwaitOffer(Channels& channels,
                                              GroupRecord& group,
                                              std::string_view name,
                                              const MessageType& type,
                                              const Deadline& deadline) {
  AnyOffer offer(channels, group, name, type);
  if (!offer.Find()) channels.progress.Advance(Poll::kFull);
  if (deadline.waits()) {
    PCOMM_RETURN_IF_ERROR(InContext("no rank has opened it",
                                    channels.progress.Await(offer, deadline)));
  }
  PCOMM_RETURN_IF_ERROR(channels.peers.own_status());
  const std::optional<int> peer = offer.Find();
  if (!peer) {
    PCOMM_RETURN_IF_ERROR(group.revocation());
    PCOMM_RETURN_IF_ERROR(
        channels.groups.ReportOfAny(group, group.failures_reported()));
  }
  return peer;
}

absl::Status ReceiveChannel::ClaimName(int peer, std::string_view name) {
  peer_ = peer;
  name_ = {group_->id(), std::string(name), peer};
  PCOMM_RETURN_IF_ERROR(Error(channels_.peers.own_status()));
  PCOMM_RETURN_IF_ERROR(
      Error(channels_.inbound.directory().Register(*name_, *this)));
  holds_name_ = true;
  channels_.groups.Contact(*group_, peer);
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> ReceiveChannel::IssueTicket(
    const ChannelOptions& options) {
  const absl::StatusOr<RingLayout> layout = LayoutOf(*type_, options);
  PCOMM_RETURN_IF_ERROR(Error(layout.status()));
  PCOMM_RETURN_IF_ERROR(Error(channels_.peers.own_status()));
  absl::StatusOr<Budget::Charge> charge =
      channels_.budget.ChargeFor(RingFootprint(*layout).cost());
  PCOMM_RETURN_IF_ERROR(Error(charge.status()));
  failures_reported_ = channels_.peers.failed().size();
  return ticket_ = channels_.inbound.directory().IssueTicket(
             {this, layout->size(), *std::move(charge)});
}

void ReceiveChannel::OnMatched(InRing& ring) {
  PCOMM_ASSERT(ring_ == nullptr);
  ring_ = &ring;
  peer_ = ring.peer();
  ring.user().owner = owner_;
  for (InRing* each = &ring; each != nullptr; each = each->successor()) {
    each->user().channel = this;
  }
  Signal();
}

void ReceiveChannel::OnMismatched(absl::Status status) {
  mismatch_ = std::move(status);
  holds_name_ = false;
  Signal();
}

bool ReceiveChannel::ReceiveThroughGate(InRing& ring, WaitTimer& timer,
                                        Delivery& delivery) {
  if (!ring.open_to_this_thread()) return false;
  const bool waits = timer.deadline().waits();
  if (!waits || ring.IsTickDue()) channels_.progress.Tick(/*blocking=*/waits);
  if (!waits) {
    return ring.TryTakeAgain(kThoroughBeat, delivery) != Attempt::kNeedsLock;
  }
  const void* const reply = LineOfLikelyReply();
  return channels_.progress.Spin(timer, [&](uint32_t beat) {
    const Attempt result = ring.TryTakeAgain(beat, delivery);
    if (result == Attempt::kDone && reply != nullptr) PrefetchForWriting(reply);
    return result;
  });
}

absl::Status ReceiveChannel::Receive(WaitTimer& timer, Delivery& delivery) {
  return Error(TakeNext(timer, delivery));
}

absl::Status ReceiveChannel::TakeNext(WaitTimer& timer, Delivery& delivery) {
  Progress& progress = channels_.progress;
  const bool waits = timer.deadline().waits();
  const Nanos start = channels_.peers.telemetry().StartOfSlice();
  // A peer's first contact shows in a full poll only.
  if (ring_ == nullptr) progress.Advance(Poll::kFull);
  if (waits) {
    const absl::Status waited = progress.Await(*this, timer);
    PCOMM_RETURN_IF_ERROR(InContext(
        ring_ != nullptr ? "no message came" : "its sender has not been opened",
        waited));
  } else if (Ready()) {
    progress.CountHit();
  } else {
    progress.Advance();
  }
  PCOMM_RETURN_IF_ERROR(channels_.peers.own_status());
  if (ring_ == nullptr) return UnmatchedStatus();

  const InRing* const front = &Front();
  while (ring_ != front) {
    InRing& outgrown = *std::exchange(ring_, ring_->successor());
    ring_->user().owner = owner_;
    // Its sender learns that all have come, also those that are still held.
    outgrown.Stop(Ending::kClosed);
    LetGo(outgrown);
  }
  PCOMM_ASSIGN_OR_RETURN(const std::optional<Delivery> taken,
                         ring_->TakeNext(start));
  if (taken) {
    delivery = *taken;
  } else if (!group_->revocation().ok()) {
    return group_->revocation();
  } else if (ring_->complete()) {
    return ring_->FinalStatus();
  } else if (waits) {
    return absl::FailedPreconditionError(absl::StrCat(
        "all ", ring_->held(),
        " messages are held, so Receive would wait for ever; drop a Message, "
        "raise the depth, or call FeedOtherThreads"));
  }
  ring_->OfferGate();
  return absl::OkStatus();
}

absl::Status ReceiveChannel::UnmatchedStatus() {
  PCOMM_RETURN_IF_ERROR(mismatch_);
  PCOMM_RETURN_IF_ERROR(group_->revocation());
  if (name_) {
    PCOMM_RETURN_IF_ERROR(
        InContext("this rank refused its sender",
                  channels_.inbound.directory().TakeRefusal(*name_)));
  }
  return InContext(
      "its sender was never opened",
      peer_ ? channels_.groups.CheckSender(*group_, *peer_)
            : channels_.groups.ReportOfAny(*group_, failures_reported_));
}

InRing& ReceiveChannel::Front() const {
  InRing* ring = ring_;
  while (ring->successor() != nullptr && !ring->HasMessage()) {
    ring = ring->successor();
  }
  return *ring;
}

bool ReceiveChannel::Ready() {
  if (!running() || !mismatch_.ok() || !group_->revocation().ok()) return true;
  if (ring_ == nullptr) {
    if (name_ && channels_.inbound.directory().HasRefusal(*name_)) return true;
    return peer_ ? !channels_.groups.CheckSender(*group_, *peer_).ok()
                 : channels_.groups.HasNewsOfAny(*group_, failures_reported_);
  }
  InRing& ring = Front();
  if (ring.complete() || ring.HasMessage()) return true;
  ring.RelieveSender();
  return false;
}

bool ReceiveChannel::Stuck() {
  if (feeds_threads_ || ring_ == nullptr || !running()) return false;
  InRing& ring = Front();
  return ring.held() >= ring.reader().layout().depth;
}

WaitDescription ReceiveChannel::Describe() {
  if (!peer_) return {"on a ticket channel that no rank has redeemed"};
  WaitDescription wait = {.what = "on " + Title(), .peers = {*peer_}};
  if (ring_ == nullptr) {
    wait.what += ", which has not opened it";
    wait.hint = channels_.inbound.directory().SuggestFor(*name_);
    return wait;
  }
  InRing& ring = Front();
  absl::StrAppend(&wait.what, ", which has sent no message ",
                  ring.reader().sequence() + 1);
  if (ring.held() > 0) {
    wait.hint = absl::StrCat("this rank holds ", ring.held(), " of the ",
                             ring.reader().layout().depth, " slots");
  }
  return wait;
}

Arming ReceiveChannel::Arm() {
  if (!peer_) channels_.groups.ContactAll(*group_);
  return ring_ != nullptr && running() ? Front().Arm() : Arming::kArmed;
}

void ReceiveChannel::Disarm() {
  if (ring_ != nullptr && running()) Front().Disarm();
  Signal();
}

std::string ReceiveChannel::Title() const {
  return absl::StrCat(
      name_ ? "channel " + Quoted(name_->name) : "ticket channel",
      peer_ ? absl::StrCat(" from rank ", *peer_) : "");
}

absl::Status ReceiveChannel::Error(const absl::Status& cause) const {
  if (cause.ok()) return cause;
  return InContext(absl::StrCat("rank ", channels_.peers.rank(), ", ", Title()),
                   cause);
}

void ReceiveChannel::End(Ending ending) {
  Directory& directory = channels_.inbound.directory();
  if (std::exchange(holds_name_, false)) directory.Withdraw(*name_, ending);
  if (ticket_ != 0) directory.SpendTicket(ticket_);
  while (ring_ != nullptr) {
    InRing& ring = *std::exchange(ring_, ring_->successor());
    if (ring.wanted()) ring.Stop(ending);
    LetGo(ring);
  }
}

void ReceiveChannel::LetGo(InRing& ring) {
  ring.user().channel = nullptr;
  channels_.inbound.LetGo(ring);
}

}  // namespace pcomm::internal
