#ifndef PCOMM_ENGINE_GROUP_STATE_H_
#define PCOMM_ENGINE_GROUP_STATE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "pcomm/engine/engine.h"
#include "pcomm/engine/group_table.h"
#include "pcomm/engine/roster.h"

namespace pcomm::internal {

// What a Group stands for.
struct GroupState {
  std::shared_ptr<Engine> engine;
  GroupRef record;

  std::once_flag attached = {};
  std::shared_ptr<void> attachment = nullptr;
};

}  // namespace pcomm::internal

#endif  // PCOMM_ENGINE_GROUP_STATE_H_
