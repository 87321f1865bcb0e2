#ifndef PCOMM_TESTING_SIM_SIM_PLATFORM_H_
#define PCOMM_TESTING_SIM_SIM_PLATFORM_H_

#include <chrono>
#include <functional>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "pcomm/base/platform.h"
#include "pcomm/base/status_macros.h"
#include "testing/sim/scheduler.h"

namespace pcomm::internal {

// Describes the machines of one simulation.
struct SimMachine {
  // Without jitter, every checkpoint takes the same time.
  bool jitter = false;
  // With these fences, gates open and the job's lock is biased.
  bool has_asymmetric_fences = false;
  Pacing pacing = {Nanos::zero(), Nanos::zero()};
};

// One simulated rank's clock and scheduler. Time passes, and other threads run,
// only at a Checkpoint and in a sleep. An inline call has neither.
class SimPlatform final : public Platform {
 public:
  SimPlatform(std::shared_ptr<Scheduler> scheduler, const SimMachine& machine)
      : scheduler_(std::move(scheduler)), machine_(machine) {}

  Nanos Now() override { return scheduler_->now(); }
  Pacing pacing() const override { return machine_.pacing; }
  bool has_asymmetric_fences() const override {
    return machine_.has_asymmetric_fences;
  }

  void Checkpoint() override {
    scheduler_->Sleep(machine_.jitter ? scheduler_->Jittered(kCallTime)
                                      : kCallTime);
  }
  Nanos NowAfterCheckpoint() override {
    Checkpoint();
    return Now();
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

  void AwaitChange(const std::atomic<uint32_t>& word, uint32_t seen,
                   Nanos timeout) override {
    if (word == seen) {
      const Follower self = {&word, scheduler_->current()};
      followers_.push_back(self);
      scheduler_->Sleep(timeout);
      std::erase(followers_, self);
    }
    Checkpoint();
  }
  void Change(std::atomic<uint32_t>& word) override {
    ++word;
    for (const auto& [awaited, thread] : followers_) {
      if (awaited == &word) scheduler_->Wake(*thread);
    }
  }

  absl::StatusOr<int> ArmDescriptor(std::span<const int> /*descriptors*/,
                                    Nanos /*timeout*/) override {
    return absl::UnimplementedError("a simulated rank has no descriptor");
  }

  absl::StatusOr<std::function<void()>> Spawn(
      std::function<void()> body) override {
    PCOMM_ASSIGN_OR_RETURN(Scheduler::Thread* const thread,
                           scheduler_->Spawn(std::move(body)));
    return [scheduler = scheduler_, thread] {
      while (scheduler->current() != nullptr &&
             scheduler->current() != thread && !thread->fiber->finished()) {
        scheduler->Sleep(std::chrono::microseconds(50));
      }
    };
  }
  const void* CurrentThread() override { return scheduler_->current(); }

 private:
  using Follower = std::pair<const void*, Scheduler::Thread*>;

  static constexpr Nanos kCallTime = std::chrono::nanoseconds(200);

  std::shared_ptr<Scheduler> scheduler_;
  SimMachine machine_;
  Scheduler::Thread* parked_ = nullptr;
  bool unparked_ = false;
  std::vector<Follower> followers_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_TESTING_SIM_SIM_PLATFORM_H_
