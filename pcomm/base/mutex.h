// A biased mutex. The thread that it is biased to, its owner, locks it with a
// plain store, because an atomic update would wait for every earlier store to a
// ring that missed the cache. The first other thread to lock revokes the bias
// for good, and from then on all threads use an ordinary mutex.
//
//   the owner locks             another thread revokes the bias
//   ---------------             -------------------------------
//                               lock the ordinary mutex
//   owner_is_inside = true      bias_owner = nobody
//   LightFence                  HeavyFence
//   read bias_owner             wait until owner_is_inside is false
//
// Either the owner sees that the bias is gone, and takes the ordinary mutex, or
// the other thread sees the owner inside, and waits for it to unlock.

#ifndef PCOMM_BASE_MUTEX_H_
#define PCOMM_BASE_MUTEX_H_

#include <atomic>
#include <cstdint>
#include <mutex>

#include "absl/base/optimization.h"
#include "absl/base/thread_annotations.h"
#include "pcomm/base/fence.h"

namespace pcomm::internal {

// A thread gets a marker of its own when a mutex is first biased to it, and no
// marker is given out twice. The simulator swaps this variable as it switches
// between its threads. In a shared library, the default model would cost a
// call.
inline constexpr uint64_t kUnmarkedThread = 1;
[[gnu::tls_model("initial-exec")]] inline constinit thread_local uint64_t
    this_thread_marker = kUnmarkedThread;

// Clang's thread-safety analysis knows this mutex. It is not recursive.
class ABSL_LOCKABLE Mutex {
 public:
  // Call this before any other use, and only where asymmetric fences work.
  void BiasToThisThread();

  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() {
    if (ABSL_PREDICT_FALSE(!EnterByBias())) LockSlowly();
  }
  // Never waits for the holder. It revokes another thread's bias even if it
  // fails.
  bool try_lock() ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true) {
    return EnterByBias() || TryLockSlowly();
  }
  void unlock() ABSL_UNLOCK_FUNCTION() {
    if (ABSL_PREDICT_FALSE(uses_ordinary_mutex_)) return mutex_.unlock();
    owner_is_inside_.store(false, std::memory_order_release);
  }

  // Returns whether a thread is waiting in `lock`. A holder that spins should
  // then step aside.
  bool contended() const {
    return contenders_.load(std::memory_order_relaxed) > 0;
  }

 private:
  static constexpr uint64_t kNobody = 0;

  bool EnterByBias() {
    if (bias_owner_.load(std::memory_order_relaxed) != this_thread_marker) {
      return false;
    }
    owner_is_inside_.store(true, std::memory_order_relaxed);
    LightFence();
    if (bias_owner_.load(std::memory_order_relaxed) != kNobody) return true;
    owner_is_inside_.store(false, std::memory_order_release);
    return false;
  }
  void LockSlowly();
  bool TryLockSlowly();
  // Returns false while the former owner is still inside. The caller holds
  // `mutex_`.
  bool RevokeBias();

  std::atomic<uint64_t> bias_owner_ = kNobody;
  std::atomic<bool> owner_is_inside_ = false;
  // A holder of `mutex_` sets this, once no owner can be inside any more.
  bool uses_ordinary_mutex_ = false;
  std::atomic<int> contenders_ = 0;
  std::mutex mutex_;
};

class ABSL_SCOPED_LOCKABLE MutexLock {
 public:
  explicit MutexLock(Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex)
      : mutex_(mutex) {
    mutex_.lock();
  }
  MutexLock(const MutexLock&) = delete;
  MutexLock& operator=(const MutexLock&) = delete;
  ~MutexLock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }

 private:
  Mutex& mutex_;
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

}  // namespace pcomm::internal

#endif  // PCOMM_BASE_MUTEX_H_
