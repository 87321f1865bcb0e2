// The queues of mail_handles.h.

#include <memory>
#include <optional>
#include <utility>

#include "absl/container/btree_map.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/handle_checks.h"
#include "pcomm/core/operation.h"
#include "pcomm/progress/ready_list.h"

namespace pcomm::internal {
namespace {

// A channel, or a receive that is posted anew after each message. It is
// destroyed without the lock.
struct Source {
  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  ~Source() {
    if (!is_standing || standing->engine->inherited()) return;
    const Call call(*standing->engine);
    TagMatcher& matcher = standing->engine->p2p().matcher();
    matcher.RemoveStanding(standing->key);
  }

  Handle<ReceiveChannel> channel;
  Handle<Operation> standing;
  std::string handler;       // Its name, if it holds one.
  bool is_standing = false;  // The sorter knows of it.
};

}  // namespace

class Queue final : public ReadyList {
 public:
  explicit Queue(std::shared_ptr<Engine> engine)
      : ReadyList([this] { engine_->progress().FenceAfterArming(); }),
        engine_(std::move(engine)) {}

  const std::shared_ptr<Engine>& engine() const { return engine_; }

  void AddSource(std::unique_ptr<Source> source, Waitable& waitable) {
    Add(waitable, ++last_key_);
    sources_[last_key_] = std::move(source);
    engine_->progress().WakeSleepers();
  }

  // Moves a source that has ended to `ended`.
  absl::StatusOr<Taken> TakeOne(Call& call, std::unique_ptr<Source>& ended);

  auto TakeSources() { return std::exchange(sources_, {}); }

 private:
  absl::StatusOr<Taken> TakeStanding(Source& source, bool& over);

  std::shared_ptr<Engine> engine_;
  // In order, so that a simulation can replay their closing.
  absl::btree_map<size_t, std::unique_ptr<Source>> sources_;
  size_t last_key_ = 0;
};

namespace {

// Ready when Take would not wait.
class Head final : public Waitable {
 public:
  explicit Head(Queue& queue) : queue_(queue) {}

  bool Ready() override {
    queue_.engine()->mutex().AssumeHeld();
    return !queue_.engine()->status().ok() || queue_.empty() || queue_.Ready();
  }
  WaitDescription Describe() override { return queue_.Describe(); }
  Arming Arm() override { return queue_.Arm(); }

 private:
  Queue& queue_;
};

absl::Status CheckQueue(const Queue* queue) {
  if (queue == nullptr) return MovedFromError("NodeQueue");
  return queue->engine()->CheckNotInherited();
}

absl::Status CheckSameJob(const Queue& queue,
                          const std::shared_ptr<Engine>& engine) {
  if (queue.engine() == engine) return absl::OkStatus();
  return absl::InvalidArgumentError("a queue's sources must belong to its Job");
}

absl::StatusOr<std::unique_ptr<Source>> NewStanding(Queue* queue,
                                                    GroupState* group,
                                                    const Pattern& pattern,
                                                    const ElementType& type) {
  PCOMM_RETURN_IF_ERROR(CheckQueue(queue));
  PCOMM_RETURN_IF_ERROR(CheckGroup(group));
  PCOMM_RETURN_IF_ERROR(CheckSameJob(*queue, group->engine));
  auto source = std::make_unique<Source>();
  source->standing = NewOperation(*group);
  source->standing->mode = ReceiveRequest::Mode::kStanding;
  source->standing->type = &type;
  PCOMM_RETURN_IF_ERROR(Aim(*source->standing, *group, pattern));
  return source;
}

void PostStanding(Queue& queue, std::unique_ptr<Source>& source) {
  Operation& standing = *source->standing;
  queue.engine()->mutex().AssumeHeld();
  queue.engine()->p2p().matcher().AddStanding(standing.key);
  source->is_standing = true;
  Post(*queue.engine(), standing);
  queue.AddSource(std::move(source), standing);
}

}  // namespace

absl::StatusOr<Taken> Queue::TakeStanding(Source& source, bool& over) {
  engine_->mutex().AssumeHeld();
  Operation& standing = *source.standing;
  const absl::Status status = standing.status();
  if (status.ok() && standing.held != nullptr) {
    ReceiveRequest small;
    small.mode = ReceiveRequest::Mode::kBounceBuffer;
    small.type = standing.type;
    engine_->p2p().matcher().Hand(standing, small);
    standing.bounce_buffer = std::move(small.bounce_buffer);
  }
  Taken taken;
  if (status.ok()) {
    const Envelope envelope = EnvelopeOf(standing, standing.type->shape.size);
    taken = {Deliver(standing, envelope, engine_), envelope.source,
             envelope.tag};
  }
  // A message that does not fit stays first in line, and a peer stays gone.
  const GroupTable& groups = engine_->groups();
  over = absl::IsInvalidArgument(status) || absl::IsResourceExhausted(status) ||
         (!status.ok() && source.handler.empty() &&
          (!groups.CheckSender(*standing.group, standing.key.source).ok() ||
           groups.NoSenderIsLeft(*standing.group)));
  if (!over) {
    standing.Restart();
    Post(*engine_, standing);
  }
  if (status.ok()) return taken;
  return Explain(
      *engine_,
      source.handler.empty()
          ? "a queue receiving from"
          : absl::StrCat("handler ", Quoted(source.handler), " receiving from"),
      standing.key, status);
}

absl::StatusOr<Taken> Queue::TakeOne(Call& call,
                                     std::unique_ptr<Source>& ended) {
  engine_->mutex().AssumeHeld();
  PCOMM_RETURN_IF_ERROR(engine_->status());
  if (empty()) return absl::OutOfRangeError("the queue has no source left");
  const std::optional<size_t> key = TakeTurn();
  if (!key) return Taken();
  Source& source = *sources_.at(*key);
  absl::StatusOr<Taken> taken = Taken();
  bool over = false;
  if (source.channel == nullptr) {
    taken = TakeStanding(source, over);
  } else {
    int group_rank = 0;
    const absl::StatusOr<std::optional<Delivery>> delivery =
        TakeLocked(*source.channel, call, group_rank);
    over = !delivery.ok();
    if (over) {
      taken = delivery.status();
    } else if (delivery->has_value()) {
      taken = Taken{**delivery, Rank(group_rank), std::nullopt};
    }
  }
  if (!over) return taken;
  Remove(source.channel != nullptr ? *AsMember(source.channel.get()).waitable
                                   : *source.standing);
  ended = std::move(sources_.extract(*key).mapped());
  engine_->progress().WakeSleepers();
  // One channel's clean end is not the queue's.
  if (absl::IsOutOfRange(taken.status()) && !empty()) return Taken();
  return taken;
}

absl::StatusOr<Handle<Queue>> NewQueue(const GroupState* group) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(group));
  return Handle<Queue>(new Queue(group->engine));
}

absl::StatusOr<Handle<Queue>> NewQueue(Member member) {
  if (member.waitable == nullptr) return MovedFromError("Receiver");
  return Handle<Queue>(new Queue(*member.engine));
}

absl::Status AddSource(Queue* queue, Handle<ReceiveChannel>& channel) {
  PCOMM_RETURN_IF_ERROR(CheckQueue(queue));
  const Member member = AsMember(channel.get());
  if (member.waitable == nullptr) return MovedFromError("Receiver");
  PCOMM_RETURN_IF_ERROR(CheckSameJob(*queue, *member.engine));
  FeedOtherThreads(channel.get());
  const Call call(*queue->engine());
  PCOMM_RETURN_IF_ERROR(CheckUnwatched(*member.waitable));
  auto source = std::make_unique<Source>();
  source->channel = std::move(channel);
  queue->AddSource(std::move(source), *member.waitable);
  return absl::OkStatus();
}

absl::Status AddSource(Queue* queue, GroupState* group, const Pattern& pattern,
                       const ElementType& type) {
  PCOMM_ASSIGN_OR_RETURN(std::unique_ptr<Source> source,
                         NewStanding(queue, group, pattern, type));
  const Call call(*group->engine);
  PostStanding(*queue, source);
  return absl::OkStatus();
}

absl::Status CheckHandler(Queue* queue, bool has_function, bool immediate) {
  PCOMM_RETURN_IF_ERROR(CheckQueue(queue));
  if (!has_function) return absl::InvalidArgumentError("the function is empty");
  const Call call(*queue->engine());
  if (immediate && !queue->engine()->has_progress_thread()) {
    return absl::FailedPreconditionError(
        "an immediate handler needs the progress thread; set "
        "JobOptions::progress_thread or PCOMM_PROGRESS_THREAD=on");
  }
  return absl::OkStatus();
}

absl::Status AddHandlerSource(Queue* queue, GroupState* group,
                              std::string_view name, const ElementType& type) {
  PCOMM_RETURN_IF_ERROR(CheckName("handler", name));
  PCOMM_ASSIGN_OR_RETURN(
      std::unique_ptr<Source> source,
      NewStanding(queue, group, {std::nullopt, std::nullopt}, type));
  Engine& engine = *group->engine;
  const Call call(engine);
  PCOMM_RETURN_IF_ERROR(engine.status());
  const MatchKey pattern = {MatchKey::HandlersOf(group->record->id()),
                            MatchKey::kAnySource, TagOfHandler(name)};
  if (engine.p2p().matcher().HasStanding(pattern)) {
    return absl::AlreadyExistsError(absl::StrCat(
        "rank ", engine.rank(), " has a handler ", Quoted(name), " already"));
  }
  source->handler = name;
  source->standing->key = pattern;
  // Nobody waits on a handler, so no peer's end concerns it.
  source->standing->ends_with_group = false;
  PostStanding(*queue, source);
  return absl::OkStatus();
}

absl::StatusOr<Taken> Take(Queue* queue, const WaitOptions* wait) {
  PCOMM_RETURN_IF_ERROR(CheckQueue(queue));
  Engine& engine = *queue->engine();
  std::optional<Deadline> deadline;
  if (wait != nullptr) deadline.emplace(*wait);
  Head head(*queue);
  while (true) {
    std::unique_ptr<Source> ended;
    Call call(engine);
    if (deadline) {
      const absl::Status waited = engine.progress().Await(head, *deadline);
      if (!waited.ok()) {
        return InContext(absl::StrCat("rank ", engine.rank(), ", NodeQueue"),
                         waited);
      }
    } else if (!engine.progress().Check(head)) {
      return Taken();
    }
    PCOMM_ASSIGN_OR_RETURN(Taken taken, queue->TakeOne(call, ended));
    if (taken.delivery.port != nullptr || (!deadline && ended == nullptr)) {
      return taken;
    }
  }
}

Member AsMember(Queue* queue) {
  if (queue == nullptr) return {};
  return {&queue->engine(), queue};
}

void HandleDeleter::operator()(Queue* queue) const {
  if (queue->engine()->inherited()) return;
  queue->TakeSources().clear();
  Call call(*queue->engine());
  call.Outlast(queue->engine());
  delete queue;
}

}  // namespace pcomm::internal
