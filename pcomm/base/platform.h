#ifndef PCOMM_BASE_PLATFORM_H_
#define PCOMM_BASE_PLATFORM_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <span>

#include "absl/status/statusor.h"

namespace pcomm::internal {

// A length of time, or a moment as the time since an arbitrary origin.
using Nanos = std::chrono::nanoseconds;

// Longer than any job, and short enough that sums do not overflow.
inline constexpr Nanos kForever = std::chrono::hours(24 * 365 * 100);

// How a wait passes its time, counted from its start.
struct Pacing {
  Nanos spin_until;   // It keeps the processor until then,
  Nanos yield_until;  // offers it to others until then, and sleeps afterwards.
};

// The clock and the scheduler, as the engine sees them. With Carrier, this is
// all that the simulator replaces. Thread-safe, but for Park.
class Platform {
 public:
  virtual ~Platform() = default;

  virtual Nanos Now() = 0;
  virtual Pacing pacing() const = 0;

  // Whether this rank and all that share memory with it can use base/fence.h.
  virtual bool has_asymmetric_fences() const = 0;

  // Marks a place where the simulator lets time pass and may run another
  // thread. The caller holds neither the job's lock nor a gate's pass. Every
  // loop that waits for another thread or for the clock must come by one.
  virtual void Checkpoint() {}

  // Does Checkpoint and then Now, at the cost of one virtual call.
  virtual Nanos NowAfterCheckpoint() = 0;

  virtual void Yield() = 0;

  // Sleeps until one of `descriptors` is readable, `timeout` has passed or
  // Unpark is called; or less. One thread at a time.
  virtual void Park(std::span<const int> descriptors, Nanos timeout) = 0;

  // Ends the current Park, or else the next one.
  virtual void Unpark() = 0;

  // Sleeps while `word` is `seen`, for `timeout` at most; or less.
  virtual void AwaitChange(const std::atomic<uint32_t>& word, uint32_t seen,
                           Nanos timeout) = 0;
  virtual void Change(std::atomic<uint32_t>& word) = 0;

  // Always the same descriptor. It is readable when any of the first call's is,
  // and from the latest `timeout` on. One thread at a time.
  virtual absl::StatusOr<int> ArmDescriptor(std::span<const int> descriptors,
                                            Nanos timeout) = 0;

  // Starts a thread. Call the result once: it waits for the thread's end,
  // unless that very thread calls it.
  virtual absl::StatusOr<std::function<void()>> Spawn(
      std::function<void()> body) = 0;
  virtual const void* CurrentThread() = 0;
};

}  // namespace pcomm::internal

#endif  // PCOMM_BASE_PLATFORM_H_
