#ifndef PCOMM_RUNTIME_JOIN_H_
#define PCOMM_RUNTIME_JOIN_H_

#include "absl/status/statusor.h"
#include "pcomm/base/options.h"
#include "pcomm/runtime/engine_setup.h"

namespace pcomm::internal {

// Meets the other ranks, and chooses a carrier for each. It connects to none.
absl::StatusOr<EngineSetup> Join(const JobOptions& options);

}  // namespace pcomm::internal

#endif  // PCOMM_RUNTIME_JOIN_H_
