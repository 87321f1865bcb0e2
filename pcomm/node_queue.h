// A NodeQueue hands each message to whichever of a rank's threads asks next.
//
//   PCOMM_ASSIGN_OR_RETURN(auto tasks, pcomm::NodeQueue<Task>::Create(world));
//   PCOMM_RETURN_IF_ERROR(tasks.Add(world, master, kTask));
//   // In each worker thread:
//   PCOMM_ASSIGN_OR_RETURN(const auto item, tasks.Receive());
//   Work(item.message.span());

#ifndef PCOMM_NODE_QUEUE_H_
#define PCOMM_NODE_QUEUE_H_

#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/access.h"
#include "pcomm/base/envelope.h"
#include "pcomm/base/options.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/queue.h"
#include "pcomm/group.h"
#include "pcomm/message.h"
#include "pcomm/plain_data.h"
#include "pcomm/receiver.h"

namespace pcomm {

// It is thread-safe. Its sources take turns.
template <typename T, typename Header = NoHeader>
class [[nodiscard]] NodeQueue {
 public:
  struct Item {
    Message<T, Header> message;
    Rank source;
    std::optional<Tag> tag;  // A channel's message has none.
  };

  // Makes a queue for sources of the job that `group` belongs to.
  static absl::StatusOr<NodeQueue> Create(const Group& group) {
    PCOMM_ASSIGN_OR_RETURN(auto state,
                           internal::NewQueue(internal::StateOf(group)));
    return NodeQueue(std::move(state));
  }

  // Takes the receiver, unless it fails.
  absl::Status Add(Receiver<T, Header>&& receiver) {
    return internal::AddSource(state_.get(),
                               internal::Access::HandleOf(receiver));
  }

  // Adds the tagged messages that match. The queue keeps one receive posted for
  // them.
  absl::Status Add(Group& group, std::optional<Rank> source,
                   std::optional<Tag> tag)
    requires(!internal::RealHeader<Header>)
  {
    return internal::AddSource(state_.get(), internal::StateOf(group),
                               {source, tag}, internal::ElementTypeOf<T>());
  }

  // A source's failure goes to one caller; a channel's clean end goes to none.
  // A source that can give no more leaves the queue, and with none left, every
  // call fails with OutOfRange.
  absl::StatusOr<Item> Receive(const WaitOptions& wait = {}) {
    PCOMM_ASSIGN_OR_RETURN(internal::QueueItem item,
                           internal::Take(state_.get(), wait));
    return ItemOf(item);
  }

  // Returns nothing if no message has come.
  absl::StatusOr<std::optional<Item>> TryReceive() {
    PCOMM_ASSIGN_OR_RETURN(internal::QueueItem item,
                           internal::Take(state_.get(), internal::kDoNotWait));
    if (item.message.empty()) return std::nullopt;
    return ItemOf(item);
  }

 private:
  explicit NodeQueue(internal::Handle<internal::QueueState> state)
      : state_(std::move(state)) {}

  static Item ItemOf(internal::QueueItem& item) {
    return {internal::Access::Make<Message<T, Header>>(std::move(item.message)),
            item.source, item.tag};
  }

  internal::Handle<internal::QueueState> state_;
};

}  // namespace pcomm

#endif  // PCOMM_NODE_QUEUE_H_
