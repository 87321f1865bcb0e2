// The dispatcher runs the program's callbacks when what they watch is ready.

#ifndef PCOMM_PROGRESS_DISPATCHER_H_
#define PCOMM_PROGRESS_DISPATCHER_H_

#include <array>
#include <atomic>
#include <memory>
#include <span>

#include "absl/functional/any_invocable.h"
#include "pcomm/base/mutex.h"
#include "pcomm/base/platform.h"
#include "pcomm/progress/priority.h"
#include "pcomm/progress/ready_list.h"

namespace pcomm::internal {

struct Callback {
  ReadyList watched;
  Priority priority;
  // It is shared, because the function may remove its own callback.
  std::shared_ptr<absl::AnyInvocable<void()>> function;
};

// All calls need the job's lock, but for `has_callbacks`. Those that take the
// `lowest` priority also act on the higher one.
class Dispatcher {
 public:
  Dispatcher(Mutex& mutex, Platform& platform, ArmingFence& fence)
      : mutex_(mutex),
        platform_(platform),
        queues_{Queue{ReadyList(fence)}, Queue{ReadyList(fence)}} {}

  void Add(Callback& callback);

  // Waits while another thread runs the callback, and releases the lock
  // meanwhile.
  void Remove(Callback& callback);

  bool has_callbacks() const {
    return count_.load(std::memory_order_relaxed) > 0;
  }

  // Runs a callback if one is due, without the lock. Returns whether it did.
  bool RunOne(Priority lowest);

  // Returns false if a callback is due.
  bool Arm(Priority lowest);

  // Returns whether the calling thread is inside a callback.
  bool InCallback() const;

  // No callback starts after this.
  void Stop() { stopped_ = true; }

 private:
  struct Queue {
    ReadyList callbacks;
    const Callback* running = nullptr;
    const void* runner = nullptr;
  };

  std::span<Queue> QueuesUpTo(Priority lowest);

  Mutex& mutex_;
  Platform& platform_;
  std::array<Queue, 2> queues_;
  std::atomic<int> count_ = 0;
  bool stopped_ = false;
};

}  // namespace pcomm::internal

#endif  // PCOMM_PROGRESS_DISPATCHER_H_
