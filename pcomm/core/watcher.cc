#include "pcomm/core/watcher.h"

#include <memory>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/states.h"
#include "pcomm/progress/dispatcher.h"
#include "pcomm/progress/priority.h"
#include "pcomm/progress/progress.h"
#include "pcomm/progress/ready_list.h"
#include "pcomm/runtime/runtime.h"

namespace pcomm::internal {

struct WatcherState : HandleState {
  Callback callback;
  bool is_paused = false;
};

void Drop(WatcherState* watcher) {
  if (watcher->runtime->inherited()) return;
  // What the function owns may take the lock as it goes.
  const auto function = watcher->callback.function;
  Call call(*watcher->runtime);
  call.KeepQuiet();
  call.Outlast(watcher->runtime);
  if (!watcher->is_paused)
    call->progress().dispatcher().Remove(watcher->callback);
  delete watcher;
}

absl::StatusOr<Handle<WatcherState>> Watch(WaitTarget target,
                                           absl::AnyInvocable<void()> on_ready,
                                           Priority priority) {
  PCOMM_RETURN_IF_ERROR(CheckTarget(target));
  const Call call(**target.runtime);
  PCOMM_RETURN_IF_ERROR(CheckUnwatched(*target.waitable));
  Progress& progress = call->progress();
  Handle<WatcherState> watcher(new WatcherState{
      {*target.runtime},
      {ReadyList(progress.arming_fence()), priority,
       std::make_shared<absl::AnyInvocable<void()>>(std::move(on_ready))}});
  watcher->callback.watched.Add(*target.waitable, 0);
  progress.dispatcher().Add(watcher->callback);
  return watcher;
}

void PauseWatcher(WatcherState& watcher) {
  if (watcher.runtime->inherited()) return;
  Call call(*watcher.runtime);
  call.KeepQuiet();
  call->progress().dispatcher().Remove(watcher.callback);
  watcher.callback.watched.Clear();
  watcher.is_paused = true;
}

absl::Status ResumeWatcher(WatcherState& watcher, WaitTarget target) {
  PCOMM_RETURN_IF_ERROR(CheckTarget(target));
  const Call call(*watcher.runtime);
  PCOMM_RETURN_IF_ERROR(CheckUnwatched(*target.waitable));
  watcher.callback.watched.Add(*target.waitable, 0);
  call->progress().dispatcher().Add(watcher.callback);
  watcher.is_paused = false;
  return absl::OkStatus();
}

}  // namespace pcomm::internal
