// Progress polls the carriers, runs services and callbacks, and lets threads
// wait. A wait goes through three phases, which the platform's Pacing times:
//
//   spin: look again at once  ->  yield: offer the core  ->  sleep
//
// One thread sleeps on the carriers' descriptors. The others wait for it to
// wake them, and one of them takes over when it leaves.
//
// Await is the one general wait. Two loops run ahead of it, because it costs
// more than a message between two cores takes: Spin, for a ring's end that
// needs no lock, and SpinBriefly, for a tagged message that is about to come.

#ifndef PCOMM_PROGRESS_PROGRESS_H_
#define PCOMM_PROGRESS_PROGRESS_H_

#include <atomic>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "pcomm/base/fence.h"
#include "pcomm/base/mutex.h"
#include "pcomm/base/platform.h"
#include "pcomm/memory/pool.h"
#include "pcomm/peer/peer_table.h"
#include "pcomm/progress/arming_fence.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/progress/dispatcher.h"
#include "pcomm/progress/priority.h"
#include "pcomm/progress/request.h"
#include "pcomm/progress/services.h"
#include "pcomm/progress/waitable.h"
#include "pcomm/ring/port.h"
#include "pcomm/telemetry/wait_description.h"

namespace pcomm::internal {

// Measures one wait of a call. Its phases count from its own start, and its end
// is the call's deadline.
class WaitTimer {
 public:
  explicit WaitTimer(const Deadline& deadline) : deadline_(deadline) {}

  const Deadline& deadline() const { return deadline_; }

  // Returns nothing if there was no need to wait.
  std::optional<Nanos> start() const { return start_; }

  Nanos Waited(Nanos now) {
    if (!start_) start_ = now;
    return now - *start_;
  }

 private:
  const Deadline& deadline_;
  std::optional<Nanos> start_;
};

// Says how one try within a spin went.
enum class Attempt { kDone, kAgain, kNeedsLock };

// Most beats of a spin look only in the usual place. A thorough one looks in
// all.
inline constexpr uint32_t kThoroughBeat = 127;
constexpr bool IsThorough(uint32_t beat) {
  return (beat & kThoroughBeat) == kThoroughBeat;
}

class Progress {
 public:
  // `mutex` is the job's lock, which guards `peers` and all that it reports to.
  Progress(Mutex& mutex, Platform& platform, PeerTable& peers,
           absl::Duration default_timeout, absl::Duration explain_after);

  // These calls need the lock, and keep it.

  Services& services() { return services_; }
  Dispatcher& dispatcher() { return dispatcher_; }

  // Handles the frames that have arrived, and gives the services a little time.
  void Advance(Poll poll);

  // Polls quickly, and fully if that is overdue.
  void Advance() { Advance(PollDueAt(platform_.Now(), Nanos::zero())); }

  // Counts a call that did not have to wait. Every kHitsPerTick-th advances,
  // and then returns true.
  bool CountHit() {
    if (++hits_ % kHitsPerTick != 0) return false;
    Advance();
    return true;
  }

  // Returns whether `awaited` is ready, or turns so without a wait.
  bool Check(Waitable& awaited);

  // Repeats `attempt(beat)` for a few microseconds at most, during which
  // nothing else advances. Returns whether it was done.
  template <typename Function>
  bool SpinBriefly(Function attempt) {
    constexpr uint32_t kMostBeats = 96;
    ++visits_;
    for (uint32_t beat = 0;; ++beat) {
      const Attempt result = attempt(beat);
      if (result != Attempt::kAgain) return result == Attempt::kDone;
      if (beat == kMostBeats || (beat == 0 && !OnlyRingsHaveNews())) {
        return false;
      }
      Idle();
    }
  }

  // Describes what the threads in Await are waiting for.
  std::vector<WaitDescription> DescribeWaits() const;

  // Returns a descriptor that turns readable when there is work, or when
  // `awaited` may be ready.
  absl::StatusOr<int> ArmDescriptor(Waitable* awaited);

  // Has the sleeping threads look again at what they wait for.
  void WakeSleepers() {
    if (has_sleepers()) WakeSleepersSlowly();
  }
  bool has_sleepers() const { return sleepers_ > 0 || descriptor_is_armed_; }

  // These calls need the lock, and may release it meanwhile.

  // Returns OK as soon as `awaited` is ready or stuck. It runs callbacks.
  absl::Status Await(Waitable& awaited, WaitTimer& timer);
  absl::Status Await(Waitable& awaited, const Deadline& deadline) {
    WaitTimer timer(deadline);
    return Await(awaited, timer);
  }
  absl::Status Await(absl::FunctionRef<bool()> ready,
                     absl::FunctionRef<WaitDescription()> describe,
                     const Deadline& deadline);

  // Returns OK once the request has ended, and otherwise why the wait has.
  absl::Status AwaitEnd(Request& request, const Deadline& deadline) {
    absl::Status waited = Await(request, deadline);
    if (request.ended()) return absl::OkStatus();
    return waited.ok() ? request.group->revocation() : waited;
  }

  // Returns whether there was a callback to run.
  bool RunCallback(Priority lowest = Priority::kQueued) {
    return Dispatch(lowest);
  }

  // Does the work that there is, up to a bound.
  void Drain();

  // This is the body of the progress thread. It returns once the peer table has
  // stopped.
  void RunInBackground();

  // Goes between two long steps of the caller's own work. It lets other threads
  // have the lock, and fails if the deadline has passed. With kDoNotWait, the
  // work has no deadline.
  absl::Status Pause(const Deadline& deadline);

  // Gives pages to all of a block that no other thread uses.
  absl::Status Commit(Block& block, const Deadline& deadline);

  // Returns the memory of dropped blocks to the system, or to the pools.
  void Scrub();

  // These calls need no lock.

  // What is called on the result needs the lock.
  ArmingFence& arming_fence() { return arming_fence_; }

  // Returns how long a call may still take.
  Nanos TimeLeft(const Deadline& deadline) const {
    return deadline.Left(platform_.Now(), default_timeout_);
  }

  // Returns DeadlineExceeded if that is no time at all.
  absl::Status CheckTimeLeft(const Deadline& deadline) const;

  // These three must be called without the lock.

  void YieldIfCrowded() {
    if (spin_until() == Nanos::zero()) Yield();
  }

  // Advances if there is a sign of news or a full poll is overdue, unless
  // another thread has the lock. In a `blocking` call it may run a callback.
  void Tick(bool blocking) {
    Tick(platform_.NowAfterCheckpoint(), Nanos::zero(), blocking);
  }

  // Repeats `attempt(beat)` until it is done, and then returns true. Returns
  // false when the wait has to go on in Await.
  template <typename Function>
  bool Spin(WaitTimer& timer, Function attempt) {
    constexpr uint32_t kBeatsPerTick = 32;
    bool yielding = spin_until() == Nanos::zero();
    for (uint32_t beat = 0;; ++beat) {
      if (const Attempt result = attempt(yielding ? kThoroughBeat : beat);
          result != Attempt::kAgain) {
        return result == Attempt::kDone;
      }
      if (yielding || beat % kBeatsPerTick == kBeatsPerTick - 1) {
        if (!TickInSpin(timer, yielding)) return false;
      } else {
        Idle();
      }
    }
  }

 private:
  using Descriptors = absl::InlinedVector<int, 3>;

  struct OpenWait {
    Waitable& awaited;
    const Deadline& deadline;
    const void* thread;  // It is null unless the program has a span open.
  };

  static void Idle() {
    if (!WriterPort::PrepareRecentlyUsed()) CpuRelax();
  }

  Nanos spin_until() const {
    return spin_until_.load(std::memory_order_relaxed);
  }
  void Yield();

  absl::Status AwaitNews(const OpenWait& wait, WaitTimer& timer);
  WaitDescription Describe(const OpenWait& wait) const;
  void Explain(const OpenWait& wait, Nanos after) const;
  absl::Status CheckMayWait(const Deadline& deadline, Nanos left) const;
  absl::Status TimedOut(const Deadline& deadline) const;
  Poll PollDueAt(Nanos now, Nanos waited) const;

  // Returns whether it pays to keep the core and the lock, and to look at rings
  // only.
  bool OnlyRingsHaveNews() const;

  void PollCarriers(Poll poll);

  // Returns whether more may follow at once, which is not so after a long step.
  bool Serve();

  // Both return whether they did anything.
  bool Dispatch(Priority lowest);
  bool ScrubSome();

  // Both return whether they found `awaited` ready.
  bool ServeUntil(Waitable& awaited);
  bool StepAside(Waitable& awaited, bool yielding);

  // Releases the lock until the threads that wait for it have had it.
  void OfferLock();

  // Both return whether a spin may go on.
  bool Tick(Nanos now, Nanos waited, bool blocking);
  bool TickInSpin(WaitTimer& timer, bool& yielding);

  // Lowers `longest`, to zero if there is something to do.
  Descriptors Arm(Waitable& awaited, Priority lowest, Nanos& longest);
  void Sleep(Waitable& awaited, const std::stop_token& stop, Nanos longest,
             Priority lowest);
  void WakeSleepersSlowly();

  Mutex& mutex_;
  Platform& platform_;
  PeerTable& peers_;
  std::atomic<Nanos> spin_until_;
  const Nanos yield_until_;
  const Nanos default_timeout_;
  const Nanos explain_after_;
  std::atomic<Nanos> last_full_poll_;
  // This needs no lock, so that a stop request can wake threads from anywhere.
  std::atomic<uint32_t> wake_count_ = 0;

  // The lock guards the rest.
  ArmingFence arming_fence_;
  Services services_;
  Dispatcher dispatcher_;
  std::vector<const OpenWait*> open_waits_;
  uint64_t hits_ = 0;
  uint64_t turns_ = 0;   // This counts the steps of services and callbacks.
  uint64_t visits_ = 0;  // This counts the program's looks for news.
  int sleepers_ = 0;
  bool took_long_step_ = false;
  bool parked_ = false;
  bool descriptor_is_armed_ = false;
};

}  // namespace pcomm::internal

#endif  // PCOMM_PROGRESS_PROGRESS_H_
