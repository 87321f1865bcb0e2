// The groups of handles.h.

#include <memory>
#include <utility>

#include "pcomm/base/status_macros.h"
#include "pcomm/engine/channel_checks.h"
#include "pcomm/engine/engine.h"
#include "pcomm/engine/handles.h"

namespace pcomm::internal {

std::unique_ptr<GroupState> NewWorld(std::shared_ptr<Engine> engine) {
  auto world = std::make_unique<GroupState>();
  world->rank = engine->rank();
  world->size = engine->size();
  world->engine = std::move(engine);
  return world;
}

absl::StatusOr<std::string_view> NameOfCarrier(const GroupState* group,
                                               int peer) {
  PCOMM_RETURN_IF_ERROR(CheckGroup(group));
  Engine& engine = *group->engine;
  PCOMM_RETURN_IF_ERROR(engine.CheckRank(peer));
  const Call call(engine);
  PCOMM_RETURN_IF_ERROR(engine.status());
  return engine.links().CarrierTo(peer).NameOfLink(peer);
}

}  // namespace pcomm::internal
