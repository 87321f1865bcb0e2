#include "testing/sim/scheduler.h"

#include <algorithm>

#include "pcomm/base/status_macros.h"

namespace pcomm::internal {

Nanos Scheduler::Jittered(Nanos usual) {
  const Nanos longest = usual * (Below(16) == 0 ? 100 : 2);
  return Nanos(1 + Below(longest.count()));
}

absl::StatusOr<Scheduler::Thread*> Scheduler::Spawn(
    std::function<void()> body) {
  PCOMM_ASSIGN_OR_RETURN(std::unique_ptr<Fiber> fiber,
                         Fiber::Create(std::move(body)));
  Thread& thread = threads_.emplace_back(Thread{std::move(fiber)});
  ++unfinished_;
  SetAlarm(thread, now_);
  return &thread;
}

void Scheduler::At(Nanos time, std::function<void()> action) {
  agenda_[{time, ++last_tie_breaker_}] = std::move(action);
}

void Scheduler::ActAs(Thread& thread, absl::FunctionRef<void()> action) {
  const auto swap_identity = [&] {
    SwapThreadRecord(thread.record);
    std::swap(this_thread_marker, thread.marker);
  };
  swap_identity();
  action();
  swap_identity();
}

void Scheduler::SetAlarm(Thread& thread, Nanos time) {
  if (thread.alarm) agenda_.erase(*thread.alarm);
  At(time, [this, &thread] {
    thread.alarm.reset();
    current_ = &thread;
    ActAs(thread, [&] { thread.fiber->Resume(); });
    current_ = nullptr;
    if (thread.fiber->finished()) --unfinished_;
  });
  thread.alarm = {time, last_tie_breaker_};
}

void Scheduler::Sleep(Nanos duration) {
  // Outside all threads, as when a handle outlives its simulation, time stands.
  if (current_ == nullptr) return;
  if (duration < kForever / 2) {
    const Nanos time = now_ + std::max(duration, Nanos(1));
    // A thread that would be the next to run keeps the turn.
    if (time <= limit_ &&
        (agenda_.empty() || time < agenda_.begin()->first.first)) {
      now_ = time;
      return;
    }
    SetAlarm(*current_, time);
  }
  current_->fiber->Suspend();
}

void Scheduler::Wake(Thread& thread) {
  if (&thread != current_ && !thread.fiber->finished()) SetAlarm(thread, now_);
}

Scheduler::Halt Scheduler::Run(Nanos limit) {
  limit_ = limit;
  while (unfinished_ > 0) {
    if (agenda_.empty()) return Halt::kDeadlock;
    const auto next = agenda_.begin();
    if (next->first.first > limit) return Halt::kOutOfTime;
    now_ = std::max(now_, next->first.first);
    const std::function<void()> action = std::move(next->second);
    agenda_.erase(next);
    action();
  }
  return Halt::kFinished;
}

}  // namespace pcomm::internal
