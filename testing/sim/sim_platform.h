#ifndef TESTING_SIM_SIM_PLATFORM_H_
#define TESTING_SIM_SIM_PLATFORM_H_

#include <chrono>
#include <functional>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "pcomm/base/platform.h"
#include "testing/sim/scheduler.h"

namespace pcomm::internal {

// One simulated rank's clock and scheduler. Without asymmetric fences no gate
// ever opens, so every call of the API passes a Checkpoint.
class SimPlatform final : public Platform {
 public:
  SimPlatform(std::shared_ptr<Scheduler> scheduler, bool jitter)
      : scheduler_(std::move(scheduler)), jitter_(jitter) {}

  Nanos Now() override { return scheduler_->now(); }
  Pacing pacing() const override { return {Nanos::zero(), Nanos::zero()}; }
  bool has_asymmetric_fences() const override { return false; }

  void Checkpoint() override {
    scheduler_->Sleep(jitter_ ? scheduler_->Jittered(kCallTime) : kCallTime);
  }
  void Yield() override { Checkpoint(); }

  void Park(std::span<const int> /*descriptors*/, Nanos timeout) override {
    if (!std::exchange(unparked_, false)) {
      parked_ = scheduler_->current();
      scheduler_->Sleep(timeout);
      parked_ = nullptr;
      unparked_ = false;
    }
    Checkpoint();
  }
  void Unpark() override {
    unparked_ = true;
    if (parked_ != nullptr) scheduler_->Wake(*parked_);
  }

 private:
  static constexpr Nanos kCallTime = std::chrono::nanoseconds(200);

  std::shared_ptr<Scheduler> scheduler_;
  bool jitter_;
  Scheduler::Thread* parked_ = nullptr;
  bool unparked_ = false;
};

}  // namespace pcomm::internal

#endif  // TESTING_SIM_SIM_PLATFORM_H_
