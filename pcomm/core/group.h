#ifndef PCOMM_CORE_GROUP_H_
#define PCOMM_CORE_GROUP_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "pcomm/peer/group_table.h"
#include "pcomm/peer/rank_map.h"
#include "pcomm/runtime/engine.h"

namespace pcomm::internal {

// What a Group stands for.
struct GroupState {
  std::shared_ptr<Engine> engine;
  GroupRef record;

  std::once_flag attached = {};
  std::shared_ptr<void> attachment = nullptr;
};

}  // namespace pcomm::internal

#endif  // PCOMM_CORE_GROUP_H_
