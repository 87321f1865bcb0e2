// A handler is a function that is called for each message, with no receive.
//
//   PCOMM_ASSIGN_OR_RETURN(
//       pcomm::Handler adding,
//       pcomm::RegisterHandler<int>(world, "add", [&](auto message) {
//         if (message.ok()) total += message->span()[0];
//       }));
//   PCOMM_RETURN_IF_ERROR(
//       pcomm::SendToHandler(world, peer, "add", std::array{1}));
//
// Handlers run one at a time, inside this rank's blocking calls and Job::Poll,
// and in each sender's order. One may send and start operations. A call in it
// that would have to wait fails with FailedPrecondition instead. It must not
// throw.

#ifndef PCOMM_HANDLER_H_
#define PCOMM_HANDLER_H_

#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/access.h"
#include "pcomm/base/envelope.h"
#include "pcomm/base/options.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/group.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/queue.h"
#include "pcomm/core/receiver.h"
#include "pcomm/core/tagged.h"
#include "pcomm/core/watcher.h"
#include "pcomm/elements.h"
#include "pcomm/group.h"
#include "pcomm/message.h"
#include "pcomm/progress/priority.h"
#include "pcomm/receiver.h"

namespace pcomm {

struct HandlerOptions {
  // Runs as soon as its message comes: ahead of other handlers and beside them,
  // and while the program computes. Needs the progress thread.
  bool immediate = false;
};

template <typename T, typename Header>
using HandlerFunction =
    absl::AnyInvocable<void(absl::StatusOr<Message<T, Header>>)>;

// Keeps a function registered. Dropping it waits for a call that is running on
// another thread, so that what the function refers to can go next.
class [[nodiscard]] Handler {
 private:
  friend struct internal::Access;
  explicit Handler(internal::Handle<internal::WatcherState> state)
      : state_(std::move(state)) {}

  internal::Handle<internal::WatcherState> state_;
};

namespace internal {

inline Priority PriorityOf(const HandlerOptions& options) {
  return options.immediate ? Priority::kImmediate : Priority::kQueued;
}

template <typename T, typename Header>
absl::StatusOr<Handler> Serve(Handle<QueueState> queue,
                              HandlerFunction<T, Header> function,
                              const HandlerOptions& options) {
  const WaitTarget target = WaitTargetOf(queue.get());
  auto serve_one = [queue = std::move(queue),
                    function = std::move(function)]() mutable {
    absl::StatusOr<QueueItem> item = Take(queue.get(), kDoNotWait);
    if (!item.ok()) return function(item.status());
    if (item->message.empty()) return;
    function(Access::Make<Message<T, Header>>(std::move(item->message)));
  };
  return Wrap<Handler>(
      Watch(target, std::move(serve_one), PriorityOf(options)));
}

}  // namespace internal

// Messages that came earlier, or come while no handler has the name, wait. A
// function gets an error for a transfer that failed; and, as its last call, for
// a message of another type, which stays.
template <typename T>
absl::StatusOr<Handler> RegisterHandler(Group& group, std::string_view name,
                                        HandlerFunction<T, Envelope> function,
                                        const HandlerOptions& options = {}) {
  internal::GroupState* const state = internal::StateOf(group);
  PCOMM_ASSIGN_OR_RETURN(auto queue, internal::NewQueue(state));
  PCOMM_RETURN_IF_ERROR(internal::CheckHandler(queue.get(), function != nullptr,
                                               internal::PriorityOf(options)));
  PCOMM_RETURN_IF_ERROR(internal::AddHandlerSource(
      queue.get(), state, name, internal::ElementTypeOf<T>()));
  return internal::Serve<T, Envelope>(std::move(queue), std::move(function),
                                      options);
}

// Sends as Send in tagged.h does.
template <typename Data>
absl::Status SendToHandler(Group& group, Rank peer, std::string_view name,
                           const Data& data, const WaitOptions& wait = {}) {
  return internal::SendToHandler(internal::StateOf(group), peer, name,
                                 internal::InputIn(data), wait);
}

// Has a channel deliver to `function`, whose last call gets the channel's end.
// Takes the receiver, unless it fails.
template <typename T, typename Header>
absl::StatusOr<Handler> DeliverTo(
    Receiver<T, Header>&& receiver,
    std::type_identity_t<HandlerFunction<T, Header>> function,
    const HandlerOptions& options = {}) {
  internal::RawReceiver& channel = internal::Access::HandleOf(receiver);
  PCOMM_ASSIGN_OR_RETURN(auto queue, internal::NewQueue(channel));
  PCOMM_RETURN_IF_ERROR(internal::CheckHandler(queue.get(), function != nullptr,
                                               internal::PriorityOf(options)));
  PCOMM_RETURN_IF_ERROR(internal::AddSource(queue.get(), channel));

  return internal::Serve<T, Header>(std::move(queue), std::move(function),
                                    options);
}

}  // namespace pcomm

#endif  // PCOMM_HANDLER_H_
