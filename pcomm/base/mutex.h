#ifndef PCOMM_BASE_MUTEX_H_
#define PCOMM_BASE_MUTEX_H_

#include <atomic>
#include <mutex>

#include "absl/base/thread_annotations.h"

namespace pcomm::internal {

// A mutex that clang's thread-safety analysis knows, and that tells a spinning
// holder when to step aside. Not absl::Mutex, whose inline code depends on how
// a prebuilt Abseil was configured.
class ABSL_LOCKABLE Mutex {
 public:
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() {
    if (mutex_.try_lock()) return;
    contenders_.fetch_add(1, std::memory_order_relaxed);
    mutex_.lock();
    contenders_.fetch_sub(1, std::memory_order_relaxed);
  }
  bool try_lock() ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true) {
    return mutex_.try_lock();
  }
  void unlock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }

  // For code that is reached through a callback, which the analysis cannot
  // follow.
  void AssumeHeld() const ABSL_ASSERT_EXCLUSIVE_LOCK() {}

  bool contended() const {
    return contenders_.load(std::memory_order_relaxed) > 0;
  }

 private:
  std::mutex mutex_;
  std::atomic<int> contenders_ = 0;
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

}  // namespace pcomm::internal

#endif  // PCOMM_BASE_MUTEX_H_
