// A queue merges channels and tagged messages, for whichever thread asks next.
// It stands behind pcomm/node_queue.h and pcomm/handler.h, which have the
// contracts.

#ifndef PCOMM_CORE_QUEUE_H_
#define PCOMM_CORE_QUEUE_H_

#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/envelope.h"
#include "pcomm/base/rank.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/match_pattern.h"
#include "pcomm/core/receiver.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/progress/priority.h"

namespace pcomm::internal {

struct GroupState;
struct QueueState;
void Drop(QueueState* queue);

// The queue belongs to the job of its argument.
absl::StatusOr<Handle<QueueState>> NewQueue(const GroupState* group);
absl::StatusOr<Handle<QueueState>> NewQueue(const RawReceiver& receiver);

// Takes the receiver only if it succeeds.
absl::Status AddSource(QueueState* queue, RawReceiver& receiver);

absl::Status AddSource(QueueState* queue, GroupState* group,
                       const MatchPattern& pattern, const ElementType& type);

// Adds the messages for the handler of that name.
absl::Status AddHandlerSource(QueueState* queue, GroupState* group,
                              std::string_view name, const ElementType& type);

// Fails unless the queue's job can run such a handler.
absl::Status CheckHandler(QueueState* queue, bool has_function,
                          Priority priority);

struct QueueItem {
  RawMessage message;  // It is empty if nothing has come.
  Rank source;
  std::optional<Tag> tag;
};

absl::StatusOr<QueueItem> Take(QueueState* queue, const Deadline& deadline);

WaitTarget WaitTargetOf(QueueState* queue);

}  // namespace pcomm::internal

#endif  // PCOMM_CORE_QUEUE_H_
