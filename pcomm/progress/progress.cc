#include "pcomm/progress/progress.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "pcomm/base/assertion.h"
#include "pcomm/base/fence.h"
#include "pcomm/base/mutex.h"
#include "pcomm/base/platform.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/memory/pool.h"
#include "pcomm/peer/peer_table.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/progress/priority.h"
#include "pcomm/progress/services.h"
#include "pcomm/progress/waitable.h"
#include "pcomm/ring/port.h"
#include "pcomm/telemetry/wait_clock.h"
#include "pcomm/telemetry/wait_description.h"

namespace pcomm::internal {
namespace {

using std::chrono::microseconds;

// A quick poll misses a peer's first contact and its death. A busy rank looks
// for those at the first interval, and one that has waited so long at the
// second.
constexpr Nanos kBusyPollInterval = std::chrono::milliseconds(10);

constexpr Nanos kIdlePollInterval = microseconds(250);

// These bound the turns of services and callbacks. A call that is only passing
// by takes few, since a message that is left in its ring costs less than one
// that has to be queued.
constexpr int kTurnsInPassing = 2;
constexpr int kTurnsInSpin = 64;
constexpr int kTurnsPerPoll = 256;
// A spin takes its turns only once it has lasted this long.
constexpr Nanos kDrainAfter = microseconds(2);

// The progress thread lingers awake after its last work, and stands by while
// the program's threads are doing the work.
constexpr Nanos kLinger = microseconds(50);
constexpr Nanos kStandBy = microseconds(250);

class Predicate final : public Waitable {
 public:
  Predicate(absl::FunctionRef<bool()> ready,
            absl::FunctionRef<WaitDescription()> describe)
      : ready_(ready), describe_(describe) {}
  bool Ready() override { return ready_(); }
  WaitDescription Describe() override { return describe_(); }

 private:
  absl::FunctionRef<bool()> ready_;
  absl::FunctionRef<WaitDescription()> describe_;
};

// The progress thread and an armed descriptor wait for this, besides work.
class EndOfJob final : public Waitable {
 public:
  explicit EndOfJob(const PeerTable& peers) : peers_(peers) {}
  bool Ready() override { return peers_.stopped(); }

 private:
  const PeerTable& peers_;
};

}  // namespace

Progress::Progress(Mutex& mutex, Platform& platform, PeerTable& peers,
                   absl::Duration default_timeout, absl::Duration explain_after)
    : mutex_(mutex),
      platform_(platform),
      peers_(peers),

      spin_until_(platform.pacing().spin_until),
      yield_until_(platform.pacing().yield_until),
      default_timeout_(Deadline::ToNanos(default_timeout)),
      explain_after_(Deadline::ToNanos(explain_after)),
      last_full_poll_(platform.Now() - kBusyPollInterval),
      arming_fence_(platform),
      services_(arming_fence_),
      dispatcher_(mutex, platform, arming_fence_) {}

void Progress::PollCarriers(Poll poll) {
  if (peers_.stopped()) return;
  if (poll == Poll::kFull) {
    const Nanos now = platform_.Now();
    last_full_poll_.store(now, std::memory_order_relaxed);
    if (arming_fence_.Advance(now)) WakeSleepers();
  }
  WaitClock& wait_clock = peers_.telemetry().wait_clock();
  wait_clock.Arrive();
  const bool changed = peers_.Advance(poll);
  wait_clock.Depart();
  if (changed) WakeSleepers();
  if (poll == Poll::kFull) ScrubSome();
}

void Progress::Advance(Poll poll) {
  PollCarriers(poll);
  for (int turn = 0; turn < kTurnsInPassing && Serve(); ++turn) {
  }
}

bool Progress::Serve() {
  if (!services_.in_use()) return false;
  const Served served = services_.ServeOne();
  if (served == Served::kNothing) return false;
  ++turns_;
  WakeSleepers();
  took_long_step_ |= served == Served::kLongStep;
  return served == Served::kShortStep;
}

bool Progress::ServeUntil(Waitable& awaited) {
  for (int turn = 0; turn < kTurnsPerPoll && Serve(); ++turn) {
    if (awaited.Ready()) return true;
  }
  return took_long_step_ && awaited.Ready();
}

bool Progress::ScrubSome() {
  for (const auto& carrier : peers_.carriers()) {
    if (!carrier->pool().NeedsScrub()) continue;
    carrier->pool().ScrubSome();
    return true;
  }
  return false;
}

void Progress::Scrub() {
  while (ScrubSome()) OfferLock();
}

void Progress::OfferLock() {
  // A waiter needs time to wake, so merely to unlock would not let it in.
  constexpr int kMostYields = 1000;
  took_long_step_ = false;
  const Unlocked unlocked(mutex_);
  platform_.Checkpoint();
  for (int yields = 0; yields < kMostYields && mutex_.contended(); ++yields) {
    std::this_thread::yield();
  }
}

absl::Status Progress::Pause(const Deadline& deadline) {
  OfferLock();
  return CheckTimeLeft(deadline);
}

absl::Status Progress::Commit(Block& block, const Deadline& deadline) {
  for (size_t done = 0; !block.committed(); done += Pool::kStep) {
    if (done >= kLongStepBytes) PCOMM_RETURN_IF_ERROR(CheckTimeLeft(deadline));
    block.pool().ScrubSome();
    const Unlocked unlocked(mutex_);
    PCOMM_RETURN_IF_ERROR(block.CommitSome());
  }
  return absl::OkStatus();
}

bool Progress::Dispatch(Priority lowest) {
  if (!dispatcher_.RunOne(lowest)) return false;
  ++turns_;
  WakeSleepers();
  return true;
}

bool Progress::Check(Waitable& awaited) {
  ++visits_;
  if (awaited.Ready() || ServeUntil(awaited)) {
    CountHit();
    return true;
  }
  PollCarriers(PollDueAt(platform_.Now(), Nanos::zero()));
  return awaited.Ready() || ServeUntil(awaited);
}

void Progress::Drain() {
  PollCarriers(Poll::kFull);
  for (int turn = 0; turn < kTurnsPerPoll; ++turn) {
    const bool served = Serve();
    if (!Dispatch(Priority::kQueued) && !served) break;
  }
}

Poll Progress::PollDueAt(Nanos now, Nanos waited) const {
  const Nanos interval =
      waited >= kIdlePollInterval ? kIdlePollInterval : kBusyPollInterval;
  return now - last_full_poll_.load(std::memory_order_relaxed) >= interval
             ? Poll::kFull
             : Poll::kQuick;
}

bool Progress::OnlyRingsHaveNews() const {
  return spin_until() > Nanos::zero() && !mutex_.contended() &&
         !peers_.NeedsPoll();
}

bool Progress::Tick(Nanos now, Nanos waited, bool blocking) {
  const Poll poll = PollDueAt(now, waited);
  const bool worthwhile = poll == Poll::kFull || services_.in_use() ||
                          dispatcher_.has_callbacks() || peers_.NeedsPoll();
  if (!worthwhile || !mutex_.try_lock()) return true;
  ++visits_;
  Advance(poll);
  // A sender that has filled its ring may be what this wait is for.
  if (waited >= kDrainAfter) {
    for (int turn = 0; turn < kTurnsInSpin && Serve(); ++turn) {
    }
  }
  if (blocking) Dispatch(Priority::kQueued);
  const bool may_wait = !dispatcher_.InCallback();
  mutex_.unlock();
  return may_wait;
}

absl::Status Progress::TimedOut(const Deadline& deadline) const {
  return absl::DeadlineExceededError(absl::StrCat(
      "timed out after ", absl::FormatDuration(absl::FromChrono(
                              deadline.Timeout(default_timeout_)))));
}

absl::Status Progress::CheckTimeLeft(const Deadline& deadline) const {
  return !deadline.waits() || TimeLeft(deadline) > Nanos::zero()
             ? absl::OkStatus()
             : TimedOut(deadline);
}

absl::Status Progress::CheckMayWait(const Deadline& deadline,
                                    Nanos left) const {
  if (dispatcher_.InCallback()) {
    return absl::FailedPreconditionError(
        "a handler must not wait; use a Try or Start form");
  }
  if (deadline.stop().stop_requested()) {
    return absl::CancelledError("the wait was cancelled");
  }
  if (left <= Nanos::zero()) return TimedOut(deadline);
  for (const auto& carrier : peers_.carriers()) {
    PCOMM_RETURN_IF_ERROR(carrier->health());
  }
  return absl::OkStatus();
}

bool Progress::TickInSpin(WaitTimer& timer, bool& yielding) {
  const Nanos now = platform_.NowAfterCheckpoint();
  const Nanos waited = timer.Waited(now);
  const Deadline& deadline = timer.deadline();
  if (deadline.Left(now, default_timeout_) <= Nanos::zero() ||
      waited >= yield_until_ || deadline.stop().stop_requested() ||
      !Tick(now, waited, /*blocking=*/true)) {
    return false;
  }
  yielding = waited >= spin_until();
  if (yielding) Yield();
  return true;
}

absl::Status Progress::Await(absl::FunctionRef<bool()> ready,
                             absl::FunctionRef<WaitDescription()> describe,
                             const Deadline& deadline) {
  Predicate predicate(ready, describe);
  return Await(predicate, deadline);
}

absl::Status Progress::Await(Waitable& awaited, WaitTimer& timer) {
  PCOMM_ASSERT(timer.deadline().waits());
  ++visits_;
  if (awaited.Ready() || ServeUntil(awaited)) {
    if (!CountHit() || !RunCallback() || awaited.Ready()) {
      return absl::OkStatus();
    }
  }
  const OpenWait wait = {
      awaited, timer.deadline(),
      peers_.telemetry().spans().empty() ? nullptr : platform_.CurrentThread()};
  open_waits_.push_back(&wait);
  absl::Status status = AwaitNews(wait, timer);
  peers_.telemetry().wait_clock().Depart();
  open_waits_.erase(std::ranges::find(open_waits_, &wait));
  if (!absl::IsDeadlineExceeded(status)) return status;
  const std::string hint = Describe(wait).hint;
  return hint.empty() ? status
                      : absl::DeadlineExceededError(
                            absl::StrCat(status.message(), "; ", hint));
}

std::vector<WaitDescription> Progress::DescribeWaits() const {
  std::vector<WaitDescription> waits;
  waits.reserve(open_waits_.size());
  for (const OpenWait* wait : open_waits_) waits.push_back(Describe(*wait));
  return waits;
}

WaitDescription Progress::Describe(const OpenWait& wait) const {
  WaitDescription description = wait.awaited.Describe();
  if (const WaitContext* const context = wait.deadline.context())
    context->Reword(description);
  peers_.telemetry().spans().AppendTo(description.what, wait.thread);
  return description;
}

void Progress::Explain(const OpenWait& wait, Nanos after) const {
  const std::string sentence =
      absl::StrCat("after ", absl::FormatDuration(absl::FromChrono(after)),
                   ", ", Sentence(peers_.rank(), Describe(wait)));
  absl::FPrintF(stderr, "pcomm: %s\n", sentence);
  if (Tracer* const tracer = peers_.telemetry().tracer())
    tracer->Mark("still waiting", sentence);
}

absl::Status Progress::AwaitNews(const OpenWait& wait, WaitTimer& timer) {
  Waitable& awaited = wait.awaited;
  const Deadline& deadline = timer.deadline();
  const Deadline::InterruptHook* const hook = deadline.interrupt_hook();
  Nanos explain_after = explain_after_;
  // A wait stays awake for as long as work is being done.
  Nanos last_work = Nanos::zero();
  for (uint64_t turns = turns_;; ++visits_) {
    const Nanos now = platform_.Now();
    const Nanos waited = timer.Waited(now);
    const Nanos left = deadline.Left(now, default_timeout_);
    absl::Status verdict = CheckMayWait(deadline, left);
    PollCarriers(verdict.ok() ? PollDueAt(now, waited) : Poll::kFull);
    if (awaited.Ready() || ServeUntil(awaited)) return absl::OkStatus();
    const bool dispatched = Dispatch(Priority::kQueued);
    if (dispatched ? awaited.Ready() : awaited.Stuck()) return absl::OkStatus();
    if (!verdict.ok()) return verdict;
    if (waited >= explain_after) {
      Explain(wait, std::exchange(explain_after, kForever));
    }
    if (std::exchange(turns, turns_) != turns_) last_work = waited;
    const Nanos idle = waited - last_work;
    if (dispatched) continue;
    if (took_long_step_ || (idle >= yield_until_ && ScrubSome())) {
      OfferLock();
    } else if (idle < yield_until_) {
      if (StepAside(awaited, idle >= spin_until())) {
        return absl::OkStatus();
      }
    } else {
      Sleep(
          awaited, deadline.stop(),
          std::min({left, explain_after - waited,
                    hook == nullptr ? kForever : Deadline::kInterruptInterval}),
          Priority::kQueued);
      if (hook != nullptr && !awaited.Ready()) {
        const Unlocked unlocked(mutex_);
        PCOMM_RETURN_IF_ERROR((*hook)());
      }
    }
    if (awaited.Ready()) return absl::OkStatus();
  }
}

bool Progress::StepAside(Waitable& awaited, bool yielding) {
  constexpr int kBeatsPerStep = 24;
  if (!yielding && OnlyRingsHaveNews()) {
    for (int beat = 0; beat < kBeatsPerStep && !took_long_step_; ++beat) {
      if (!awaited.Prepare()) Idle();
      const uint64_t turns = turns_;
      if (ServeUntil(awaited) || awaited.Ready()) return true;
      // What was served may have made a callback due.
      if (turns != turns_ && dispatcher_.has_callbacks()) return false;
    }
  }
  peers_.telemetry().wait_clock().Arrive();
  const Unlocked unlocked(mutex_);
  if (yielding) {
    Yield();
  } else if (mutex_.contended()) {
    std::this_thread::yield();
  } else {
    WriterPort::PrepareRecentlyUsed();
    platform_.Checkpoint();
  }
  return false;
}

void Progress::RunInBackground() {
  EndOfJob stopped(peers_);
  Nanos last_work = platform_.Now();
  for (uint64_t visits = visits_; !stopped.Ready();) {
    if (std::exchange(visits, visits_) != visits_) {
      // Arming the rings now would only slow those threads down.
      const Unlocked unlocked(mutex_);
      platform_.AwaitChange(std::atomic<uint32_t>(0), 0, kStandBy);
      continue;
    }
    const uint64_t turns = turns_;
    const Nanos now = platform_.Now();
    PollCarriers(PollDueAt(now, kIdlePollInterval));
    for (int turn = 0; turn < kTurnsPerPoll; ++turn) {
      const bool served = Serve();
      if (!Dispatch(Priority::kImmediate) && !served) break;
    }
    if (turns != turns_) last_work = now;
    if (took_long_step_) {
      OfferLock();
    } else if (turns != turns_ ||
               now - last_work < std::min(kLinger, yield_until_)) {
      StepAside(stopped, /*yielding=*/true);
    } else if (!stopped.Ready()) {
      Sleep(stopped, {}, kForever, Priority::kImmediate);
    }
  }
}

void Progress::Yield() {
  platform_.Yield();
  spin_until_.store(platform_.pacing().spin_until, std::memory_order_relaxed);
}

Progress::Descriptors Progress::Arm(Waitable& awaited, Priority lowest,
                                    Nanos& longest) {
  peers_.telemetry().wait_clock().Arrive();
  if (awaited.Arm() == Arming::kNeedsFence) arming_fence_.Pass();
  if (!services_.Arm() || !dispatcher_.Arm(lowest) || awaited.Ready() ||
      peers_.has_pending_losses()) {
    longest = Nanos::zero();
  }
  Descriptors descriptors;
  if (peers_.stopped()) return descriptors;
  longest = std::min(longest, arming_fence_.TimeUntilRound());
  for (const auto& carrier : peers_.carriers()) {
    const SleepPlan plan = carrier->PrepareToSleep();
    descriptors.push_back(plan.descriptor);
    if (plan.second_descriptor >= 0) {
      descriptors.push_back(plan.second_descriptor);
    }
    longest = std::min(longest, plan.longest);
  }
  // Sending what was deferred may have finished something.
  if (awaited.Ready()) longest = Nanos::zero();
  return descriptors;
}

absl::StatusOr<int> Progress::ArmDescriptor(Waitable* awaited) {
  EndOfJob stopped(peers_);
  Nanos longest = kForever;
  const Descriptors descriptors =
      Arm(awaited == nullptr ? static_cast<Waitable&>(stopped) : *awaited,
          Priority::kQueued, longest);
  descriptor_is_armed_ = true;
  return platform_.ArmDescriptor(descriptors, longest);
}

void Progress::Sleep(Waitable& awaited, const std::stop_token& stop,
                     Nanos longest, Priority lowest) {
  const Descriptors descriptors = Arm(awaited, lowest, longest);
  const uint32_t wakes_before = wake_count_.load(std::memory_order_relaxed);
  const bool parks = !std::exchange(parked_, true);
  Tracer* const tracer = peers_.telemetry().tracer();
  ++sleepers_;
  {
    const Unlocked unlocked(mutex_);
    // A rank that hangs is killed in its sleep.
    if (tracer != nullptr) tracer->Flush().IgnoreError();
    const std::stop_callback on_stop(stop, [this] {
      platform_.Change(wake_count_);
      platform_.Unpark();
    });
    if (parks) {
      platform_.Park(descriptors, longest);
    } else {
      platform_.AwaitChange(wake_count_, wakes_before, longest);
    }
  }
  --sleepers_;
  awaited.Disarm();
  if (parks) {
    parked_ = false;
    PollCarriers(Poll::kFull);
    if (sleepers_ > 0) platform_.Change(wake_count_);
  }
}

void Progress::WakeSleepersSlowly() {
  if (sleepers_ > (parked_ ? 1 : 0)) platform_.Change(wake_count_);
  if (parked_) platform_.Unpark();
  if (std::exchange(descriptor_is_armed_, false)) {
    platform_.ArmDescriptor({}, Nanos::zero()).IgnoreError();
  }
}

}  // namespace pcomm::internal
