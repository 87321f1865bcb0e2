#ifndef PCOMM_BASE_MUTEX_H_
#define PCOMM_BASE_MUTEX_H_

#include <atomic>
#include <mutex>

#include "absl/base/optimization.h"
#include "absl/base/thread_annotations.h"
#include "pcomm/base/fence.h"

namespace pcomm::internal {

// Its address tells threads apart.
inline constinit thread_local char this_thread_marker = 0;

// A mutex that clang's thread-safety analysis knows, and that tells a spinning
// holder when to step aside.
//
// It can favour one thread, which then locks with a plain store: an atomic
// update would wait for every store to a ring that missed the cache. The first
// other thread to lock ends the favour for good, by the handshake of
// base/fence.h.
class ABSL_LOCKABLE Mutex {
 public:
  // Call before any other use, and only where asymmetric fences work.
  void BiasToThisThread() { favourite_.store(&this_thread_marker); }

  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() {
    if (ABSL_PREDICT_FALSE(!EnterAsFavourite())) LockSlowly();
  }
  bool try_lock() ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true) {
    return EnterAsFavourite() || TryLockSlowly();
  }
  void unlock() ABSL_UNLOCK_FUNCTION() {
    if (ABSL_PREDICT_FALSE(favour_has_ended_)) return mutex_.unlock();
    favourite_is_inside_.store(false, std::memory_order_release);
  }

  // For code that is reached through a callback, which the analysis cannot
  // follow.
  void AssumeHeld() const ABSL_ASSERT_EXCLUSIVE_LOCK() {}

  bool contended() const {
    return contenders_.load(std::memory_order_relaxed) > 0;
  }

 private:
  bool EnterAsFavourite() {
    if (favourite_.load(std::memory_order_relaxed) != &this_thread_marker) {
      return false;
    }
    favourite_is_inside_.store(true, std::memory_order_relaxed);
    LightFence();
    if (favourite_.load(std::memory_order_relaxed) != nullptr) return true;
    favourite_is_inside_.store(false, std::memory_order_release);
    return false;
  }
  void LockSlowly();
  bool TryLockSlowly();
  void EndFavour();

  std::atomic<const char*> favourite_ = nullptr;
  std::atomic<bool> favourite_is_inside_ = false;
  bool favour_has_ended_ = false;  // Only the holder uses it.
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
