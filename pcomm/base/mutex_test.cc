#include "pcomm/base/mutex.h"

#include <atomic>
#include <latch>
#include <thread>

#include "gtest/gtest.h"
#include "pcomm/base/fence.h"

namespace pcomm::internal {
namespace {

bool TryLockAndUnlock(Mutex& mutex) {
  if (!mutex.try_lock()) return false;
  mutex.unlock();
  return true;
}

bool AnotherThreadCanLock(Mutex& mutex) {
  bool locked = false;
  std::thread([&] { locked = TryLockAndUnlock(mutex); }).join();
  return locked;
}

// The parameter says whether mutexes are biased to the test's thread.
class MutexTest : public ::testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (GetParam() && !EnableAsymmetricFences()) {
      GTEST_SKIP() << "a bias needs membarrier";
    }
    Prepare(mutex_);
  }
  static void Prepare(Mutex& mutex) {
    if (GetParam()) mutex.BiasToThisThread();
  }

  Mutex mutex_;
};

TEST_P(MutexTest, TryLockFailsWithoutWaitingWhileAnotherThreadHoldsIt) {
  EXPECT_TRUE(TryLockAndUnlock(mutex_));
  // A bias is still there in the first round, and gone in the second.
  for (int round = 0; round < 2; ++round) {
    {
      const MutexLock lock(mutex_);
      EXPECT_FALSE(AnotherThreadCanLock(mutex_));
      EXPECT_FALSE(AnotherThreadCanLock(mutex_));
      EXPECT_FALSE(mutex_.contended());
    }
    EXPECT_TRUE(AnotherThreadCanLock(mutex_));
    EXPECT_TRUE(TryLockAndUnlock(mutex_));
  }
}

TEST_P(MutexTest, TheFirstThreadIsKeptOutWhileAnotherHoldsIt) {
  std::latch held(1);
  std::latch tried(1);
  const std::jthread other([&] {
    const MutexLock lock(mutex_);
    held.count_down();
    tried.wait();
  });
  held.wait();
  EXPECT_FALSE(TryLockAndUnlock(mutex_));
  tried.count_down();
}

TEST_P(MutexTest, ABiasToAnotherMutexAdmitsNoThreadToThisOne) {
  const MutexLock lock(mutex_);
  std::thread([&] {
    Mutex own;
    Prepare(own);
    EXPECT_FALSE(TryLockAndUnlock(mutex_));
  }).join();
}

TEST_P(MutexTest, IsContendedWhileAThreadWaitsForIt) {
  std::atomic<bool> entered = false;
  std::thread other;
  {
    const MutexLock lock(mutex_);
    EXPECT_FALSE(mutex_.contended());
    other = std::thread([&] {
      const MutexLock waited(mutex_);
      entered = true;
    });
    while (!mutex_.contended() && !entered) std::this_thread::yield();
    EXPECT_FALSE(entered);
  }
  other.join();
  EXPECT_TRUE(entered);
  EXPECT_FALSE(mutex_.contended());
}

// A bias is revoked only once, so each round has a new mutex.
TEST_P(MutexTest, NoUpdateIsLostAsASecondThreadArrives) {
  constexpr int kRounds = 50;
  constexpr int kUpdates = 1000;
  for (int round = 0; round < kRounds; ++round) {
    Mutex mutex;
    Prepare(mutex);
    int guarded = 0;
    const auto update = [&] {
      const MutexLock lock(mutex);
      ++guarded;
    };
    std::atomic<bool> finished = false;
    std::thread other([&] {
      // In every other round it is try_lock that revokes the bias.
      if (round % 2 == 0) TryLockAndUnlock(mutex);
      for (int i = 0; i < kUpdates; ++i) update();
      finished = true;
    });
    int own_updates = 0;
    while (!finished) {
      update();
      if (++own_updates % kUpdates == 0) std::this_thread::yield();
    }
    other.join();
    ASSERT_EQ(guarded, own_updates + kUpdates);
  }
}

INSTANTIATE_TEST_SUITE_P(, MutexTest, ::testing::Bool(),
                         [](const ::testing::TestParamInfo<bool>& biased) {
                           return biased.param ? "Biased" : "Unbiased";
                         });

}  // namespace
}  // namespace pcomm::internal
