#ifndef PCOMM_ENGINE_INSIGHT_ATTENTION_H_
#define PCOMM_ENGINE_INSIGHT_ATTENTION_H_

#include <chrono>
#include <utility>

#include "pcomm/base/platform.h"

namespace pcomm::internal {

// Tells the time in which a rank looks for news, or waits for it, from the time
// in which it is away at other work. It reads the clock only while a stopwatch
// exists.
class Attention {
 public:
  // Counts from its construction.
  class Stopwatch {
   public:
    explicit Stopwatch(Attention& attention) : attention_(attention) {
      ++attention_.stopwatches_;
      start_ = attention_.CatchUp();
      away_before_ = attention_.away_;
    }
    Stopwatch(const Stopwatch&) = delete;
    Stopwatch& operator=(const Stopwatch&) = delete;
    ~Stopwatch() { --attention_.stopwatches_; }

    Nanos Present() const {
      const Nanos now = attention_.CatchUp();
      return now - start_ - (attention_.away_ - away_before_);
    }
    Nanos Away() const {
      attention_.CatchUp();
      return attention_.away_ - away_before_;
    }

   private:
    Attention& attention_;
    Nanos start_;
    Nanos away_before_;
  };

  explicit Attention(Platform& platform) : platform_(platform) {}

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

#endif  // PCOMM_ENGINE_INSIGHT_ATTENTION_H_
