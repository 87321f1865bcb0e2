// The receiving half of handles.h.

#include <memory>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/channel/ring_memory.h"
#include "pcomm/core/handle_checks.h"
#include "pcomm/core/handles.h"
#include "pcomm/ring/stand_in.h"
#include "pcomm/runtime/engine.h"

namespace pcomm::internal {

// Ready when Receive would not wait. Its methods need the job's lock.
class ReceiveChannel final : public Waitable, private Claim {
 public:
  ReceiveChannel(const GroupState& group, const MessageType& type)
      : engine_(group.engine), group_(*group.record) {
    engine_->mutex().AssumeHeld();
    type_ = engine_->inbound().types().Share(type);
  }

  Engine& engine() const { return *engine_; }
  const std::shared_ptr<Engine>& shared_engine() const { return engine_; }
  InRing* ring() const { return ring_; }
  std::optional<int> peer_group_rank() const {
    return peer_ ? group_->members().GroupRankOf(*peer_) : std::nullopt;
  }

  absl::Status ClaimName(ChannelName name);
  absl::StatusOr<uint64_t> IssueTicket(const RingLayout& layout);
  void FeedOtherThreads() { feeds_threads_ = true; }

  bool Ready() override;
  bool Stuck() override;
  WaitDescription Describe() override;
  Arming Arm() override;
  void Disarm() override;

  absl::StatusOr<std::optional<Delivery>> Receive(Deadline* deadline,
                                                  Call& call);
  void End(Ending ending, Call& call);

  absl::Status Error(const absl::Status& cause) const;

 private:
  const MessageType& type() const override { return *type_; }
  void OnMatched(InRing& ring) override;
  void OnMismatched(absl::Status status) override;
  void OnDoubt() override { Signal(); }

  bool running() const {
    engine_->mutex().AssumeHeld();
    return engine_->status().ok();
  }
  absl::Status GroupStatus() const { return group_->revocation(); }
  // The ring of the next message. It drops none, because a wait set may ask
  // while the handle points at the first.
  InRing& Front() const;
  std::string Title() const;
  absl::Status UnmatchedStatus();
  void Abandon(InRing& ring, Call& call);

  std::shared_ptr<Engine> engine_;
  GroupRef group_;
  SharedType type_;
  std::optional<ChannelName> name_;
  std::optional<int> peer_;
  InRing* ring_ = nullptr;
  absl::Status mismatch_;
  uint64_t ticket_ = 0;
  size_t failures_reported_ = 0;  // While the ticket is out.
  bool holds_name_ = false;
  bool feeds_threads_ = false;
};

namespace {

absl::Status CheckReceiver(const ReceiveChannel* channel) {
  if (channel == nullptr) return MovedFromError("Receiver");
  return channel->engine().CheckNotInherited();
}

absl::StatusOr<Handle<ReceiveChannel>> Claimed(const GroupState& group,
                                               int peer, std::string_view name,
                                               const MessageType& type) {
  auto channel = std::make_unique<ReceiveChannel>(group, type);
  PCOMM_RETURN_IF_ERROR(channel->Error(
      channel->ClaimName({group.record->id(), std::string(name), peer})));
  return Handle<ReceiveChannel>(channel.release());
}

// Ready when Accept would not wait.
class AnyOffer final : public Waitable {
 public:
  AnyOffer(const GroupState& group, std::string_view name,
           const MessageType& type)
      : engine_(*group.engine), group_(group), name_(name), type_(type) {}

  std::optional<int> Find() {
    engine_.mutex().AssumeHeld();
    return engine_.inbound().directory().FindOffer(group_.record->id(), name_,
                                                   type_);
  }
  bool Ready() override {
    engine_.mutex().AssumeHeld();
    return !engine_.status().ok() || Find().has_value() ||
           !group_.record->revocation().ok() ||
           engine_.groups().HasNewsOfAny(*group_.record,
                                         group_.record->failures_reported());
  }
  WaitDescription Describe() override {
    engine_.mutex().AssumeHeld();
    return {"for any rank to open channel " + Quoted(name_),
            engine_.inbound().directory().SuggestFor(
                {group_.record->id(), std::string(name_), -1})};
  }
  Arming Arm() override {
    engine_.mutex().AssumeHeld();
    engine_.groups().ContactAll(*group_.record);
    return Arming::kArmed;
  }

 private:
  Engine& engine_;
  const GroupState& group_;
  std::string_view name_;
  const MessageType& type_;
};

absl::StatusOr<std::optional<int>> AwaitOffer(GroupState& group,
                                              std::string_view name,
                                              const MessageType& type,
                                              const WaitOptions* wait) {
  Engine& engine = *group.engine;
  engine.mutex().AssumeHeld();
  AnyOffer offer(group, name, type);
  if (!offer.Find()) engine.progress().Advance(Poll::kFull);
  if (wait != nullptr) {
    Deadline deadline(*wait);
    PCOMM_RETURN_IF_ERROR(InContext("no rank has opened it",
                                    engine.progress().Await(offer, deadline)));
  }
  PCOMM_RETURN_IF_ERROR(engine.status());
  const std::optional<int> peer = offer.Find();
  if (!peer) {
    PCOMM_RETURN_IF_ERROR(group.record->revocation());
    PCOMM_RETURN_IF_ERROR(engine.groups().ReportOfAny(
        *group.record, group.record->failures_reported()));
  }
  return peer;
}

// The next slot of a channel on which this thread has just sent, if that is a
// single line. Asked for when a message comes, it arrives by the time the reply
// is written.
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

absl::Status EndAndDelete(ReceiveChannel* channel, Ending ending) {
  PCOMM_RETURN_IF_ERROR(CheckReceiver(channel));
  Call call(channel->engine());
  call.Outlast(channel->shared_engine());
  channel->End(ending, call);
  delete channel;
  return absl::OkStatus();
}

}  // namespace

absl::Status ReceiveChannel::Error(const absl::Status& cause) const {
  if (cause.ok()) return cause;
  return InContext(absl::StrCat("rank ", engine_->rank(), ", ", Title()),
                   cause);
}

std::string ReceiveChannel::Title() const {
  return absl::StrCat(
      name_ ? "channel " + Quoted(name_->name) : "ticket channel",
      peer_ ? absl::StrCat(" from rank ", *peer_) : "");
}

absl::Status ReceiveChannel::ClaimName(ChannelName name) {
  engine_->mutex().AssumeHeld();
  peer_ = name.peer;
  name_ = std::move(name);
  PCOMM_RETURN_IF_ERROR(engine_->status());
  PCOMM_RETURN_IF_ERROR(engine_->inbound().directory().Register(*name_, *this));
  holds_name_ = true;
  engine_->groups().Contact(*group_, *peer_);
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> ReceiveChannel::IssueTicket(const RingLayout& layout) {
  engine_->mutex().AssumeHeld();
  PCOMM_RETURN_IF_ERROR(engine_->status());
  PCOMM_ASSIGN_OR_RETURN(Budget::Charge charge, engine_->budget().ChargeFor(
                                                    RingMemory(layout).cost()));
  failures_reported_ = engine_->liveness().failed().size();
  return ticket_ = engine_->inbound().directory().IssueTicket(
             {this, layout.size(), std::move(charge)});
}

void ReceiveChannel::OnMatched(InRing& ring) {
  ring_ = &ring;
  peer_ = ring.peer();
  ring.user().engine = engine_;
  for (InRing* link = &ring; link != nullptr; link = link->successor()) {
    link->user().channel = this;
  }
  Signal();
}

void ReceiveChannel::OnMismatched(absl::Status status) {
  mismatch_ = std::move(status);
  holds_name_ = false;
  Signal();
}

InRing& ReceiveChannel::Front() const {
  InRing* ring = ring_;
  while (ring->successor() != nullptr && !ring->HasMessage()) {
    ring = ring->successor();
  }
  return *ring;
}

bool ReceiveChannel::Ready() {
  engine_->mutex().AssumeHeld();
  if (!running() || !mismatch_.ok() || !GroupStatus().ok()) return true;
  if (ring_ == nullptr) {
    if (name_ && engine_->inbound().directory().HasRefusal(*name_)) return true;
    return peer_ ? !engine_->groups().CheckSender(*group_, *peer_).ok()
                 : engine_->groups().HasNewsOfAny(*group_, failures_reported_);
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
  engine_->mutex().AssumeHeld();
  if (!peer_) return {"on a ticket channel that no rank has redeemed"};
  WaitDescription wait = {.what = "on " + Title(), .peers = {*peer_}};
  if (ring_ == nullptr) {
    wait.what += ", which has not opened it";
    wait.hint = engine_->inbound().directory().SuggestFor(*name_);
  } else {
    InRing& ring = Front();
    absl::StrAppend(&wait.what, ", which has sent no message ",
                    ring.reader().sequence() + 1);
    if (ring.held() > 0) {
      wait.hint = absl::StrCat("this rank holds ", ring.held(), " of the ",
                               ring.reader().layout().depth, " slots");
    }
  }
  return wait;
}

Arming ReceiveChannel::Arm() {
  engine_->mutex().AssumeHeld();
  if (!peer_) engine_->groups().ContactAll(*group_);
  return ring_ != nullptr && running() ? Front().Arm() : Arming::kArmed;
}

void ReceiveChannel::Disarm() {
  if (ring_ != nullptr && running()) Front().Disarm();
  Signal();
}

absl::Status ReceiveChannel::UnmatchedStatus() {
  engine_->mutex().AssumeHeld();
  PCOMM_RETURN_IF_ERROR(mismatch_);
  PCOMM_RETURN_IF_ERROR(GroupStatus());
  if (name_) {
    PCOMM_RETURN_IF_ERROR(
        InContext("this rank refused its sender",
                  engine_->inbound().directory().TakeRefusal(*name_)));
  }
  return InContext(
      "its sender was never opened",
      peer_ ? engine_->groups().CheckSender(*group_, *peer_)
            : engine_->groups().ReportOfAny(*group_, failures_reported_));
}

absl::StatusOr<std::optional<Delivery>> ReceiveChannel::Receive(
    Deadline* deadline, Call& call) {
  engine_->mutex().AssumeHeld();
  Progress& progress = engine_->progress();
  const Nanos start = engine_->peers().telemetry().StartOfSlice();
  // A peer's first contact shows in a full poll only.
  if (ring_ == nullptr) progress.Advance(Poll::kFull);
  if (deadline != nullptr) {
    const absl::Status waited = progress.Await(*this, *deadline);
    PCOMM_RETURN_IF_ERROR(InContext(
        ring_ != nullptr ? "no message came" : "its sender has not been opened",
        waited));
  } else if (Ready()) {
    progress.CountHit();
  } else {
    progress.Advance();
  }
  PCOMM_RETURN_IF_ERROR(engine_->status());
  if (ring_ == nullptr) {
    PCOMM_RETURN_IF_ERROR(UnmatchedStatus());
    return std::nullopt;
  }
  const InRing* const front = &Front();
  while (ring_ != front) {
    InRing& outgrown = *std::exchange(ring_, ring_->successor());
    ring_->user().engine = engine_;
    // Its sender learns that all have come, also those that are still held.
    outgrown.Stop(Ending::kClosed);
    Abandon(outgrown, call);
  }
  PCOMM_ASSIGN_OR_RETURN(std::optional<Delivery> delivery,
                         ring_->TakeNext(start));
  if (!delivery) PCOMM_RETURN_IF_ERROR(GroupStatus());
  if (!delivery && ring_->complete()) return ring_->FinalStatus();
  if (!delivery && deadline != nullptr) {
    return absl::FailedPreconditionError(absl::StrCat(
        "all ", ring_->held(),
        " messages are held, so Receive would wait for ever; drop a Message, "
        "raise the depth, or call FeedOtherThreads"));
  }
  ring_->OfferGate();
  return delivery;
}

void ReceiveChannel::End(Ending ending, Call& call) {
  engine_->mutex().AssumeHeld();
  Directory& directory = engine_->inbound().directory();
  if (holds_name_) directory.Withdraw(*name_, ending);
  if (ticket_ != 0) directory.SpendTicket(ticket_);
  while (ring_ != nullptr) {
    InRing& ring = *std::exchange(ring_, ring_->successor());
    if (ring.wanted()) ring.Stop(ending);
    Abandon(ring, call);
  }
}

void ReceiveChannel::Abandon(InRing& ring, Call& call) {
  engine_->mutex().AssumeHeld();
  ring.user().channel = nullptr;
  LetGo(ring, ring.held(), engine_->inbound(), call);
}

absl::StatusOr<Handle<ReceiveChannel>> OpenReceiver(GroupState* group,
                                                    int group_rank,
                                                    std::string_view name,
                                                    const MessageType& type) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(group));
  PCOMM_RETURN_IF_ERROR(CheckName("channel", name));
  PCOMM_ASSIGN_OR_RETURN(const int peer,
                         group->record->members().CheckedJobRankOf(group_rank));
  const Call call(*group->engine);
  group->engine->progress().Advance();
  return Claimed(*group, peer, name, type);
}

absl::StatusOr<Handle<ReceiveChannel>> Accept(GroupState* group,
                                              std::string_view name,
                                              const MessageType& type,
                                              const WaitOptions* wait) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(group));
  PCOMM_RETURN_IF_ERROR(CheckName("channel", name));
  const Call call(*group->engine);
  const absl::StatusOr<std::optional<int>> peer =
      AwaitOffer(*group, name, type, wait);
  if (!peer.ok()) {
    return InContext(absl::StrCat("rank ", group->engine->rank(),
                                  ", accepting channel ", Quoted(name)),
                     peer.status());
  }
  if (!peer->has_value()) return Handle<ReceiveChannel>();
  return Claimed(*group, **peer, name, type);
}

absl::StatusOr<Handle<ReceiveChannel>> IssueTicket(
    GroupState* group, const MessageType& type, const ChannelOptions& options,
    TicketState& ticket) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(group));
  const absl::StatusOr<RingLayout> layout = LayoutOf(type, options);
  const Call call(*group->engine);
  const Coding coding = CodingOf(type.element, options);
  auto channel = std::make_unique<ReceiveChannel>(*group, type);
  PCOMM_RETURN_IF_ERROR(channel->Error(layout.status()));
  const absl::StatusOr<uint64_t> serial = channel->IssueTicket(*layout);
  PCOMM_RETURN_IF_ERROR(channel->Error(serial.status()));
  ticket = {.job = group->engine->job_id(),
            .group = group->record->id(),
            .serial = *serial,
            .capacity = options.capacity,
            .depth = options.depth,
            .receiver = group->record->members().own_group_rank(),
            .coding = coding};
  return Handle<ReceiveChannel>(channel.release());
}

std::optional<int> PeerOf(ReceiveChannel* channel) {
  if (!CheckReceiver(channel).ok()) return std::nullopt;
  const Call call(channel->engine());
  return channel->peer_group_rank();
}

absl::Status Receive(ReceiveChannel* channel, const WaitOptions* wait,
                     ReaderPort*& port, Delivery& delivery) {
  std::optional<Deadline> deadline;
  if (wait != nullptr) deadline.emplace(*wait);
  if (port != nullptr && port->open_to_this_thread()) {
    // Every port that leaves this file is an InRing.
    auto& ring = static_cast<InRing&>(*port);
    Progress& progress = channel->engine().progress();
    if (!deadline || ring.tick_is_due()) {
      progress.Tick(/*blocking=*/deadline.has_value());
    }
    const void* const reply = deadline ? LineOfLikelyReply() : nullptr;
    const auto attempt = [&](uint32_t beat) {
      const Attempt result = ring.TryTakeAgain(beat, delivery);
      if (result == Attempt::kDone && reply != nullptr) {
        PrefetchForWriting(reply);
      }
      return result;
    };
    if (deadline ? progress.Spin(*deadline, attempt)
                 : attempt(kThoroughBeat) != Attempt::kNeedsLock) {
      return absl::OkStatus();
    }
  }
  PCOMM_RETURN_IF_ERROR(CheckReceiver(channel));
  Call call(channel->engine());
  const absl::StatusOr<std::optional<Delivery>> taken =
      channel->Receive(deadline ? &*deadline : nullptr, call);
  port = channel->ring();
  if (taken.ok() && taken->has_value()) delivery = **taken;
  return channel->Error(taken.status());
}

absl::StatusOr<std::optional<Delivery>> TakeLocked(ReceiveChannel& channel,
                                                   Call& call,
                                                   int& group_rank) {
  absl::StatusOr<std::optional<Delivery>> taken =
      channel.Receive(nullptr, call);
  PCOMM_RETURN_IF_ERROR(channel.Error(taken.status()));
  group_rank = channel.peer_group_rank().value_or(-1);
  return taken;
}

void FeedOtherThreads(ReceiveChannel* channel) {
  if (!CheckReceiver(channel).ok()) return;
  const Call call(channel->engine());
  channel->FeedOtherThreads();
}

absl::Status Close(Handle<ReceiveChannel> channel) {
  return EndAndDelete(channel.release(), Ending::kClosed);
}

void HandleDeleter::operator()(ReceiveChannel* channel) const {
  EndAndDelete(channel, Ending::kDropped).IgnoreError();
}

Member AsMember(ReceiveChannel* channel) {
  if (channel == nullptr) return {};
  return {&channel->shared_engine(), channel};
}

void ReturnMessage(ReaderPort& port, uint32_t slot, Handover handover) {
  if (slot == kStandInSlot) return static_cast<MessageStandIn&>(port).Return();
  auto& ring = static_cast<InRing&>(port);
  Engine& engine = *ring.user().engine;
  if (engine.inherited()) return;
  Call call(engine);
  if (handover == Handover::kGateClosed) {
    // A thread that sleeps would not come round to sending a deferred credit.
    ring.Return(slot,
                /*hurry=*/engine.progress().has_sleepers());
  }
  ring.AnswerDoorbell();
  ring.Settle();
  LetGo(ring, ring.held(), engine.inbound(), call);
}

}  // namespace pcomm::internal
