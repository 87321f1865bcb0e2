#ifndef PCOMM_TOOLS_CLI_BENCH_BATCHES_H_
#define PCOMM_TOOLS_CLI_BENCH_BATCHES_H_

#include <chrono>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/status_macros.h"

namespace pcomm::cli {

// The seconds that one repetition takes, from a batch that lasts at least
// `seconds`. The shorter batches before it open the channels and warm them.
inline absl::StatusOr<double> TimeBatches(
    double seconds, absl::FunctionRef<absl::Status(uint64_t repetitions)> run) {
  PCOMM_RETURN_IF_ERROR(run(1));
  for (uint64_t repetitions = 1;; repetitions *= 2) {
    const auto start = std::chrono::steady_clock::now();
    PCOMM_RETURN_IF_ERROR(run(repetitions));
    const std::chrono::duration<double> taken =
        std::chrono::steady_clock::now() - start;
    if (taken.count() >= seconds) {
      return taken.count() / static_cast<double>(repetitions);
    }
  }
}

}  // namespace pcomm::cli

#endif  // PCOMM_TOOLS_CLI_BENCH_BATCHES_H_
