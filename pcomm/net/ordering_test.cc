#include "pcomm/net/ordering.h"

#include <vector>

#include "gtest/gtest.h"

namespace pcomm::internal {
namespace {

using enum WriteMethod;

constexpr OrderingFacts kOldUcx = {.has_cards = true};
constexpr OrderingFacts kNewUcx = {.ucx_orders_mlx5 = true, .has_cards = true};
constexpr OrderingFacts kForced = {.puts_are_forced = true};
constexpr OrderingFacts kForcedOnCards = {.puts_are_forced = true,
                                          .has_cards = true};

WriteMethod MethodFor(const std::vector<Lane>& lanes, OrderingFacts facts) {
  const WriteChoice choice = ChooseWrites(lanes, facts);
  EXPECT_FALSE(choice.reason.empty());
  return choice.method;
}

TEST(Ordering, OneQueuePairTakesFencedPuts) {
  EXPECT_EQ(MethodFor({{"rc_verbs", "a:1"}}, kOldUcx), kFencedPuts);
  EXPECT_EQ(MethodFor({{"rc_mlx5", "a:1"}}, kNewUcx), kFencedPuts);
  EXPECT_EQ(MethodFor({{"rc_mlx5", "a:1"}, {"ud_mlx5", "a:1"}}, kNewUcx),
            kFencedPuts);
}

TEST(Ordering, WhereAFenceShowsNothingOnlyForcedPutsRemain) {
  for (const char* transport : {"rc_mlx5", "dc_mlx5"}) {
    EXPECT_EQ(MethodFor({{transport, "a:1"}}, kOldUcx), kChunks);
    EXPECT_EQ(MethodFor({{transport, "a:1"}}, kForcedOnCards), kFencedPuts);
  }
  for (const char* transport : {"dc_mlx5", "ud_verbs", "srd", "tcp", "posix"}) {
    EXPECT_EQ(MethodFor({{transport, "a:1"}}, kNewUcx), kChunks) << transport;
  }
}

TEST(Ordering, AWorkerThatMayFenceNeverPutsOnSeveralLanes) {
  for (const OrderingFacts facts : {kNewUcx, kForcedOnCards}) {
    for (const Lane& second : std::vector<Lane>{{"rc_mlx5", "a:1"},
                                                {"rc_mlx5", "b:1"},
                                                {"ud_mlx5", "b:1"},
                                                {"tcp", "eth0"}}) {
      EXPECT_EQ(MethodFor({{"rc_mlx5", "a:1"}, second}, facts), kChunks);
    }
    EXPECT_EQ(MethodFor({{"tcp", "eth0"}, {"tcp", "eth1"}}, facts), kChunks);
  }
}

TEST(Ordering, ForcedPutsWithoutCardsNeedNoFence) {
  EXPECT_EQ(MethodFor({{"tcp", "eth0"}}, kForced), kStreamedPuts);
  EXPECT_EQ(MethodFor({{"posix", "memory"}}, kForced), kFlushedPuts);
  EXPECT_EQ(MethodFor({{"tcp", "eth0"}, {"tcp", "eth1"}}, kForced),
            kFlushedPuts);
}

}  // namespace
}  // namespace pcomm::internal
