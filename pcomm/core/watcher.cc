// The watchers of handles.h.

#include <memory>
#include <utility>

#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/handle_checks.h"
#include "pcomm/core/handles.h"
#include "pcomm/runtime/engine.h"

namespace pcomm::internal {

struct Watcher {
  std::shared_ptr<Engine> engine;
  Callback callback;
};

absl::StatusOr<Handle<Watcher>> Watch(Member member,
                                      absl::AnyInvocable<void()> on_ready,
                                      Turn turn) {
  if (member.waitable == nullptr) return MovedFromError("handle");
  Engine& engine = **member.engine;
  PCOMM_RETURN_IF_ERROR(engine.CheckNotInherited());
  const Call call(engine);
  PCOMM_RETURN_IF_ERROR(CheckUnwatched(*member.waitable));
  Handle<Watcher> watcher(new Watcher{
      *member.engine,
      {ReadyList([&engine] { engine.progress().FenceAfterArming(); }),
       turn == Turn::kInLine ? Priority::kQueued : Priority::kImmediate,
       std::make_shared<absl::AnyInvocable<void()>>(std::move(on_ready))}});
  watcher->callback.watched.Add(*member.waitable, 0);
  engine.progress().dispatcher().Add(watcher->callback);
  engine.progress().WakeSleepers();
  return watcher;
}

void HandleDeleter::operator()(Watcher* watcher) const {
  Engine& engine = *watcher->engine;
  if (engine.inherited()) return;
  // What the callback owns may take the lock as it goes.
  const auto function = watcher->callback.function;
  Call call(engine);
  call.Outlast(watcher->engine);
  engine.progress().dispatcher().Remove(watcher->callback);
  delete watcher;
}

}  // namespace pcomm::internal
