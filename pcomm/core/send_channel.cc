// The sending half of handles.h.

#include <memory>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/handle_checks.h"
#include "pcomm/core/handles.h"
#include "pcomm/ring/stand_in.h"
#include "pcomm/runtime/engine.h"

namespace pcomm::internal {

// Ready when Reserve would not wait. Its methods need the job's lock.
class SendChannel final : public Waitable {
 public:
  SendChannel(const GroupState& group, SharedType type, OutRing& ring)
      : engine_(group.engine),
        group_(*group.record),
        type_(std::move(type)),
        ring_(&ring) {
    Adopt(ring);
  }

  Engine& engine() const { return *engine_; }
  const std::shared_ptr<Engine>& shared_engine() const { return engine_; }
  OutRing& ring() const { return *ring_; }
  int peer_group_rank() const {
    return *group_->members().GroupRankOf(ring_->peer());
  }

  void HoldName() { holds_name_ = true; }
  void FeedOtherThreads() { feeds_threads_ = true; }

  bool Ready() override {
    return ring_->ending() || ring_->FindFreeSlot().has_value() ||
           !GroupStatus().ok();
  }
  bool Stuck() override {
    return !feeds_threads_ && ring_->loans() == ring_->writer().layout().depth;
  }
  WaitDescription Describe() override {
    return DescribeAs(ring_->granted() ? "has freed no slot"
                                       : "has not accepted it");
  }
  Arming Arm() override { return ring_->Arm(); }
  void Disarm() override {
    ring_->Disarm();
    Signal();
  }

  absl::StatusOr<std::optional<uint32_t>> Reserve(Deadline* deadline);
  absl::Status Grow(size_t capacity, Deadline& deadline, Call& call);
  absl::Status Flush(Deadline& deadline);
  absl::Status End(Ending ending, Call& call);

 private:
  WaitDescription DescribeAs(std::string_view what_the_peer_does) const {
    return {
        .what = absl::StrCat("on channel ", Quoted(ring_->name()), " to rank ",
                             ring_->peer(), ", which ", what_the_peer_does),
        .peers = {ring_->peer()}};
  }
  absl::Status CheckOpen();
  absl::Status GroupStatus() const { return group_->revocation(); }
  absl::Status Error(const absl::Status& cause) const {
    return InContext(ring_->label(), cause);
  }
  void Adopt(OutRing& ring) { ring.user() = {this, engine_}; }
  void Abandon(OutRing& ring, Call& call);
  void AbandonSpare(Call& call);

  std::shared_ptr<Engine> engine_;
  GroupRef group_;
  SharedType type_;
  OutRing* ring_;
  OutRing* spare_ = nullptr;  // Asked for by a Grow that has not finished.
  bool holds_name_ = false;
  bool feeds_threads_ = false;
};

namespace {

// Every port that leaves this file is an OutRing.
OutRing& RingOf(WriterPort& port) { return static_cast<OutRing&>(port); }

absl::Status CheckSender(const SendChannel* channel) {
  if (channel == nullptr) return MovedFromError("Sender");
  return channel->engine().CheckNotInherited();
}

// Why `ring` takes no more messages, or OK.
absl::Status StatusOf(OutRing& ring, Engine& engine) {
  engine.mutex().AssumeHeld();
  if (!ring.ending()) return absl::OkStatus();
  PCOMM_RETURN_IF_ERROR(InContext(ring.label(), engine.status()));
  PCOMM_RETURN_IF_ERROR(ring.ReportFailure());
  return InContext(ring.label(), absl::FailedPreconditionError(
                                     "the Sender was closed or dropped"));
}

absl::StatusOr<Handle<SendChannel>> Open(const GroupState& group, int peer,
                                         const OpenFrame& request,
                                         const ChannelOptions& options,
                                         const RingExtras& extras) {
  Engine& engine = *group.engine;
  PCOMM_ASSIGN_OR_RETURN(const RingLayout layout,
                         LayoutOf(request.type, options));
  PCOMM_RETURN_IF_ERROR(CheckCoding(request.type.element, request.coding));
  const Call call(engine);
  PCOMM_RETURN_IF_ERROR(engine.status());
  PCOMM_RETURN_IF_ERROR(group.record->revocation());
  engine.groups().Contact(*group.record, peer);
  const ChannelName name = {request.group, request.name, peer};
  const bool named = request.purpose == Purpose::kNamed;
  if (named && !engine.outbound().TakeName(name)) {
    return absl::AlreadyExistsError(
        "the name is in use; close its sender, or choose another");
  }
  const absl::StatusOr<OutRing*> ring = engine.outbound().Open(
      peer, request, layout,
      {extras.shared_slots, extras.relays, group.record->kind()});
  if (!ring.ok()) {
    engine.outbound().FreeName(name);
    return ring.status();
  }
  Handle<SendChannel> channel(new SendChannel(
      group, engine.inbound().types().Share(request.type), **ring));
  if (named) channel->HoldName();
  // Whether the peer went before or after this call must make no difference.
  if (engine.liveness().IsGone(peer)) {
    (*ring)->OnLost(engine.liveness().StatusOf(peer));
  }
  // Ranks that open channels to each other grant them as they go.
  engine.progress().Advance();
  return channel;
}

absl::StatusOr<Handle<SendChannel>> OpenAs(const GroupState& group,
                                           int group_rank,
                                           const OpenFrame& request,
                                           const ChannelOptions& options,
                                           const RingExtras& extras = {}) {
  PCOMM_ASSIGN_OR_RETURN(const int peer,
                         group.record->members().CheckedJobRankOf(group_rank));
  absl::StatusOr<Handle<SendChannel>> channel =
      Open(group, peer, request, options, extras);
  if (channel.ok()) return channel;
  return InContext(
      LabelOfSender(group.engine->rank(), request.account_name(), peer),
      channel.status());
}

// Tells the reader of a message that is in its ring, and ends the loan.
absl::Status Announce(OutRing& ring, uint64_t sequence, Engine& engine,
                      Call& call) {
  engine.mutex().AssumeHeld();
  const bool reader_goes_on = ring.AnswerDoorbell();
  engine.progress().Advance(reader_goes_on ? Poll::kQuick : Poll::kFull);
  absl::Status status;
  if (!ring.failure().ok() && !ring.WasReceived(sequence)) {
    status = ring.ReportFailure();
  }
  ring.Settle();
  LetGo(ring, ring.loans(), engine.outbound(), call);
  return status;
}

void TakeBack(OutRing& ring, uint32_t slot, Engine& engine, Call& call) {
  engine.mutex().AssumeHeld();
  ring.TakeBack(slot);
  ring.Settle();
  ring.user().Signal();
  engine.progress().WakeSleepers();
  LetGo(ring, ring.loans(), engine.outbound(), call);
}

absl::Status EndAndDelete(SendChannel* channel, Ending ending) {
  PCOMM_RETURN_IF_ERROR(CheckSender(channel));
  Call call(channel->engine());
  call.Outlast(channel->shared_engine());
  absl::Status status = channel->End(ending, call);
  delete channel;
  return status;
}

}  // namespace

absl::Status SendChannel::CheckOpen() { return StatusOf(*ring_, *engine_); }

absl::StatusOr<std::optional<uint32_t>> SendChannel::Reserve(
    Deadline* deadline) {
  engine_->mutex().AssumeHeld();
  Progress& progress = engine_->progress();
  if (deadline != nullptr) {
    const absl::Status waited = progress.Await(*this, *deadline);
    if (const std::optional<Nanos> start = deadline->start()) {
      ring_->CountStall(*start);
      if (Tracer* const tracer = engine_->peers().telemetry().tracer()) {
        tracer->Stalled(*start, ring_->name(), ring_->peer());
      }
    }
    if (!waited.ok()) {
      return Error(InContext(ring_->granted()
                                 ? "the receiver has freed no slot"
                                 : "the peer has not yet accepted the channel",
                             waited));
    }
  } else if (Ready()) {
    progress.CountHit();
  } else {
    progress.Advance();
  }
  PCOMM_RETURN_IF_ERROR(CheckOpen());
  const std::optional<uint32_t> slot = ring_->FindFreeSlot();
  if (slot) {
    ring_->Lend(*slot);
  } else if (absl::Status revoked = GroupStatus(); !revoked.ok()) {
    return revoked;
  } else if (deadline != nullptr) {
    return Error(absl::FailedPreconditionError(absl::StrCat(
        "all ", ring_->loans(),
        " slots are on loan, so Reserve would wait for ever; send or drop a "
        "Loan, raise the depth, or call FeedOtherThreads")));
  }
  ring_->OfferGate();
  return slot;
}

absl::Status SendChannel::Grow(size_t capacity, Deadline& deadline,
                               Call& call) {
  engine_->mutex().AssumeHeld();
  PCOMM_RETURN_IF_ERROR(CheckOpen());
  const RingLayout& current = ring_->writer().layout();
  if (capacity <= current.capacity) return absl::OkStatus();
  const std::string growing =
      absl::StrCat(ring_->label(), ", growing to ", capacity, " elements");
  if (ring_->loans() > 0) {
    return InContext(growing, absl::FailedPreconditionError(
                                  "a Loan is out; send or drop it first"));
  }
  if (spare_ != nullptr && spare_->writer().layout().capacity != capacity) {
    AbandonSpare(call);
  }
  if (spare_ == nullptr) {
    const absl::StatusOr<RingLayout> layout =
        LayoutOf(*type_, {capacity, static_cast<int>(current.depth)});
    PCOMM_RETURN_IF_ERROR(InContext(growing, layout.status()));
    const absl::StatusOr<OutRing*> spare =
        engine_->outbound().Open(ring_->peer(),
                                 {.purpose = Purpose::kSpare,
                                  .group = group_->id(),
                                  .name = ring_->name(),
                                  .type = *type_,
                                  .coding = ring_->coding()},
                                 *layout);
    PCOMM_RETURN_IF_ERROR(InContext(growing, spare.status()));
    Adopt(*(spare_ = *spare));
  }
  PCOMM_RETURN_IF_ERROR(InContext(
      growing,
      engine_->progress().Await(
          [&] {
            return ring_->ending() || spare_->ending() || !GroupStatus().ok() ||
                   (ring_->granted() && spare_->granted());
          },
          [&] { return DescribeAs("has not let it grow"); }, deadline)));
  absl::Status status = GroupStatus();
  status.Update(CheckOpen());
  status.Update(InContext(growing, spare_->failure()));
  if (!status.ok()) {
    AbandonSpare(call);
    return status;
  }
  ring_->End(Ending::kOutgrown, spare_->id());
  Abandon(*std::exchange(ring_, std::exchange(spare_, nullptr)), call);
  return absl::OkStatus();
}

absl::Status SendChannel::Flush(Deadline& deadline) {
  engine_->mutex().AssumeHeld();
  const int peer = ring_->peer();
  Carrier& carrier = engine_->peers().CarrierTo(peer);
  std::optional<uint64_t> mark;
  engine_->progress().Advance();
  const absl::Status waited = engine_->progress().Await(
      [&] {
        if (ring_->ending() || !GroupStatus().ok()) return true;
        if (!ring_->granted()) return false;
        if (!mark) mark = carrier.Flush(peer, Safety::kOnItsWay);
        return carrier.IsFlushed(peer, *mark);
      },
      [&] { return DescribeAs("has not taken all that was sent"); }, deadline);
  if (!waited.ok()) {
    return Error(InContext(mark ? "messages are not yet delivered"
                                : "the peer has not yet accepted the channel",
                           waited));
  }
  PCOMM_RETURN_IF_ERROR(GroupStatus());
  const bool done_before_failure =
      !ring_->failure().ok() && ring_->granted() && ring_->AllWereReceived();
  return done_before_failure ? absl::OkStatus() : CheckOpen();
}

absl::Status SendChannel::End(Ending ending, Call& call) {
  engine_->mutex().AssumeHeld();
  absl::Status status;
  if (ending == Ending::kClosed && ring_->HasLostMessages()) {
    status = ring_->ReportFailure();
  }
  if (holds_name_) {
    engine_->outbound().FreeName({group_->id(), ring_->name(), ring_->peer()});
  }
  if (spare_ != nullptr) AbandonSpare(call);
  ring_->End(ending);
  Abandon(*ring_, call);
  return status;
}

void SendChannel::Abandon(OutRing& ring, Call& call) {
  engine_->mutex().AssumeHeld();
  ring.user().channel = nullptr;
  LetGo(ring, ring.loans(), engine_->outbound(), call);
}

void SendChannel::AbandonSpare(Call& call) {
  spare_->End(Ending::kDropped);
  Abandon(*std::exchange(spare_, nullptr), call);
}

absl::StatusOr<Handle<SendChannel>> OpenSender(GroupState* group, int peer,
                                               std::string_view name,
                                               MessageType type,
                                               const ChannelOptions& options) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(group));
  PCOMM_RETURN_IF_ERROR(CheckName("channel", name));
  const Coding coding = CodingOf(type.element, options);
  return OpenSender(*group, peer, name, std::move(type), options, coding, {});
}

absl::StatusOr<Handle<SendChannel>> OpenSender(
    GroupState& group, int group_rank, std::string_view name, MessageType type,
    const ChannelOptions& options, const Coding& coding,
    const RingExtras& extras) {
  return OpenAs(group, group_rank,
                {.group = group.record->id(),
                 .name = std::string(name),
                 .type = std::move(type),
                 .coding = coding},
                options, extras);
}

absl::StatusOr<Handle<SendChannel>> RedeemTicket(GroupState* group,
                                                 const TicketState& ticket,
                                                 MessageType type) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(group));
  if (ticket.job != group->engine->job_id() ||
      ticket.group != group->record->id()) {
    return absl::InvalidArgumentError(
        "the ticket is blank, or from another job or group");
  }
  return OpenAs(*group, ticket.receiver,
                {.purpose = Purpose::kTicket,
                 .group = group->record->id(),
                 .ticket = ticket.serial,
                 .type = std::move(type),
                 .coding = ticket.coding},
                {ticket.capacity, ticket.depth});
}

WriterPort* PortOf(const SendChannel* channel) {
  return channel == nullptr ? nullptr : &channel->ring();
}

int PeerOf(const SendChannel* channel) {
  return channel == nullptr ? -1 : channel->peer_group_rank();
}

absl::Status Reserve(SendChannel* channel, const WaitOptions* wait,
                     uint32_t& slot) {
  std::optional<Deadline> deadline;
  if (wait != nullptr) deadline.emplace(*wait);
  if (channel != nullptr && channel->ring().open_to_this_thread()) {
    OutRing& ring = channel->ring();
    Progress& progress = channel->engine().progress();
    if (!deadline || ring.tick_is_due()) {
      progress.Tick(/*blocking=*/deadline.has_value());
    }
    const auto attempt = [&](uint32_t beat) {
      return ring.TryLendAgain(beat, slot);
    };
    if (deadline ? progress.Spin(*deadline, attempt)
                 : attempt(kThoroughBeat) != Attempt::kNeedsLock) {
      if (deadline && deadline->start()) ring.CountStall(*deadline->start());
      return absl::OkStatus();
    }
  }
  PCOMM_RETURN_IF_ERROR(CheckSender(channel));
  const Call call(channel->engine());
  PCOMM_ASSIGN_OR_RETURN(const std::optional<uint32_t> lent,
                         channel->Reserve(deadline ? &*deadline : nullptr));
  slot = lent.value_or(slot);
  return absl::OkStatus();
}

absl::Status Grow(SendChannel* channel, size_t capacity,
                  const WaitOptions& wait) {
  PCOMM_RETURN_IF_ERROR(CheckSender(channel));
  Deadline deadline(wait);
  Call call(channel->engine());
  return channel->Grow(capacity, deadline, call);
}

absl::Status Flush(SendChannel* channel, const WaitOptions& wait) {
  PCOMM_RETURN_IF_ERROR(CheckSender(channel));
  Deadline deadline(wait);
  const Call call(channel->engine());
  return channel->Flush(deadline);
}

void FeedOtherThreads(SendChannel* channel) {
  if (!CheckSender(channel).ok()) return;
  const Call call(channel->engine());
  channel->FeedOtherThreads();
}

absl::Status Close(Handle<SendChannel> channel) {
  return EndAndDelete(channel.release(), Ending::kClosed);
}

void HandleDeleter::operator()(SendChannel* channel) const {
  EndAndDelete(channel, Ending::kDropped).IgnoreError();
}

Member AsMember(SendChannel* channel) {
  if (channel == nullptr) return {};
  return {&channel->shared_engine(), channel};
}

absl::Status OverCapacityError(const WriterPort* port, size_t count) {
  if (port == nullptr) return MovedFromError("Sender or Loan");
  const RingLayout& layout = port->writer().layout();
  const std::string excess = absl::StrCat(
      count, " elements are over the capacity of ", layout.capacity);
  // Only a stand-in has no depth.
  if (layout.depth == 0) return absl::InvalidArgumentError(excess);
  return absl::InvalidArgumentError(
      absl::StrCat(static_cast<const OutRing&>(*port).label(), ": ", excess,
                   "; send fewer, or call Grow"));
}

absl::Status SendLoan(WriterPort& port, uint32_t slot, size_t count) {
  if (slot == kStandInSlot) return static_cast<LoanStandIn&>(port).Send(count);
  OutRing& ring = RingOf(port);
  Engine& engine = *ring.user().engine;
  PCOMM_RETURN_IF_ERROR(engine.CheckNotInherited());
  Call call(engine);
  if (absl::Status status = StatusOf(ring, engine); !status.ok()) {
    TakeBack(ring, slot, engine, call);
    return status;
  }
  return Announce(ring, ring.Send(slot, count), engine, call);
}

absl::Status FinishSend(WriterPort& port, uint64_t sequence) {
  OutRing& ring = RingOf(port);
  Engine& engine = *ring.user().engine;
  Call call(engine);
  return Announce(ring, sequence, engine, call);
}

void ReturnLoan(WriterPort& port, uint32_t slot) {
  if (slot == kStandInSlot) return static_cast<LoanStandIn&>(port).Return();
  OutRing& ring = RingOf(port);
  Engine& engine = *ring.user().engine;
  if (engine.inherited()) return;
  Call call(engine);
  TakeBack(ring, slot, engine, call);
}

}  // namespace pcomm::internal
