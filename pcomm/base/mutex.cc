#include "pcomm/base/mutex.h"

#include <thread>

namespace pcomm::internal {

void Mutex::BiasToThisThread() {
  static constinit std::atomic<uint64_t> next_marker = kUnmarkedThread + 1;
  if (this_thread_marker == kUnmarkedThread) this_thread_marker = next_marker++;
  bias_owner_.store(this_thread_marker);
}

void Mutex::LockSlowly() {
  if (TryLockSlowly()) return;
  contenders_.fetch_add(1, std::memory_order_relaxed);
  mutex_.lock();
  while (!RevokeBias()) std::this_thread::yield();
  contenders_.fetch_sub(1, std::memory_order_relaxed);
}

bool Mutex::TryLockSlowly() {
  if (!mutex_.try_lock()) return false;
  if (RevokeBias()) return true;
  mutex_.unlock();
  return false;
}

bool Mutex::RevokeBias() {
  if (uses_ordinary_mutex_) return true;
  if (bias_owner_.load(std::memory_order_relaxed) != kNobody) {
    bias_owner_.store(kNobody, std::memory_order_relaxed);
    HeavyFence();
  }
  if (owner_is_inside_.load(std::memory_order_acquire)) return false;
  uses_ordinary_mutex_ = true;
  return true;
}

}  // namespace pcomm::internal
