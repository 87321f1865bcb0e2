#ifndef PCOMM_BOOT_JOIN_H_
#define PCOMM_BOOT_JOIN_H_

#include "absl/status/statusor.h"
#include "pcomm/base/options.h"
#include "pcomm/engine/engine_setup.h"

namespace pcomm::internal {

// Meets the other ranks, and chooses a carrier for each. It connects to none.
absl::StatusOr<EngineSetup> Join(const JobOptions& options);

}  // namespace pcomm::internal

#endif  // PCOMM_BOOT_JOIN_H_
