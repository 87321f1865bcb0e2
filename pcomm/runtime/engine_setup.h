#ifndef PCOMM_RUNTIME_ENGINE_SETUP_H_
#define PCOMM_RUNTIME_ENGINE_SETUP_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/time/time.h"
#include "pcomm/base/platform.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/telemetry/trace_file.h"

namespace pcomm::internal {

// Joining produces this, and a Runtime is made of it.
struct EngineSetup {
  int rank = 0;
  uint64_t job_id = 0;
  absl::Duration default_timeout = absl::InfiniteDuration();
  size_t memory_budget = 0;
  size_t unexpected_budget = 0;
  bool progress_thread = false;
  bool compression = true;
  absl::Duration explain_after = absl::InfiniteDuration();
  bool summary = false;
  std::optional<TraceFile> trace;

  std::unique_ptr<Platform> platform;
  std::vector<std::unique_ptr<Carrier>> carriers;
  // This has an index into `carriers` for each rank.
  std::vector<uint8_t> routes;
  // This has for each rank the lowest rank with which it shares memory.
  std::vector<int> hosts;
};

}  // namespace pcomm::internal

#endif  // PCOMM_RUNTIME_ENGINE_SETUP_H_
