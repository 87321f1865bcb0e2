#include "pcomm/progress/progress.h"

#include <algorithm>
#include <cstdio>
#include <stop_token>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "pcomm/base/status_macros.h"

namespace pcomm::internal {
namespace {

using std::chrono::microseconds;

// A quick poll misses a peer's first contact and its death. A rank that is busy
// looks for them this often,
constexpr Nanos kBusyPollInterval = std::chrono::milliseconds(10);
// and one that has waited for this long, that often.
constexpr Nanos kIdlePollInterval = microseconds(250);

// Turns of services or callbacks. A call that is only passing by takes few,
// since a message that is left in its ring costs less than one that has to be
// queued.
constexpr int kTurnsInPassing = 2;
constexpr int kTurnsPerPoll = 256;

// How long the progress thread stays awake after its last work, and how long it
// stands by when the program's threads are doing the work.
constexpr Nanos kLinger = microseconds(50);
constexpr Nanos kStandBy = microseconds(250);

Nanos ToNanos(absl::Duration duration) {
  return std::min(absl::ToChronoNanoseconds(duration), kForever);
}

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

// What the progress thread, or a descriptor, waits for besides work.
class EndOfLinks final : public Waitable {
 public:
  explicit EndOfLinks(const PeerTable& peers) : peers_(peers) {}
  bool Ready() override { return peers_.stopped(); }

 private:
  const PeerTable& peers_;
};

}  // namespace

Progress::Progress(Mutex& mutex, Platform& platform, PeerTable& peers,
                   CarrierEvents& events, absl::Duration default_timeout,
                   absl::Duration explain_after)
    : mutex_(mutex),
      platform_(platform),
      peers_(peers),
      events_(events),
      pacing_(platform.pacing()),
      default_timeout_(ToNanos(default_timeout)),
      explain_after_(ToNanos(explain_after)),
      last_full_poll_(platform.Now() - kBusyPollInterval),
      services_([this] { FenceAfterArming(); }),
      dispatcher_(mutex, platform, [this] { FenceAfterArming(); }) {}

void Progress::PollCarriers(Poll poll) {
  if (peers_.stopped()) return;
  if (poll == Poll::kFull) {
    last_full_poll_.store(platform_.Now(), std::memory_order_relaxed);
  }
  WaitClock& wait_clock = peers_.telemetry().wait_clock();
  wait_clock.Arrive();
  bool changed = false;
  for (const auto& carrier : peers_.carriers()) {
    changed |= carrier->Advance(poll, events_);
  }
  wait_clock.Depart();
  if (changed) WakeSleepers();
}

void Progress::Advance(Poll poll) {
  PollCarriers(poll);
  for (int turn = 0; turn < kTurnsInPassing && Serve(); ++turn) {
  }
}

bool Progress::Serve() {
  if (!services_.in_use() || !services_.ServeOne()) return false;
  ++turns_;
  WakeSleepers();
  return true;
}

bool Progress::ServeUntil(Waitable& awaited) {
  for (int turn = 0; turn < kTurnsPerPoll && Serve(); ++turn) {
    if (awaited.Ready()) return true;
  }
  return false;
}

bool Progress::Dispatch(Priority last) {
  if (!dispatcher_.RunOne(last)) return false;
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

bool Progress::CarriersNeedPoll() const {
  return std::ranges::any_of(peers_.carriers(), [](const auto& carrier) {
    return carrier->NeedsPoll();
  });
}

bool Progress::OnlyRingsHaveNews() const {
  return pacing_.spin_until > Nanos::zero() && !mutex_.contended() &&
         !CarriersNeedPoll();
}

bool Progress::Tick(Nanos now, Nanos waited, bool blocking) {
  const Poll poll = PollDueAt(now, waited);
  const bool worthwhile = poll == Poll::kFull || services_.in_use() ||
                          dispatcher_.has_callbacks() || CarriersNeedPoll();
  if (!worthwhile || !mutex_.try_lock()) return true;
  ++visits_;
  Advance(poll);
  if (blocking) Dispatch(Priority::kQueued);
  const bool may_wait = !dispatcher_.InCallback();
  mutex_.unlock();
  return may_wait;
}

Nanos Progress::TimeoutOf(const Deadline& deadline) const {
  const std::optional<absl::Duration>& timeout = deadline.options().timeout;
  return timeout ? ToNanos(*timeout) : default_timeout_;
}

absl::Status Progress::CheckDeadline(const Deadline& deadline,
                                     Nanos waited) const {
  if (dispatcher_.InCallback()) {
    return absl::FailedPreconditionError(
        "a handler must not wait; use a Try or Start form");
  }
  if (deadline.options().stop.stop_requested()) {
    return absl::CancelledError("the wait was cancelled");
  }
  if (const Nanos timeout = TimeoutOf(deadline); waited >= timeout) {
    return absl::DeadlineExceededError(absl::StrCat(
        "timed out after ", absl::FormatDuration(absl::FromChrono(timeout))));
  }
  for (const auto& carrier : peers_.carriers()) {
    PCOMM_RETURN_IF_ERROR(carrier->health());
  }
  return absl::OkStatus();
}

bool Progress::Pause(Deadline& deadline, bool& yielding) {
  const Nanos now = platform_.NowAfterCheckpoint();
  const Nanos waited = deadline.Waited(now);
  if (waited >= std::min(pacing_.yield_until, TimeoutOf(deadline)) ||
      deadline.options().stop.stop_requested() ||
      !Tick(now, waited, /*blocking=*/true)) {
    return false;
  }
  yielding = waited >= pacing_.spin_until;
  if (yielding) platform_.Yield();
  return true;
}

absl::Status Progress::Await(absl::FunctionRef<bool()> ready,
                             absl::FunctionRef<WaitDescription()> describe,
                             Deadline& deadline) {
  Predicate predicate(ready, describe);
  return Await(predicate, deadline);
}

absl::Status Progress::Await(Waitable& awaited, Deadline& deadline) {
  ++visits_;
  if (awaited.Ready() || ServeUntil(awaited)) {
    if (!CountHit() || !RunCallback() || awaited.Ready()) {
      return absl::OkStatus();
    }
  }
  awaited_.push_back(&awaited);
  absl::Status status = AwaitNews(awaited, deadline);
  peers_.telemetry().wait_clock().Depart();
  awaited_.erase(std::ranges::find(awaited_, &awaited));
  if (!absl::IsDeadlineExceeded(status)) return status;
  const std::string hint = awaited.Describe().hint;
  return hint.empty() ? status
                      : absl::DeadlineExceededError(
                            absl::StrCat(status.message(), "; ", hint));
}

std::vector<WaitDescription> Progress::DescribeWaits() const {
  std::vector<WaitDescription> waits;
  waits.reserve(awaited_.size());
  for (Waitable* awaited : awaited_) waits.push_back(awaited->Describe());
  return waits;
}

absl::Status Progress::AwaitNews(Waitable& awaited, Deadline& deadline) {
  Nanos explain_after = explain_after_;
  // A wait is patient for as long as work is being done.
  Nanos last_work = Nanos::zero();
  for (uint64_t turns = turns_;; ++visits_) {
    const Nanos now = platform_.Now();
    const Nanos waited = deadline.Waited(now);
    absl::Status verdict = CheckDeadline(deadline, waited);
    PollCarriers(verdict.ok() ? PollDueAt(now, waited) : Poll::kFull);
    if (awaited.Ready() || ServeUntil(awaited)) return absl::OkStatus();
    const bool dispatched = Dispatch(Priority::kQueued);
    if (dispatched ? awaited.Ready() : awaited.Stuck()) return absl::OkStatus();
    if (!verdict.ok()) return verdict;
    if (waited >= explain_after) {
      absl::FPrintF(stderr, "pcomm: after %s, %s\n",
                    absl::FormatDuration(absl::FromChrono(explain_after)),
                    Sentence(peers_.rank(), awaited.Describe()));
      explain_after = kForever;
    }
    if (std::exchange(turns, turns_) != turns_) last_work = waited;
    const Nanos idle = waited - last_work;
    if (dispatched) continue;
    if (idle >= pacing_.yield_until) {
      Sleep(awaited, deadline.options().stop,
            std::min(TimeoutOf(deadline), explain_after) - waited,
            Priority::kQueued);
    } else if (StepAside(awaited, idle >= pacing_.spin_until)) {
      return absl::OkStatus();
    }
    if (awaited.Ready()) return absl::OkStatus();
  }
}

bool Progress::StepAside(Waitable& awaited, bool yielding) {
  constexpr int kBeatsPerStep = 24;
  if (!yielding && OnlyRingsHaveNews()) {
    for (int beat = 0; beat < kBeatsPerStep; ++beat) {
      if (!awaited.Prepare()) Idle();
      if (ServeUntil(awaited) || awaited.Ready()) return true;
    }
  }
  peers_.telemetry().wait_clock().Arrive();
  const Unlocked unlocked(mutex_);
  if (yielding) {
    platform_.Yield();
  } else if (mutex_.contended()) {
    std::this_thread::yield();
  } else {
    WriterPort::PrepareRecentlyUsed();
    platform_.Checkpoint();
  }
  return false;
}

void Progress::RunInBackground() {
  EndOfLinks stopped(peers_);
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
    if (turns != turns_ ||
        now - last_work < std::min(kLinger, pacing_.yield_until)) {
      StepAside(stopped, /*yielding=*/true);
    } else if (!stopped.Ready()) {
      Sleep(stopped, {}, kForever, Priority::kImmediate);
    }
  }
}

void Progress::FenceAfterArming() {
  if (platform_.has_asymmetric_fences()) {
    HeavyFence();
  } else {
    FullFence();
  }
}

Progress::Descriptors Progress::Arm(Waitable& awaited, Priority last,
                                    Nanos& longest) {
  peers_.telemetry().wait_clock().Arrive();
  if (awaited.Arm() == Arming::kNeedsFence) FenceAfterArming();
  if (!services_.Arm() || !dispatcher_.Arm(last) || awaited.Ready()) {
    longest = Nanos::zero();
  }
  Descriptors descriptors;
  if (peers_.stopped()) return descriptors;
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
  EndOfLinks stopped(peers_);
  Nanos longest = kForever;
  const Descriptors descriptors =
      Arm(awaited == nullptr ? static_cast<Waitable&>(stopped) : *awaited,
          Priority::kQueued, longest);
  descriptor_is_armed_ = true;
  return platform_.ArmDescriptor(descriptors, longest);
}

void Progress::Sleep(Waitable& awaited, const std::stop_token& stop,
                     Nanos longest, Priority last) {
  const Descriptors descriptors = Arm(awaited, last, longest);
  const uint32_t wakes_before = wake_count_.load(std::memory_order_relaxed);
  const bool parks = !std::exchange(parked_, true);
  ++sleepers_;
  {
    const Unlocked unlocked(mutex_);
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
