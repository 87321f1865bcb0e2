// A watcher runs a function whenever something is ready. Handlers, multicast
// relays and started collectives all advance in this way.

#ifndef PCOMM_CORE_WATCHER_H_
#define PCOMM_CORE_WATCHER_H_

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "pcomm/core/handle.h"
#include "pcomm/progress/priority.h"

namespace pcomm::internal {

struct WatcherState;

// Waits for a run on another thread to end.
void Drop(WatcherState* watcher);

// While the watcher lives, `on_ready` runs whenever `target` is ready: without
// the lock, and never twice at once. It must not wait.
absl::StatusOr<Handle<WatcherState>> Watch(
    WaitTarget target, absl::AnyInvocable<void()> on_ready,
    Priority priority = Priority::kImmediate);

// A watcher that is paused watches nothing. To pause it waits as Drop does, and
// to resume it, on any target of its job, allocates nothing.
void PauseWatcher(WatcherState& watcher);
absl::Status ResumeWatcher(WatcherState& watcher, WaitTarget target);

}  // namespace pcomm::internal

#endif  // PCOMM_CORE_WATCHER_H_
