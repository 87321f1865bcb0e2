#ifndef PCOMM_ENGINE_GROUP_STATE_H_
#define PCOMM_ENGINE_GROUP_STATE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "pcomm/engine/engine.h"
#include "pcomm/engine/roster.h"

namespace pcomm::internal {

// What a Group stands for.
struct GroupState {
  std::shared_ptr<Engine> engine;
  std::shared_ptr<const Roster> roster;

  // Guarded by the job's lock.
  // To waits for any member, which may outlive the group.
  std::shared_ptr<size_t> failures_reported = std::make_shared<size_t>(0);
  absl::flat_hash_map<std::string, uint64_t> handler_contexts = {};
  // How often each group has been made from this one, by its id.
  absl::flat_hash_map<uint64_t, uint64_t> offspring = {};

  std::once_flag attached = {};
  std::shared_ptr<void> attachment = nullptr;
};

}  // namespace pcomm::internal

#endif  // PCOMM_ENGINE_GROUP_STATE_H_
