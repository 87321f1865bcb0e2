// Runs the program's callbacks when what they watch is ready.

#ifndef PCOMM_ENGINE_DISPATCHER_H_
#define PCOMM_ENGINE_DISPATCHER_H_

#include <array>
#include <atomic>
#include <functional>
#include <memory>

#include "absl/functional/any_invocable.h"
#include "pcomm/base/mutex.h"
#include "pcomm/base/platform.h"
#include "pcomm/engine/ready_list.h"

namespace pcomm::internal {

// Each lane runs one callback at a time. The progress thread serves only the
// first.
enum class Lane { kImmediate, kQueued };

struct Chore {
  ReadyList watched;
  Lane lane;
  // Shared, because a callback may remove its own chore.
  std::shared_ptr<absl::AnyInvocable<void()>> callback;
};

// All calls need the job's lock, but for `has_chores`. Those that take a lane
// also act on the lanes before it.
class Dispatcher {
 public:
  Dispatcher(Mutex& mutex, Platform& platform,
             const std::function<void()>& fence)
      : mutex_(mutex),
        platform_(platform),
        lanes_{Queue{ReadyList(fence)}, Queue{ReadyList(fence)}} {}

  void Add(Chore& chore);
  // Waits while another thread runs its callback, and releases the lock
  // meanwhile.
  void Remove(Chore& chore);
  bool has_chores() const { return count_.load(std::memory_order_relaxed) > 0; }

  // Runs a callback if one is due, without the lock. Returns whether it did.
  bool RunOne(Lane last);
  // Returns false if a callback is due.
  bool Arm(Lane last);

  bool InCallback() const;

  // No callback starts after this.
  void Stop() { stopped_ = true; }

 private:
  struct Queue {
    ReadyList chores;
    const Chore* running = nullptr;
    const void* runner = nullptr;
  };

  std::span<Queue> LanesUpTo(Lane last);

  Mutex& mutex_;
  Platform& platform_;
  std::array<Queue, 2> lanes_;
  std::atomic<int> count_ = 0;
  bool stopped_ = false;
};

}  // namespace pcomm::internal

#endif  // PCOMM_ENGINE_DISPATCHER_H_
