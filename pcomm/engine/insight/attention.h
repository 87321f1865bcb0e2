#ifndef PCOMM_ENGINE_INSIGHT_ATTENTION_H_
#define PCOMM_ENGINE_INSIGHT_ATTENTION_H_

#include <chrono>
#include <utility>

#include "pcomm/base/platform.h"

namespace pcomm::internal {

// Tells the time in which a rank looks for news, or waits for it, from the time
// in which it is away at other work. It reads the clock only while a stopwatch
// runs.
class Attention {
 public:
  // Stands still while the rank is away. Start and read it within a poll.
  class Stopwatch {
   public:
    explicit Stopwatch(Attention& attention)
        : attention_(attention), start_(attention.Now()) {
      ++attention_.stopwatches_;
    }
    Stopwatch(const Stopwatch&) = delete;
    Stopwatch& operator=(const Stopwatch&) = delete;
    ~Stopwatch() { --attention_.stopwatches_; }

    Nanos Read() const { return attention_.Now() - start_; }

   private:
    Attention& attention_;
    Nanos start_;
  };

  explicit Attention(Platform& platform) : platform_(platform) {}

  void BeginPoll() {
    // Polls that follow each other this closely are one wait.
    constexpr Nanos kLongestGap = std::chrono::microseconds(20);
    if (std::exchange(dozing_, false) || stopwatches_ == 0) return;
    const Nanos gap = platform_.Now() - last_poll_;
    if (gap > kLongestGap) away_ += gap;
  }
  void EndPoll() {
    if (stopwatches_ > 0) last_poll_ = platform_.Now();
  }
  // Until its next poll the rank only waits.
  void Doze() { dozing_ = true; }

 private:
  Nanos Now() const { return platform_.Now() - away_; }

  Platform& platform_;
  int stopwatches_ = 0;
  Nanos last_poll_ = Nanos::zero();
  Nanos away_ = Nanos::zero();
  bool dozing_ = false;
};

}  // namespace pcomm::internal

#endif  // PCOMM_ENGINE_INSIGHT_ATTENTION_H_
