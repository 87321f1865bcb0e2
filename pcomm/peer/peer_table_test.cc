#include "pcomm/peer/peer_table.h"

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "gtest/gtest.h"
#include "pcomm/peer/fake_rank.h"
#include "testing/suite/matchers.h"

namespace pcomm::internal {
namespace {

TEST(PeerTableTest, ALossIsReportedOnceAndNamesThePeer) {
  FakeRank rank(0, 3);
  rank.Lose(2);
  rank.Lose(2);
  EXPECT_EQ(rank.lost, std::vector{2});
  EXPECT_FAILS(rank.peers.StatusOf(2), kUnavailable, "rank 2 has failed");
  EXPECT_OK(rank.peers.StatusOf(1));
}

TEST(PeerTableTest, AShortageIsBlamedOnNeitherEnd) {
  FakeRank ranks[] = {{0, 2}, {1, 2}};
  ranks[0].peers.DismissForShortage(
      1, absl::ResourceExhaustedError("rank 0 is full"));
  DeliverAll(ranks);
  for (FakeRank& rank : ranks) {
    rank.peers.Advance(Poll::kFull);
    EXPECT_FAILS(rank.peers.StatusOf(1 - rank.peers.rank()), kResourceExhausted,
                 "rank 0 is full");
  }
}

TEST(PeerTableTest, AnEvictionReachesTheWitnessesAndItsVictim) {
  FakeRank ranks[] = {{0, 3}, {1, 3}, {2, 3}};
  ranks[0].peers.Evict(2, std::array{0, 1, 2}, absl::AbortedError("it hangs"));
  ranks[0].peers.Advance(Poll::kFull);
  DeliverAll(ranks);
  for (const int survivor : {0, 1}) {
    EXPECT_FAILS(ranks[survivor].peers.StatusOf(2), kUnavailable, "evicted",
                 "it hangs");
    EXPECT_OK(ranks[survivor].eviction);
  }
  EXPECT_FAILS(ranks[2].eviction, kFailedPrecondition, "evicted");
}

TEST(PeerTableTest, MemoryThatAnEvictedPeerCanWriteLivesUntilItsLinkEnds) {
  FakeRank rank(0, 2);
  rank.peers.Evict(1, {}, absl::AbortedError("it hangs"));
  rank.peers.Advance(Poll::kFull);
  const auto memory = std::make_shared<int>();
  rank.peers.Quarantine(1, memory);
  EXPECT_EQ(memory.use_count(), 2);
  rank.Lose(1);
  EXPECT_EQ(memory.use_count(), 1);
  EXPECT_EQ(rank.lost, std::vector{1});
}

TEST(PeerTableTest, AKeyThatALivingPeerHoldsIsValidUntilTheCarriersStop) {
  struct OpenToPuts final : Registration {
    bool mediated() const override { return false; }
  };
  struct EmptySegment final : Segment {
    std::span<std::byte> bytes() const override { return {}; }
  };
  Pool pool(nullptr);
  FakeRank rank(0, 2);
  auto storage = std::make_shared<Storage>(std::span<std::byte>(), nullptr);
  storage->registered() = pool.Wrap(std::make_unique<EmptySegment>());
  const std::weak_ptr<Block> registered = storage->registered();
  const OpenToPuts registration;
  rank.peers.Shield(1, storage, &registration);
  storage.reset();
  EXPECT_FALSE(registered.expired());
  rank.peers.Stop();
  EXPECT_TRUE(registered.expired());
}

TEST(PeerTableTest, AMalformedFrameEndsTheLink) {
  for (const std::string& frame : {std::string(), std::string(2, '\0')}) {
    FakeRank rank(0, 2);
    rank.Hear(1, frame);
    rank.peers.Advance(Poll::kFull);
    EXPECT_FAILS(rank.peers.StatusOf(1), kDataLoss, "rank 1");
  }
}

}  // namespace
}  // namespace pcomm::internal
