// A deadline bounds one whole call, however many waits that call is made of.

#ifndef PCOMM_PROGRESS_DEADLINE_H_
#define PCOMM_PROGRESS_DEADLINE_H_

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>
#include <stop_token>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "pcomm/base/options.h"
#include "pcomm/base/platform.h"

namespace pcomm::internal {

// Work that takes time in proportion to a size is done in steps of this many
// bytes. Between two steps, a call looks at its deadline and offers the job's
// lock to other threads.
inline constexpr size_t kLongStepBytes = 8 << 20;

struct WaitDescription;

// Words the waits of a call in the terms of the program that has made it.
class WaitContext {
 public:
  virtual void Reword(WaitDescription& wait) const = 0;

 protected:
  ~WaitContext() = default;
};

// A face passes a caller's WaitOptions wherever a Deadline is asked for. All
// layers below pass that one Deadline on.
//
// Its clock starts when the call first has to wait, so a call that does not
// wait never reads the time. One thread at a time may use it.
class Deadline {
 public:
  // A hook returns an error to end the wait with. It lets a face react to
  // Ctrl-C. It runs without the job's lock, whenever the call wakes from sleep
  // and at least every kInterruptInterval.
  using InterruptHook = absl::FunctionRef<absl::Status()>;
  static constexpr Nanos kInterruptInterval = std::chrono::milliseconds(50);

  // Makes the deadline of a call that does not wait at all.
  constexpr Deadline() = default;

  // The arguments must outlive the deadline.
  // NOLINTNEXTLINE(google-explicit-constructor): see the class's comment.
  Deadline(const WaitOptions& options, const InterruptHook* hook = nullptr)
      : options_(&options), hook_(hook) {}

  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;

  // Returns false for kDoNotWait, on which nothing else may be called.
  bool waits() const { return options_ != nullptr; }

  const std::stop_token& stop() const { return options_->stop; }
  const InterruptHook* interrupt_hook() const { return hook_; }

  // The call that the deadline bounds sets this, if it can say what it is.
  const WaitContext* context() const { return context_; }
  void set_context(const WaitContext* context) const { context_ = context; }

  // Returns the call's timeout, which is `by_default` unless it names one.
  Nanos Timeout(Nanos by_default) const {
    return options_->timeout ? ToNanos(*options_->timeout) : by_default;
  }

  // Returns how long the call may still take, which may be negative.
  Nanos Left(Nanos now, Nanos by_default) const {
    if (!start_) start_ = now;
    return Timeout(by_default) - (now - *start_);
  }

  // Brings any duration into the range in which sums do not overflow.
  static Nanos ToNanos(absl::Duration duration) {
    return std::clamp(absl::ToChronoNanoseconds(duration), Nanos::zero(),
                      kForever);
  }

 private:
  const WaitOptions* options_ = nullptr;
  const InterruptHook* hook_ = nullptr;
  mutable const WaitContext* context_ = nullptr;
  mutable std::optional<Nanos> start_;
};

// The Try calls pass this. For them, "not yet" is a result and no error.
inline constinit const Deadline kDoNotWait;

// Returns whether a wait ended by its timeout or by a stop request.
inline bool GaveUp(const absl::Status& status) {
  return absl::IsDeadlineExceeded(status) || absl::IsCancelled(status);
}

}  // namespace pcomm::internal

#endif  // PCOMM_PROGRESS_DEADLINE_H_
