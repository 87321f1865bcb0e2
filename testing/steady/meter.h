// Counts what a piece of code costs. Nothing depends on the machine's load: the
// monotonic clock stands still while the code runs, unless the code moves it.

#ifndef PCOMM_TESTING_STEADY_METER_H_
#define PCOMM_TESTING_STEADY_METER_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <ostream>

#include "absl/status/statusor.h"

namespace pcomm::steady {

struct Costs {
  uint64_t allocations = 0;
  uint64_t locks = 0;  // Of a pthread mutex, tried or taken.
  uint64_t system_calls = 0;

  bool operator==(const Costs&) const = default;
  friend void PrintTo(const Costs& costs, std::ostream* out) {
    *out << costs.allocations << " allocations, " << costs.locks << " locks, "
         << costs.system_calls << " system calls";
  }
};

// Runs `scenario` in a traced child process, and returns the costs of what it
// passed to Count. Fails if it failed a test's assertion or counted nothing.
absl::StatusOr<Costs> CostsOf(const std::function<void()>& scenario);

// For a scenario with one thread. Runs `work` twice, and counts the second run.
void Count(const std::function<void()>& work);

// For the work that is counted.
void AdvanceClock(std::chrono::nanoseconds span);

}  // namespace pcomm::steady

#endif  // PCOMM_TESTING_STEADY_METER_H_
