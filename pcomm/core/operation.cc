#include "pcomm/core/operation.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"

namespace pcomm::internal {
namespace {

WaitDescription WaitToSend(const MatchKey& to) {
  return {
      .what = absl::StrCat("to send to", Name(to), ", which is not taking it"),
      .peers = {to.source}};
}

class Sending final : public Request {
 public:
  explicit Sending(const MatchKey& to) : to_(to) {}
  WaitDescription Describe() override { return WaitToSend(to_); }

 private:
  MatchKey to_;
};

// Ready when a small message can go, or has to take the long way.
class Room final : public Waitable {
 public:
  Room(Engine& engine, int peer, const OutboundMessage& message)
      : engine_(engine), peer_(peer), message_(message) {}

  bool Ready() override { return !IsClear() || HasRoom(); }
  WaitDescription Describe() override {
    return WaitToSend({message_.context, peer_, message_.tag});
  }
  Arming Arm() override {
    return IsClear() ? send_queue_->writer().Arm() : Arming::kArmed;
  }

 private:
  bool IsClear() {
    engine_.mutex().AssumeHeld();
    send_queue_ =
        engine_.status().ok() ? engine_.p2p().SendQueueFor(peer_) : nullptr;
    return send_queue_ != nullptr &&
           send_queue_->IsClearFor(*message_.type, message_.bytes.size);
  }
  bool HasRoom() { return send_queue_->writer().HasRoom(message_.bytes.size); }

  Engine& engine_;
  int peer_;
  const OutboundMessage& message_;
  SendQueue* send_queue_ = nullptr;
};

absl::Status CheckGroupTakes(Engine& engine, int peer,
                             const OutboundMessage& outbound) {
  engine.mutex().AssumeHeld();
  if (outbound.group == nullptr) return absl::OkStatus();
  if (outbound.context == MatchKey::MessagesOf(outbound.group->id())) {
    PCOMM_RETURN_IF_ERROR(outbound.group->revocation());
  }
  engine.groups().Contact(*outbound.group, peer);
  return engine.groups().CheckReceiver(*outbound.group, peer);
}

// For a send that could otherwise wait for its own thread.
absl::Status SendACopy(Engine& engine, SendQueue& send_queue, int peer,
                       OutboundMessage outbound) {
  engine.mutex().AssumeHeld();
  const size_t size = outbound.bytes.size;
  PCOMM_ASSIGN_OR_RETURN(
      std::shared_ptr<Storage> copy,
      Storage::Allocate(engine.peers().CarrierTo(peer), engine.budget(), size));
  Cursor(outbound.bytes).Gather(copy->bytes());
  outbound.part = {std::move(copy), 0, size};
  outbound.bytes = outbound.part.bytes();
  send_queue.Start(std::move(outbound));
  engine.progress().WakeSleepers();
  return absl::OkStatus();
}

absl::Status CutShort(const absl::Status& waited) {
  return absl::AbortedError(
      absl::StrCat("the transfer had begun, and is aborted at both ends: ",
                   waited.message()));
}

}  // namespace

bool Operation::Ready() {
  engine->mutex().AssumeHeld();
  if (mark && !ended()) {
    const absl::StatusOr<SendQueue*> link = SendQueueFor(*engine, key.source);
    if (!link.ok() ||
        engine->peers().CarrierTo(key.source).IsFlushed(key.source, *mark)) {
      End(link.status());
    }
  }
  return ended();
}

WaitDescription Operation::Describe() {
  return is_send ? WaitToSend(key) : ReceiveRequest::Describe();
}

absl::Status Explain(const Engine& engine, std::string_view verb,
                     const MatchKey& key, const absl::Status& cause) {
  if (cause.ok()) return cause;
  return InContext(absl::StrCat("rank ", engine.rank(), ", ", verb, Name(key)),
                   cause);
}

absl::Status Aim(ReceiveRequest& receive, const GroupState& group,
                 const Pattern& pattern) {
  static_assert(Pattern::kAny == MatchKey::kAnyTag);
  receive.group = group.record.get();
  receive.ends_with_group = true;
  receive.key = {group.record->id(), MatchKey::kAnySource, pattern.tag};
  if (pattern.source != Pattern::kAny) {
    PCOMM_ASSIGN_OR_RETURN(receive.key.source,
                           group.record->members().CheckedJobRankOf(
                               static_cast<int>(pattern.source)));
  }
  return absl::OkStatus();
}

Handle<Operation> NewOperation(const GroupState& group) {
  Handle<Operation> operation(new Operation());
  operation->engine = group.engine;
  const MutexLock lock(group.engine->mutex());
  operation->shared_group = GroupRef(*group.record);
  return operation;
}

absl::StatusOr<SendQueue*> SendQueueFor(Engine& engine, int peer) {
  engine.mutex().AssumeHeld();
  PCOMM_RETURN_IF_ERROR(engine.status());
  SendQueue* const send_queue = engine.p2p().SendQueueFor(peer);
  if (send_queue == nullptr) return engine.liveness().StatusOf(peer);
  return send_queue;
}

void Post(Engine& engine, ReceiveRequest& receive) {
  engine.mutex().AssumeHeld();
  PointToPoint& p2p = engine.p2p();
  if (receive.key.source != MatchKey::kAnySource) {
    p2p.SendQueueFor(receive.key.source);
  }
  receive.idle_work = &p2p;
  p2p.matcher().Post(receive);
  // Posting may have left notes to send, for which a sleeper has to be armed.
  if (!receive.posted || p2p.matcher().has_stalled_peers()) {
    engine.progress().WakeSleepers();
  }
}

absl::Status Finish(Engine& engine, ReceiveRequest& receive,
                    Deadline& deadline) {
  engine.mutex().AssumeHeld();
  const absl::Status waited = engine.progress().Await(receive, deadline);
  if (receive.ended()) return receive.status();
  const bool had_begun = !receive.posted;
  engine.p2p().matcher().Drop(receive);
  return had_begun ? CutShort(waited) : InContext("no message came", waited);
}

absl::Status SendBorrowed(Engine& engine, int peer, OutboundMessage outbound,
                          Deadline& deadline) {
  engine.mutex().AssumeHeld();
  Progress& progress = engine.progress();
  const bool is_standard = outbound.kind == OutboundMessage::Kind::kMessage;
  if (outbound.is_eager() && !progress.dispatcher().InCallback()) {
    Room room(engine, peer, outbound);
    if (const absl::Status waited = progress.Await(room, deadline);
        !waited.ok()) {
      return InContext("the peer has not made room", waited);
    }
    if (TrySendNow(engine, *outbound.group, peer, outbound.context,
                   outbound.tag, {outbound.type, outbound.bytes})) {
      return absl::OkStatus();
    }
  }
  PCOMM_RETURN_IF_ERROR(CheckGroupTakes(engine, peer, outbound));
  PCOMM_ASSIGN_OR_RETURN(SendQueue* const send_queue,
                         SendQueueFor(engine, peer));
  if (is_standard &&
      (peer == engine.rank() || progress.dispatcher().InCallback())) {
    return SendACopy(engine, *send_queue, peer, std::move(outbound));
  }
  Sending completion({outbound.context, peer, outbound.tag});
  outbound.waiter = &completion;
  const uint64_t id = send_queue->Start(std::move(outbound));
  const absl::Status waited = engine.progress().Await(completion, deadline);
  if (completion.ended()) {
    // Only Leave cancels another thread's send.
    return absl::IsCancelled(completion.status()) ? engine.status()
                                                  : completion.status();
  }
  switch (engine.p2p().SendQueueFor(peer)->Detach(id)) {
    case SendQueue::Fate::kGoesOn:
      return absl::OkStatus();
    case SendQueue::Fate::kCutShort:
      return CutShort(waited);
    default:
      return InContext("the peer has not taken it", waited);
  }
}

void Start(Operation& operation, int peer, OutboundMessage outbound) {
  Engine& engine = *operation.engine;
  engine.mutex().AssumeHeld();
  const absl::StatusOr<SendQueue*> send_queue = SendQueueFor(engine, peer);
  absl::Status status = send_queue.status();
  status.Update(CheckGroupTakes(engine, peer, outbound));
  if (!status.ok()) return operation.End(std::move(status));
  outbound.waiter = &operation;
  operation.outbound = (*send_queue)->Start(std::move(outbound));
  engine.progress().WakeSleepers();
}

Envelope EnvelopeOf(const ReceiveRequest& receive, size_t element_size) {
  return {Rank(receive.group->members()
                   .GroupRankOf(receive.matched.source)
                   .value_or(-1)),
          Tag(receive.matched.is_for_handler()
                  ? 0
                  : static_cast<int>(receive.matched.tag)),
          receive.size / element_size};
}

}  // namespace pcomm::internal
