#include "pcomm/core/queue.h"

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/btree_map.h"
#include "absl/memory/memory.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/envelope.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/channel/channel_name.h"
#include "pcomm/channel/receive_channel.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/match_pattern.h"
#include "pcomm/core/receiver.h"
#include "pcomm/core/states.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/p2p/match_key.h"
#include "pcomm/p2p/point_to_point.h"
#include "pcomm/p2p/receive_request.h"
#include "pcomm/peer/group_table.h"
#include "pcomm/peer/peer_table.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/progress/priority.h"
#include "pcomm/progress/progress.h"
#include "pcomm/progress/ready_list.h"
#include "pcomm/progress/waitable.h"
#include "pcomm/ring/port.h"
#include "pcomm/runtime/runtime.h"
#include "pcomm/telemetry/wait_description.h"

namespace pcomm::internal {
namespace {

// This is a receive that is posted anew after each message.
class StandingReceive {
 public:
  // `handler` is empty unless the messages are for one.
  StandingReceive(PointToPoint& p2p, GroupRecord& group,
                  std::string_view handler)
      : p2p_(p2p), group_(group), handler_(handler) {
    receive_.mode = ReceiveRequest::Mode::kStanding;
  }
  StandingReceive(const StandingReceive&) = delete;
  StandingReceive& operator=(const StandingReceive&) = delete;
  ~StandingReceive() {
    if (receive_.matcher == nullptr) return;
    receive_.Detach();
    p2p_.matcher().RemoveStanding(receive_.key);
  }

  ReceiveRequest& receive() { return receive_; }

  void Start() {
    p2p_.matcher().AddStanding(receive_.key);
    p2p_.Post(receive_);
  }

  // The receive must be ready. Sets `is_over` if it can give no more.
  absl::StatusOr<QueueItem> Take(const GroupTable& groups,
                                 const std::shared_ptr<Runtime>& runtime,
                                 bool& is_over) {
    const absl::Status status =
        receive_.ended() ? receive_.status() : group_->revocation();
    QueueItem item = status.ok() ? TakeMessage(runtime) : QueueItem();
    // A message that does not fit stays first in line, and a peer stays gone.
    is_over = !receive_.ended() || absl::IsInvalidArgument(status) ||
              absl::IsResourceExhausted(status) ||
              (!status.ok() && handler_.empty() &&
               (!groups.CheckSender(*group_, receive_.key.peer).ok() ||
                groups.NoSenderIsLeft(*group_)));
    if (!is_over) {
      receive_.Restart();
      p2p_.Post(receive_);
    }
    if (status.ok()) return item;
    return InContextOfKey(
        *runtime,
        handler_.empty()
            ? "a queue receiving from"
            : absl::StrCat("handler ", Quoted(handler_), " receiving from"),
        receive_.key, status);
  }

 private:
  QueueItem TakeMessage(const std::shared_ptr<Runtime>& runtime) {
    // A whole message is only held, so that it goes back if the queue is
    // dropped.
    if (receive_.held != nullptr) {
      ReceiveRequest whole;
      whole.mode = ReceiveRequest::Mode::kBounceBuffer;
      whole.buffer.type = receive_.buffer.type;
      p2p_.matcher().Hand(receive_, whole);
      receive_.bounce_buffer = std::move(whole.bounce_buffer);
    }
    const Envelope envelope =
        EnvelopeOfMatch(receive_, receive_.buffer.type->size());
    return {RawMessage(DeliverBounceBuffer(receive_, runtime)), envelope.source,
            envelope.tag};
  }

  PointToPoint& p2p_;
  GroupRef group_;
  std::string handler_;
  ReceiveRequest receive_;
};

// Exactly one member is set. A source is destroyed under the lock.
struct QueueSource {
  std::unique_ptr<ReceiverState> receiver = nullptr;
  std::unique_ptr<StandingReceive> standing = nullptr;
};

}  // namespace

struct QueueState : HandleState {
  static constexpr std::string_view kName = "NodeQueue";

  void Add(QueueSource source, Waitable& waitable) {
    ready.Add(waitable, ++last_key);
    sources[last_key] = std::move(source);
  }

  ReadyList ready{runtime->progress().arming_fence()};
  // These are in order, so that a simulation can replay their closing.
  absl::btree_map<size_t, QueueSource> sources = {};
  size_t last_key = 0;
};

namespace {

// This is ready when Take would not wait.
class QueueHead final : public Waitable {
 public:
  QueueHead(const PeerTable& peers, ReadyList& sources)
      : peers_(peers), sources_(sources) {}

  bool Ready() override {
    return !peers_.own_status().ok() || sources_.empty() || sources_.Ready();
  }
  WaitDescription Describe() override { return sources_.Describe(); }
  Arming Arm() override { return sources_.Arm(); }

 private:
  const PeerTable& peers_;
  ReadyList& sources_;
};

absl::Status CheckSameJob(const QueueState& queue, const HandleState& source) {
  if (queue.runtime == source.runtime) return absl::OkStatus();
  return absl::InvalidArgumentError("a queue's sources must belong to its Job");
}

absl::Status AddStanding(QueueState* queue, GroupState* group,
                         const MatchPattern& pattern, const ElementType& type,
                         std::string_view handler) {
  PCOMM_ENTER(call, queue);
  PCOMM_RETURN_IF_ERROR(CheckHandle(group));
  PCOMM_RETURN_IF_ERROR(CheckSameJob(*queue, *group));
  auto standing =
      std::make_unique<StandingReceive>(call->p2p(), *group->record, handler);
  ReceiveRequest& receive = standing->receive();
  receive.buffer.type = &type;
  PCOMM_RETURN_IF_ERROR(AimReceive(receive, *group->record, pattern));
  if (!handler.empty()) {
    PCOMM_RETURN_IF_ERROR(call->status());
    receive.key = {MatchKey::HandlersOf(group->record->id()),
                   MatchKey::kAnySource, MatchKey::TagOfHandler(handler)};
    // Nobody waits on a handler, so no member's end concerns it.
    receive.ends_with_group = false;
    if (call->p2p().matcher().HasStanding(receive.key)) {
      return absl::AlreadyExistsError(
          absl::StrCat("rank ", queue->runtime->rank(), " has a handler ",
                       Quoted(handler), " already"));
    }
  }
  standing->Start();
  queue->Add({.standing = std::move(standing)}, receive);
  return absl::OkStatus();
}

absl::StatusOr<QueueItem> TakeFromChannel(ReceiveChannel& channel) {
  WaitTimer timer(kDoNotWait);
  Delivery delivery;
  PCOMM_RETURN_IF_ERROR(channel.Receive(timer, delivery));
  return QueueItem{RawMessage(delivery),
                   Rank(channel.peer_group_rank().value_or(-1)), std::nullopt};
}

// Takes from the source whose turn it is. Sets `removed` if that can give no
// more.
absl::StatusOr<QueueItem> TakeOne(const Call& call, QueueState& queue,
                                  bool& removed) {
  PCOMM_RETURN_IF_ERROR(call->status());
  if (queue.ready.empty()) {
    return absl::OutOfRangeError("the queue has no source left");
  }
  const std::optional<size_t> key = queue.ready.TakeTurn();
  if (!key) return QueueItem();
  const QueueSource& source = queue.sources.at(*key);
  const bool is_channel = source.receiver != nullptr;
  absl::StatusOr<QueueItem> item =
      is_channel
          ? TakeFromChannel(source.receiver->channel)
          : source.standing->Take(call->groups(), queue.runtime, removed);
  if (is_channel) removed = !item.ok();
  if (!removed) return item;
  queue.sources.erase(*key);
  // One channel's clean end is not the queue's.
  if (absl::IsOutOfRange(item.status()) && !queue.ready.empty())
    return QueueItem();
  return item;
}

}  // namespace

void Drop(QueueState* queue) { DeleteLocked(queue); }

absl::StatusOr<Handle<QueueState>> NewQueue(const GroupState* group) {
  PCOMM_RETURN_IF_ERROR(CheckHandle(group));
  return Handle<QueueState>(new QueueState{{group->runtime}});
}

absl::StatusOr<Handle<QueueState>> NewQueue(const RawReceiver& receiver) {
  PCOMM_RETURN_IF_ERROR(CheckHandle(receiver.get()));
  return Handle<QueueState>(new QueueState{{receiver.get()->runtime}});
}

absl::Status AddSource(QueueState* queue, RawReceiver& receiver) {
  PCOMM_ENTER(call, queue);
  PCOMM_RETURN_IF_ERROR(CheckHandle(receiver.get()));
  PCOMM_RETURN_IF_ERROR(CheckSameJob(*queue, *receiver.get()));
  ReceiveChannel& channel = receiver.get()->channel;
  PCOMM_RETURN_IF_ERROR(CheckUnwatched(channel));
  channel.FeedOtherThreads();
  queue->Add({.receiver = absl::WrapUnique(receiver.Release().release())},
             channel);
  return absl::OkStatus();
}

absl::Status AddSource(QueueState* queue, GroupState* group,
                       const MatchPattern& pattern, const ElementType& type) {
  return AddStanding(queue, group, pattern, type, /*handler=*/"");
}

absl::Status AddHandlerSource(QueueState* queue, GroupState* group,
                              std::string_view name, const ElementType& type) {
  PCOMM_RETURN_IF_ERROR(CheckName("handler", name));
  return AddStanding(queue, group, {std::nullopt, std::nullopt}, type, name);
}

absl::Status CheckHandler(QueueState* queue, bool has_function,
                          Priority priority) {
  PCOMM_RETURN_IF_ERROR(CheckHandle(queue));
  if (!has_function) return absl::InvalidArgumentError("the function is empty");
  if (priority == Priority::kImmediate &&
      !queue->runtime->has_progress_thread()) {
    return absl::FailedPreconditionError(
        "an immediate handler needs the progress thread; set "
        "JobOptions::progress_thread or PCOMM_PROGRESS_THREAD=on");
  }
  return absl::OkStatus();
}

absl::StatusOr<QueueItem> Take(QueueState* queue, const Deadline& deadline) {
  PCOMM_ENTER(call, queue);
  QueueHead head(call->peers(), queue->ready);
  for (bool has_removed_any = false;;) {
    if (deadline.waits()) {
      const absl::Status waited = call->progress().Await(head, deadline);
      if (!waited.ok()) {
        return InContext(
            absl::StrCat("rank ", queue->runtime->rank(), ", NodeQueue"),
            waited);
      }
    } else if (!call->progress().Check(head)) {
      if (!has_removed_any) call.KeepQuiet();
      return QueueItem();
    }
    bool removed = false;
    PCOMM_ASSIGN_OR_RETURN(QueueItem item, TakeOne(call, *queue, removed));
    has_removed_any |= removed;
    if (!item.message.empty() || (!deadline.waits() && !removed)) return item;
  }
}

WaitTarget WaitTargetOf(QueueState* queue) {
  if (queue == nullptr) return {};
  return {&queue->runtime, &queue->ready};
}

}  // namespace pcomm::internal
