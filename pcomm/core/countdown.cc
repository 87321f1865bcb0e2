#include "pcomm/core/countdown.h"

#include <algorithm>

#include "pcomm/core/group.h"

namespace pcomm::internal {

JobClock ClockOf(const GroupState& group) {
  return {&group.engine->platform(),
          group.engine->progress().default_timeout()};
}

const WaitOptions& Countdown::Shorten(absl::Duration timeout) {
  const Nanos now = clock_.platform->Now();
  if (!rest_) {
    rest_ = options_;
    start_ = now;
  }
  // Whole milliseconds, so that an error usually shows the caller's own figure.
  const absl::Duration spent =
      absl::Trunc(absl::FromChrono(now - start_), absl::Milliseconds(1));
  rest_->timeout = std::max(timeout - spent, absl::ZeroDuration());
  return *rest_;
}

}  // namespace pcomm::internal
