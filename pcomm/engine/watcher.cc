// The watchers of handles.h.

#include <memory>
#include <utility>

#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/engine/engine.h"
#include "pcomm/engine/handle_checks.h"
#include "pcomm/engine/handles.h"

namespace pcomm::internal {

struct Watcher {
  std::shared_ptr<Engine> engine;
  Chore chore;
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
       turn == Turn::kInLine ? Lane::kQueued : Lane::kImmediate,
       std::make_shared<absl::AnyInvocable<void()>>(std::move(on_ready))}});
  watcher->chore.watched.Add(*member.waitable, 0);
  engine.progress().dispatcher().Add(watcher->chore);
  engine.progress().WakeSleepers();
  return watcher;
}

void HandleDeleter::operator()(Watcher* watcher) const {
  Engine& engine = *watcher->engine;
  if (engine.inherited()) return;
  // What the callback owns may take the lock as it goes.
  const auto callback = watcher->chore.callback;
  Call call(engine);
  call.Outlast(watcher->engine);
  engine.progress().dispatcher().Remove(watcher->chore);
  delete watcher;
}

}  // namespace pcomm::internal
