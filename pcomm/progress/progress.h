// Polls the carriers, and lets threads wait: spinning, then yielding, then
// asleep. One thread sleeps on the carriers' descriptors; the others wait for
// it to wake them, and one of them takes over when it leaves.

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
#include "pcomm/base/options.h"
#include "pcomm/base/platform.h"
#include "pcomm/peer/peer_table.h"
#include "pcomm/progress/dispatcher.h"
#include "pcomm/progress/services.h"
#include "pcomm/progress/waitable.h"
#include "pcomm/ring/port.h"

namespace pcomm::internal {

// How long one call has waited, and may wait. Its clock starts when it is first
// read, so a call that does not have to wait never reads it.
class Deadline {
 public:
  explicit Deadline(const WaitOptions& options) : options_(options) {}

  const WaitOptions& options() const { return options_; }
  // Empty if the call did not have to wait.
  std::optional<Nanos> start() const { return start_; }
  Nanos Waited(Nanos now) {
    if (!start_) start_ = now;
    return now - *start_;
  }

 private:
  const WaitOptions& options_;
  std::optional<Nanos> start_;
};

// One try of a wait without the lock.
enum class Attempt { kDone, kAgain, kNeedsLock };

// Most beats of a spin look only in the usual place. A thorough one looks in
// all.
inline constexpr uint32_t kThoroughBeat = 127;
constexpr bool IsThorough(uint32_t beat) {
  return (beat & kThoroughBeat) == kThoroughBeat;
}

class Progress {
 public:
  // `mutex` is the job's lock, which guards `links` and all behind `events`.
  Progress(Mutex& mutex, Platform& platform, PeerTable& peers,
           CarrierEvents& events, absl::Duration default_timeout,
           absl::Duration explain_after);

  absl::Duration default_timeout() const {
    return default_timeout_ == kForever ? absl::InfiniteDuration()
                                        : absl::FromChrono(default_timeout_);
  }

  // These need the lock.

  Services& services() { return services_; }
  Dispatcher& dispatcher() { return dispatcher_; }

  // Handles the frames that have arrived, and gives the services a little time.
  void Advance(Poll poll);

  // Polls quickly, and fully if that is overdue.
  void Advance() { Advance(PollDueAt(platform_.Now(), Nanos::zero())); }

  // Advances after a run of calls that did not have to wait, and then returns
  // true.
  bool CountHit() {
    if (++hits_ % kHitsPerTick != 0) return false;
    Advance();
    return true;
  }

  // Whether `awaited` is ready, or turns so without a wait.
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

  // These five run callbacks, and release the lock meanwhile.

  // Returns whether there was one to run.
  bool RunCallback() { return Dispatch(Priority::kQueued); }

  // Returns OK as soon as `awaited` is ready or stuck.
  absl::Status Await(Waitable& awaited, Deadline& deadline);
  absl::Status Await(absl::FunctionRef<bool()> ready,
                     absl::FunctionRef<WaitDescription()> describe,
                     Deadline& deadline);

  // Does the work that there is, up to a bound.
  void Drain();

  // The body of the progress thread. Returns once the links have stopped.
  void RunInBackground();

  // Of the threads that are in Await.
  std::vector<WaitDescription> DescribeWaits() const;

  // A descriptor that turns readable when there is work, or `awaited` may be
  // ready.
  absl::StatusOr<int> ArmDescriptor(Waitable* awaited);

  // Call after a change that may end another thread's wait.
  void WakeSleepers() {
    if (has_sleepers()) WakeSleepersSlowly();
  }
  bool has_sleepers() const { return sleepers_ > 0 || descriptor_is_armed_; }

  // The fence that Arming::kNeedsFence asks for.
  void FenceAfterArming();

  // These must be called without the lock.

  // Advances if there is a sign of news or a full poll is overdue, unless
  // another thread has the lock. In a `blocking` call it may run a callback.
  void Tick(bool blocking) {
    Tick(platform_.NowAfterCheckpoint(), Nanos::zero(), blocking);
  }

  // Repeats `attempt(beat)` until it is done, and then returns true. Returns
  // false when the wait has to go on in Await.
  template <typename Function>
  bool Spin(Deadline& deadline, Function attempt) {
    constexpr uint32_t kBeatsPerPause = 32;
    bool yielding = pacing_.spin_until == Nanos::zero();
    for (uint32_t beat = 0;; ++beat) {
      if (const Attempt result = attempt(yielding ? kThoroughBeat : beat);
          result != Attempt::kAgain) {
        return result == Attempt::kDone;
      }
      if (yielding || beat % kBeatsPerPause == kBeatsPerPause - 1) {
        if (!Pause(deadline, yielding)) return false;
      } else {
        Idle();
      }
    }
  }

 private:
  using Descriptors = absl::InlinedVector<int, 3>;

  static void Idle() {
    if (!WriterPort::PrepareRecentlyUsed()) CpuRelax();
  }

  absl::Status AwaitNews(Waitable& awaited, Deadline& deadline);
  Nanos TimeoutOf(const Deadline& deadline) const;
  absl::Status CheckDeadline(const Deadline& deadline, Nanos waited) const;
  Poll PollDueAt(Nanos now, Nanos waited) const;
  bool CarriersNeedPoll() const;
  // Whether it pays to keep the processor and the lock, and look at rings only.
  bool OnlyRingsHaveNews() const;
  void PollCarriers(Poll poll);
  // Each returns whether it did anything.
  bool Serve();
  bool Dispatch(Priority last);
  // Each returns whether it found `awaited` ready.
  bool ServeUntil(Waitable& awaited);
  bool StepAside(Waitable& awaited, bool yielding);
  // Each returns whether a spin may go on.
  bool Tick(Nanos now, Nanos waited, bool blocking);
  bool Pause(Deadline& deadline, bool& yielding);
  // Lowers `longest`, to zero if there is something to do.
  Descriptors Arm(Waitable& awaited, Priority last, Nanos& longest);
  void Sleep(Waitable& awaited, const std::stop_token& stop, Nanos longest,
             Priority last);
  void WakeSleepersSlowly();

  Mutex& mutex_;
  Platform& platform_;
  PeerTable& peers_;
  CarrierEvents& events_;
  const Pacing pacing_;
  const Nanos default_timeout_;
  const Nanos explain_after_;
  std::atomic<Nanos> last_full_poll_;

  // Needs no lock, so that a stop request can wake threads from anywhere.
  std::atomic<uint32_t> wake_count_ = 0;

  // Guarded by `mutex_`.
  Services services_;
  Dispatcher dispatcher_;
  std::vector<Waitable*> awaited_;
  uint64_t hits_ = 0;
  uint64_t turns_ = 0;   // Of services and callbacks.
  uint64_t visits_ = 0;  // By the program's threads, in search of news.
  int sleepers_ = 0;
  bool parked_ = false;
  bool descriptor_is_armed_ = false;
};

}  // namespace pcomm::internal

#endif  // PCOMM_PROGRESS_PROGRESS_H_
