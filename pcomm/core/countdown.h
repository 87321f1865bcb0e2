// One timeout for a call that is made of many waits.

#ifndef PCOMM_CORE_COUNTDOWN_H_
#define PCOMM_CORE_COUNTDOWN_H_

#include <optional>

#include "absl/base/optimization.h"
#include "absl/time/time.h"
#include "pcomm/base/options.h"
#include "pcomm/base/platform.h"

namespace pcomm::internal {

struct GroupState;

// Valid while any group of its job lives.
struct JobClock {
  Platform* platform;
  absl::Duration default_timeout;
};
JobClock ClockOf(const GroupState& group);

// Without a timeout it never reads the clock.
class Countdown {
 public:
  // Both must outlive it.
  Countdown(const JobClock& clock, const WaitOptions& options)
      : clock_(clock), options_(options) {}

  // For the next wait.
  const WaitOptions& Rest() {
    const absl::Duration timeout =
        options_.timeout.value_or(clock_.default_timeout);
    return ABSL_PREDICT_TRUE(timeout == absl::InfiniteDuration())
               ? options_
               : Shorten(timeout);
  }

 private:
  const WaitOptions& Shorten(absl::Duration timeout);

  const JobClock& clock_;
  const WaitOptions& options_;
  Nanos start_ = {};
  std::optional<WaitOptions> rest_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_CORE_COUNTDOWN_H_
