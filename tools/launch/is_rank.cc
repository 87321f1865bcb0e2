#include "tools/launch/is_rank.h"

#include <cstdlib>

#include "pcomm/boot/launcher/protocol.h"

namespace pcomm::launch {
namespace {

bool IsSet(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0';
}

}  // namespace

bool IsRank() {
  return IsSet(internal::launcher::kSocketVariable) || IsSet("PMIX_RANK") ||
         IsSet("PMI_RANK") || (IsSet("RANK") && IsSet("WORLD_SIZE"));
}

}  // namespace pcomm::launch
