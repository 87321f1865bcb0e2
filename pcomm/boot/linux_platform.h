#ifndef PCOMM_BOOT_LINUX_PLATFORM_H_
#define PCOMM_BOOT_LINUX_PLATFORM_H_

#include <memory>

#include "absl/status/statusor.h"
#include "pcomm/base/platform.h"

namespace pcomm::internal {

struct Surroundings {
  bool crowded = false;  // Ranks outnumber the processors that they may use.
  bool has_asymmetric_fences = false;
};

// Returns the real clock and scheduler.
absl::StatusOr<std::unique_ptr<Platform>> NewLinuxPlatform(
    const Surroundings& surroundings);

}  // namespace pcomm::internal

#endif  // PCOMM_BOOT_LINUX_PLATFORM_H_
