#ifndef PCOMM_TOOLS_LAUNCH_CLOCK_H_
#define PCOMM_TOOLS_LAUNCH_CLOCK_H_

#include <chrono>

#include "absl/time/time.h"

namespace pcomm::launch {

// Returns this moment, on a clock that nobody sets.
inline absl::Duration Now() {
  return absl::FromChrono(std::chrono::steady_clock::now().time_since_epoch());
}

}  // namespace pcomm::launch

#endif  // PCOMM_TOOLS_LAUNCH_CLOCK_H_
