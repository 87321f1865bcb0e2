#ifndef PCOMM_BASE_PLATFORM_H_
#define PCOMM_BASE_PLATFORM_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <span>

#include "absl/status/statusor.h"

namespace pcomm::internal {

// Holds a length of time, or a moment as the time since an arbitrary origin.
using Nanos = std::chrono::nanoseconds;

// This is longer than any job, and short enough that sums do not overflow.
inline constexpr Nanos kForever = std::chrono::hours(24 * 365 * 100);

// Says how a wait passes its time, counted from its start.
struct Pacing {
  Nanos spin_until;   // It keeps the processor until then,
  Nanos yield_until;  // offers it to others until then, and sleeps afterwards.
  // Armed doorbells are looked at again after this long; see ArmingFence.
  Nanos second_look = kForever;
};

// The engine sees the clock and the scheduler through this interface. With
// Carrier, it is all that the simulator replaces. It is thread-safe, but for
// Park and ArmDescriptor.
class Platform {
 public:
  virtual ~Platform() = default;

  virtual Nanos Now() = 0;
  // The result may change with each Yield.
  virtual Pacing pacing() const = 0;

  // Returns whether this rank and all that share memory with it can use
  // base/fence.h.
  virtual bool has_asymmetric_fences() const = 0;

  // Marks a place where the simulator lets time pass and may run another
  // thread. The caller holds neither the job's lock nor a gate's pass. Every
  // loop that waits for another thread or for the clock must come by one.
  virtual void Checkpoint() {}

  // Does Checkpoint and then Now, at the cost of one virtual call.
  virtual Nanos NowAfterCheckpoint() = 0;

  virtual void Yield() = 0;

  // Sleeps until one of `descriptors` is readable, `timeout` has passed or
  // Unpark is called. It may return early. Only one thread may be in it.
  virtual void Park(std::span<const int> descriptors, Nanos timeout) = 0;

  // Ends the current Park, or else the next one.
  virtual void Unpark() = 0;

  // Sleeps while `word` is `seen`, for `timeout` at most. It may return early.
  virtual void AwaitChange(const std::atomic<uint32_t>& word, uint32_t seen,
                           Nanos timeout) = 0;
  virtual void Change(std::atomic<uint32_t>& word) = 0;

  // Always returns the same descriptor. It is readable when any of the first
  // call's is, and from the latest `timeout` on. Only one thread may be in it.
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
