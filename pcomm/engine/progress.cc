#include "pcomm/engine/progress.h"

#include <algorithm>
#include <stop_token>
#include <thread>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/status_macros.h"

namespace pcomm::internal {
namespace {

// A quick poll misses a peer's first contact and its death. A rank that is busy
// looks for them this often,
constexpr Nanos kBusyPollInterval = std::chrono::milliseconds(10);
// and one that has waited for this long, that often.
constexpr Nanos kIdlePollInterval = std::chrono::microseconds(250);

Nanos ToNanos(absl::Duration duration) {
  return std::min(absl::ToChronoNanoseconds(duration), kForever);
}

class Predicate final : public Waitable {
 public:
  explicit Predicate(absl::FunctionRef<bool()> ready) : ready_(ready) {}
  bool Ready() override { return ready_(); }

 private:
  absl::FunctionRef<bool()> ready_;
};

// Releases a held mutex for as long as it lives.
class Unlocked {
 public:
  explicit Unlocked(Mutex& mutex) ABSL_NO_THREAD_SAFETY_ANALYSIS
      : mutex_(mutex) {
    mutex_.unlock();
  }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() ABSL_NO_THREAD_SAFETY_ANALYSIS { mutex_.lock(); }

 private:
  Mutex& mutex_;
};

}  // namespace

Progress::Progress(Mutex& mutex, Platform& platform, Links& links,
                   CarrierEvents& events, absl::Duration default_timeout)
    : mutex_(mutex),
      platform_(platform),
      links_(links),
      events_(events),
      pacing_(platform.pacing()),
      default_timeout_(ToNanos(default_timeout)),
      last_full_poll_(platform.Now() - kBusyPollInterval) {}

void Progress::Advance(Poll poll) {
  if (links_.stopped()) return;
  if (poll == Poll::kFull) {
    last_full_poll_.store(platform_.Now(), std::memory_order_relaxed);
  }
  bool changed = false;
  for (const auto& carrier : links_.carriers()) {
    changed |= carrier->Advance(poll, events_);
  }
  if (changed) WakeSleepers();
}

Poll Progress::PollDueAt(Nanos now, Nanos waited) const {
  const Nanos interval =
      waited >= kIdlePollInterval ? kIdlePollInterval : kBusyPollInterval;
  return now - last_full_poll_.load(std::memory_order_relaxed) >= interval
             ? Poll::kFull
             : Poll::kQuick;
}

void Progress::Tick(Nanos now, Nanos waited) {
  const Poll poll = PollDueAt(now, waited);
  const bool worthwhile =
      poll == Poll::kFull ||
      std::ranges::any_of(links_.carriers(), [](const auto& carrier) {
        return carrier->NeedsPoll();
      });
  if (worthwhile && mutex_.try_lock()) {
    Advance(poll);
    mutex_.unlock();
  }
}

Nanos Progress::TimeoutOf(const Patience& patience) const {
  const std::optional<absl::Duration>& timeout = patience.options().timeout;
  return timeout ? ToNanos(*timeout) : default_timeout_;
}

absl::Status Progress::CheckPatience(const Patience& patience,
                                     Nanos waited) const {
  if (patience.options().stop.stop_requested()) {
    return absl::CancelledError("the wait was cancelled");
  }
  if (const Nanos timeout = TimeoutOf(patience); waited >= timeout) {
    return absl::DeadlineExceededError(absl::StrCat(
        "timed out after ", absl::FormatDuration(absl::FromChrono(timeout))));
  }
  for (const auto& carrier : links_.carriers()) {
    PCOMM_RETURN_IF_ERROR(carrier->health());
  }
  return absl::OkStatus();
}

bool Progress::Pause(Patience& patience, bool& yielding) {
  const Nanos now = platform_.Now();
  const Nanos waited = patience.Waited(now);
  if (waited >= std::min(pacing_.yield_until, TimeoutOf(patience)) ||
      patience.options().stop.stop_requested()) {
    return false;
  }
  Tick(now, waited);
  yielding = waited >= pacing_.spin_until;
  if (yielding) platform_.Yield();
  return true;
}

absl::Status Progress::Await(absl::FunctionRef<bool()> ready,
                             Patience& patience) {
  Predicate predicate(ready);
  return Await(predicate, patience);
}

absl::Status Progress::Await(Waitable& awaited, Patience& patience) {
  if (awaited.Ready()) {
    CountHit();
    return absl::OkStatus();
  }
  while (true) {
    const Nanos now = platform_.Now();
    const Nanos waited = patience.Waited(now);
    absl::Status verdict = CheckPatience(patience, waited);
    Advance(verdict.ok() ? PollDueAt(now, waited) : Poll::kFull);
    if (awaited.Ready() || awaited.Stuck()) return absl::OkStatus();
    if (!verdict.ok()) return verdict;
    if (waited < pacing_.yield_until) {
      StepAside(waited >= pacing_.spin_until);
    } else {
      Sleep(awaited, patience.options(), TimeoutOf(patience) - waited);
    }
    if (awaited.Ready()) return absl::OkStatus();
  }
}

void Progress::StepAside(bool yielding) {
  const Unlocked unlocked(mutex_);
  if (yielding) {
    platform_.Yield();
  } else {
    Idle();
  }
  if (mutex_.contended()) std::this_thread::yield();
}

void Progress::FenceAfterArming() {
  if (platform_.has_asymmetric_fences()) {
    HeavyFence();
  } else {
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }
}

void Progress::Sleep(Waitable& awaited, const WaitOptions& options,
                     Nanos longest) {
  if (awaited.Arm() == Arming::kNeedsFence) FenceAfterArming();
  if (awaited.Ready()) return awaited.Disarm();

  absl::InlinedVector<int, 2> descriptors;
  for (const auto& carrier : links_.carriers()) {
    const SleepPlan plan = carrier->PrepareToSleep();
    descriptors.push_back(plan.descriptor);
    longest = std::min(longest, plan.longest);
  }
  const uint64_t wakes_before = wake_count_.load(std::memory_order_relaxed);
  const bool parks = !std::exchange(parked_, true);
  ++sleepers_;
  {
    const Unlocked unlocked(mutex_);
    const std::stop_callback on_stop(options.stop, [this] {
      WakeFollowers();
      platform_.Unpark();
    });
    if (parks) {
      platform_.Park(descriptors, longest);
    } else {
      std::unique_lock lock(wake_mutex_);
      wake_signal_.wait_for(lock, longest, [&] {
        return wake_count_.load(std::memory_order_relaxed) != wakes_before;
      });
    }
  }
  --sleepers_;
  awaited.Disarm();
  if (parks) {
    parked_ = false;
    Advance(Poll::kFull);
    WakeSleepers();
  }
}

void Progress::WakeFollowers() {
  {
    const std::lock_guard lock(wake_mutex_);
    wake_count_.fetch_add(1, std::memory_order_relaxed);
  }
  wake_signal_.notify_all();
}

}  // namespace pcomm::internal
