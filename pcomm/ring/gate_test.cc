#include "pcomm/ring/gate.h"

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "pcomm/base/fence.h"

namespace pcomm::internal {
namespace {

bool Admits(const Gate& gate) { return static_cast<bool>(Gate::Pass(gate)); }

class GateTest : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!EnableAsymmetricFences()) GTEST_SKIP() << "gates need membarrier";
  }
  ~GateTest() override { gate_.Close(); }

  Gate gate_;
};

TEST_F(GateTest, IsOpenOnlyToTheThreadThatItWasOfferedTo) {
  EXPECT_FALSE(Admits(gate_));
  gate_.Offer(Gate::Listing::kUnlisted);
  std::thread([&] {
    gate_.Offer(Gate::Listing::kUnlisted);
    EXPECT_FALSE(Admits(gate_));
  }).join();
  gate_.Seize();
  EXPECT_TRUE(Admits(gate_));
  gate_.Close();
  EXPECT_FALSE(Admits(gate_));
}

TEST_F(GateTest, AfterAThreadWasPutOutItTakesARunOfOffersToGetIn) {
  std::thread([&] { gate_.Offer(Gate::Listing::kListed); }).join();
  gate_.Seize();
  gate_.Offer(Gate::Listing::kUnlisted);
  EXPECT_FALSE(Admits(gate_));
  for (int i = 0; i < 1000; ++i) gate_.Offer(Gate::Listing::kUnlisted);
  EXPECT_TRUE(Admits(gate_));
}

TEST_F(GateTest, SeizingWaitsUntilTheOwnerIsOutside) {
  gate_.Offer(Gate::Listing::kUnlisted);
  std::atomic<bool> seized = false;
  std::jthread other;
  {
    const Gate::Pass pass(gate_);
    other = std::jthread([&] {
      gate_.Seize();
      seized = true;
    });
    while (gate_.open_to_this_thread()) std::this_thread::yield();
    for (int i = 0; i < 100; ++i) std::this_thread::yield();
    EXPECT_FALSE(seized);
  }
  other.join();
  EXPECT_FALSE(Admits(gate_));
}

TEST_F(GateTest, ThreadsThatPassOrLockLoseNoUpdate) {
  constexpr int kUpdates = 200'000;
  std::mutex mutex;
  int guarded = 0;
  const auto update = [&] {
    for (int i = 0; i < kUpdates; ++i) {
      if (const Gate::Pass pass(gate_); pass) {
        ++guarded;
        continue;
      }
      const std::lock_guard lock(mutex);
      gate_.Seize();
      ++guarded;
      gate_.Offer(Gate::Listing::kUnlisted);
    }
  };
  std::thread other(update);
  update();
  other.join();
  EXPECT_EQ(guarded, 2 * kUpdates);
}

TEST_F(GateTest, OnlyMarkedGatesThatAreStillOpenAreVisited) {
  std::array<Gate, 3> gates;
  for (Gate& gate : gates) gate.Offer(Gate::Listing::kListed);
  Gate::Pass(gates[0]).Mark(gates[0]);
  Gate::Pass(gates[1]).Mark(gates[1]);
  gates[1].Close();
  std::vector<Gate*> visited;
  for (const bool again : {true, false, true}) {
    Gate::VisitMarked([&](Gate& gate) {
      visited.push_back(&gate);
      return again;
    });
  }
  EXPECT_EQ(visited, std::vector(2, gates.data()));
  for (Gate& gate : gates) gate.Close();
}

TEST_F(GateTest, AThreadWithAnotherRecordIsAnotherThread) {
  gate_.Offer(Gate::Listing::kUnlisted);
  Gate second;
  std::shared_ptr<ThreadRecord> other;
  SwapThreadRecord(other);
  EXPECT_FALSE(Admits(gate_));
  second.Offer(Gate::Listing::kUnlisted);
  EXPECT_TRUE(Admits(second));
  SwapThreadRecord(other);
  EXPECT_TRUE(Admits(gate_));
  EXPECT_FALSE(Admits(second));
  second.Close();
}

}  // namespace
}  // namespace pcomm::internal
