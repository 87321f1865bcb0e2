#include "tools/launch/is_rank.h"

#include <cstdlib>
#include <cstring>

#include "pcomm/boot/launcher/protocol.h"

namespace pcomm::launch {
namespace {

bool IsSet(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0';
}

// Not for a step of one task, which is often a user's shell.
bool IsOneOfSlurmsTasks() {
  constexpr char kTasks[] = "SLURM_STEP_NUM_TASKS";
  return IsSet(kTasks) && std::strcmp(std::getenv(kTasks), "1") != 0;
}

}  // namespace

bool IsRank() {
  return IsSet(internal::launcher::kSocketVariable) || IsSet("PMIX_RANK") ||
         IsSet("PMI_RANK") || IsSet("PMI_ID") ||
         IsSet("OMPI_COMM_WORLD_RANK") || IsOneOfSlurmsTasks() ||
         (IsSet("RANK") && IsSet("WORLD_SIZE"));
}

}  // namespace pcomm::launch
