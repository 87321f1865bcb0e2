#ifndef PCOMM_TELEMETRY_WAIT_CLOCK_H_
#define PCOMM_TELEMETRY_WAIT_CLOCK_H_

#include <chrono>
#include <utility>

#include "pcomm/base/platform.h"

namespace pcomm::internal {

// Tells the time in which a rank looks for news, or waits for it, from the time
// in which it is away at other work. It reads the clock only while a stopwatch
// exists.
class WaitClock {
 public:
  // Counts from its construction.
  class Stopwatch {
   public:
    explicit Stopwatch(WaitClock& wait_clock) : wait_clock_(wait_clock) {
      ++wait_clock_.stopwatches_;
      start_ = wait_clock_.CatchUp();
      away_before_ = wait_clock_.away_;
    }
    Stopwatch(const Stopwatch&) = delete;
    Stopwatch& operator=(const Stopwatch&) = delete;
    ~Stopwatch() { --wait_clock_.stopwatches_; }

    Nanos Present() const {
      const Nanos now = wait_clock_.CatchUp();
      return now - start_ - (wait_clock_.away_ - away_before_);
    }
    Nanos Away() const {
      wait_clock_.CatchUp();
      return wait_clock_.away_ - away_before_;
    }

   private:
    WaitClock& wait_clock_;
    Nanos start_;
    Nanos away_before_;
  };

  explicit WaitClock(Platform& platform) : platform_(platform) {}

  // The rank begins to poll or wait, and stops.
  void Arrive() { Become(/*present=*/true); }
  void Depart() { Become(/*present=*/false); }

 private:
  void Become(bool present) {
    if (stopwatches_ > 0 && present != present_) CatchUp();
    present_ = present;
  }

  Nanos CatchUp() {
    // Polls that follow each other this closely are one wait.
    constexpr Nanos kLongestGap = std::chrono::microseconds(2);
    const Nanos now = platform_.Now();
    const Nanos gap = now - std::exchange(last_look_, now);
    if (!present_ && gap > kLongestGap) away_ += gap;
    return now;
  }

  Platform& platform_;
  int stopwatches_ = 0;
  bool present_ = false;
  Nanos last_look_ = Nanos::zero();
  Nanos away_ = Nanos::zero();
};

}  // namespace pcomm::internal

#endif  // PCOMM_TELEMETRY_WAIT_CLOCK_H_
