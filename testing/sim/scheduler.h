// Virtual time: runs simulated threads and timed actions, one at a time, in an
// order that the seed alone decides.

#ifndef PCOMM_TESTING_SIM_SCHEDULER_H_
#define PCOMM_TESTING_SIM_SCHEDULER_H_

#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <random>
#include <utility>

#include "absl/container/btree_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "pcomm/base/mutex.h"
#include "pcomm/base/platform.h"
#include "pcomm/ring/gate.h"
#include "testing/sim/fiber.h"

namespace pcomm::internal {

class Scheduler {
 public:
  using Moment = std::pair<Nanos, uint64_t>;  // The time, and a tie-breaker.

  struct Thread {
    std::unique_ptr<Fiber> fiber;
    std::optional<Moment> alarm = {};
    // Gates and biased mutexes tell threads apart by thread-local variables.
    // These two hold the thread's values while it does not run.
    std::shared_ptr<ThreadRecord> record = {};
    uint64_t marker = kUnmarkedThread;
  };

  enum class Halt { kFinished, kDeadlock, kOutOfTime };

  explicit Scheduler(uint64_t seed) : random_(seed) {}

  Nanos now() const { return now_; }

  // From 0 to `bound` - 1. No standard distribution, as those differ by
  // library.
  uint64_t Below(uint64_t bound) { return random_() % bound; }

  // Mostly around `usual`, and now and then far longer.
  Nanos Jittered(Nanos usual);

  absl::StatusOr<Thread*> Spawn(std::function<void()> body);
  void At(Nanos time, std::function<void()> action);

  // Calls `action`, which gates and biased mutexes take for `thread`.
  static void ActAs(Thread& thread, absl::FunctionRef<void()> action);

  // For the running thread: returns after `duration`, or after Wake.
  Thread* current() const { return current_; }
  void Sleep(Nanos duration);
  void Wake(Thread& thread);

  // Runs until all threads have finished, none can go on, or `limit` is
  // reached.
  Halt Run(Nanos limit);

 private:
  void SetAlarm(Thread& thread, Nanos time);

  std::mt19937_64 random_;
  Nanos now_ = Nanos::zero();
  Nanos limit_ = kForever;
  uint64_t last_tie_breaker_ = 0;
  absl::btree_map<Moment, std::function<void()>> agenda_;
  std::list<Thread> threads_;
  size_t unfinished_ = 0;
  Thread* current_ = nullptr;
};

}  // namespace pcomm::internal

#endif  // PCOMM_TESTING_SIM_SCHEDULER_H_
