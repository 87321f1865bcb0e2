#include "pcomm/base/mutex.h"

#include <thread>

namespace pcomm::internal {

void Mutex::LockSlowly() {
  if (TryLockSlowly()) return;
  contenders_.fetch_add(1, std::memory_order_relaxed);
  mutex_.lock();
  contenders_.fetch_sub(1, std::memory_order_relaxed);
  EndFavour();
}

bool Mutex::TryLockSlowly() {
  if (!mutex_.try_lock()) return false;
  EndFavour();
  return true;
}

void Mutex::EndFavour() {
  if (favourite_.load(std::memory_order_relaxed) != nullptr) {
    favourite_.store(nullptr, std::memory_order_relaxed);
    HeavyFence();
    while (favourite_is_inside_.load(std::memory_order_acquire)) {
      std::this_thread::yield();
    }
  }
  favour_has_ended_ = true;
}

}  // namespace pcomm::internal
