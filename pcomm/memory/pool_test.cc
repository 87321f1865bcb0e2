#include "pcomm/memory/pool.h"

#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gtest/gtest.h"
#include "pcomm/memory/heap_segment.h"
#include "testing/suite/matchers.h"

namespace pcomm::internal {
namespace {

constexpr size_t kMiB = 1 << 20;

class PoolTest : public ::testing::Test {
 protected:
  std::shared_ptr<Block> Allocate(size_t size) {
    std::shared_ptr<Block> block = pool_.Allocate(size).value();
    EXPECT_OK(block->CommitAll());
    return block;
  }

  void Scrub() {
    while (pool_.NeedsScrub()) pool_.ScrubSome();
  }

  absl::StatusOr<std::unique_ptr<Segment>> NewSegment(size_t size) {
    if (size > largest_) return absl::ResourceExhaustedError("too large");
    ++made_;
    return std::make_unique<HeapSegment>(size, machine_, pinned_);
  }

  size_t largest_ = SIZE_MAX;
  bool pinned_ = false;
  int made_ = 0;
  FakeMachine machine_;
  Pool pool_{[this](size_t size) { return NewSegment(size); },
             [this](size_t size) -> absl::StatusOr<std::unique_ptr<Segment>> {
               if (!pinned_) return nullptr;
               return NewSegment(size);
             }};
};

// The parameter says whether the memory is pinned.
class PoolKindTest : public PoolTest,
                     public ::testing::WithParamInterface<bool> {
 protected:
  PoolKindTest() { pinned_ = GetParam(); }
};
INSTANTIATE_TEST_SUITE_P(Pinned, PoolKindTest, ::testing::Bool());

TEST_F(PoolTest, ABlockThatIsUsedAgainHoldsNothingOfItsLastUser) {
  std::shared_ptr<Block> block = Allocate(1000);
  const std::byte* const address = block->data();
  std::fill_n(block->data(), block->size(), std::byte{1});
  block = nullptr;
  block = Allocate(1000);
  ASSERT_EQ(block->data(), address);
  EXPECT_EQ(std::count(address, address + block->size(), std::byte{1}), 0);
}

TEST_F(PoolTest, AFreedBlockMergesWithBothOfItsNeighbours) {
  std::vector blocks = {Allocate(1024), Allocate(1024), Allocate(1024),
                        Allocate(1)};
  for (const int i : {0, 2, 1}) blocks[i] = nullptr;
  EXPECT_EQ(Allocate(3072)->offset(), 0);
  EXPECT_EQ(made_, 1);
}

TEST_F(PoolTest, ABlockThatIsSetAsideIsNeitherClearedNorUsedAgain) {
  std::shared_ptr<Block> block = Allocate(1);
  std::byte* const address = block->data();
  *address = std::byte{1};
  block->SetAside();
  block = nullptr;
  EXPECT_NE(Allocate(1)->data(), address);
  EXPECT_EQ(*address, std::byte{1});
}

TEST_F(PoolTest, ManyBlocksShareFewSegments) {
  std::vector<std::shared_ptr<Block>> blocks(10'000);
  for (auto& block : blocks) block = Allocate(1024);
  EXPECT_LT(made_, 30);
}

TEST_P(PoolKindTest, ALargeBlockIsCommittedAndReleasedInSteps) {
  std::shared_ptr<Block> block = pool_.Allocate(20 * kMiB).value();
  for (size_t held = 0; held < block->size(); held += Pool::kStep) {
    EXPECT_EQ(machine_.held, held);
    EXPECT_FALSE(block->committed());
    ASSERT_OK(block->CommitSome());
  }
  EXPECT_TRUE(block->committed());
  block = nullptr;
  for (size_t held = 20 * kMiB; held > 0; held -= Pool::kStep) {
    EXPECT_EQ(machine_.held, held);
    ASSERT_TRUE(pool_.NeedsScrub());
    pool_.ScrubSome();
  }
  EXPECT_FALSE(pool_.NeedsScrub());
  EXPECT_EQ(machine_.segments, 0);
  EXPECT_EQ(pool_.segment_bytes(), 0);
}

TEST_P(PoolKindTest, AShortageFailsTheCommitAndLeavesNothingBehind) {
  std::shared_ptr<Block> block = pool_.Allocate(4 * kMiB).value();
  ASSERT_OK(block->CommitSome());
  machine_.short_of_memory = true;
  EXPECT_FAILS(block->CommitSome(), kResourceExhausted, "no pages");
  EXPECT_FAILS(pool_.Allocate(1), kResourceExhausted, "no pages");
  EXPECT_FAILS(pool_.Allocate(kMiB), kResourceExhausted, "no pages");
  block = nullptr;
  Scrub();
  EXPECT_EQ(machine_.segments, 0);
}

TEST_P(PoolKindTest, SmallBlocksDoNotKeepThePagesOfLargeOnes) {
  std::vector<std::shared_ptr<Block>> results;
  for (size_t step = 0; step < 12; ++step) {
    const size_t small = 4096 + 128 * step;
    const auto work = Allocate((4 + 2 * step) * kMiB - small);
    results.push_back(Allocate(small));
  }
  Scrub();
  EXPECT_LE(machine_.held, Pool::kCacheSize + kMiB);
}

TEST_F(PoolTest, SmallBlocksDoNotKeepThePagesOfOtherSmallOnes) {
  std::vector<std::shared_ptr<Block>> blocks(5000);
  for (auto& block : blocks) block = Allocate(10'000);
  for (size_t i = 0; i < blocks.size(); ++i) {
    if (i % 100 != 0) blocks[i] = nullptr;
  }
  EXPECT_LE(machine_.held,
            Pool::kCacheSize + 50 * (10'000 + 2 * getpagesize()));
}

TEST_P(PoolKindTest, ABlockThatComesAndGoesCostsNoSystemCall) {
  // The cache starts out full of pieces that are too small.
  std::vector<std::shared_ptr<Block>> blocks(1200);
  for (auto& block : blocks) block = Allocate(32 << 10);
  for (size_t i = 0; i < blocks.size(); i += 2) blocks[i] = nullptr;
  for (const size_t size : {kMiB / 16, kMiB, 4 * kMiB + 1, 12 * kMiB}) {
    Allocate(size);
    Scrub();
    const int system_calls = machine_.system_calls;
    for (int i = 0; i < 3; ++i) Allocate(size);
    Scrub();
    EXPECT_EQ(machine_.system_calls, system_calls) << size;
  }
}

TEST_P(PoolKindTest, AllocateScrubsLargeBlocksOnlyIfNobodyElseDoes) {
  Allocate(20 * kMiB);
  EXPECT_OK(pool_.Allocate(20 * kMiB));
  EXPECT_EQ(machine_.held, 20 * kMiB);
  for (int i = 0; i < 5; ++i) Allocate(20 * kMiB);
  EXPECT_LE(machine_.held, 40 * kMiB);
}

TEST_F(PoolTest, WhenMemoryIsShortItAsksForNoMoreThanItNeeds) {
  largest_ = 64 << 10;
  EXPECT_FAILS(pool_.Allocate(largest_ + 1), kResourceExhausted, "too large");
  EXPECT_OK(pool_.Allocate(largest_));
}

TEST_F(PoolTest, AWrappedSegmentGoesWithItsBlockAndIsNeverHandedOut) {
  std::shared_ptr<Block> block =
      pool_.Wrap(std::make_unique<HeapSegment>(4096, machine_));
  EXPECT_EQ(block->size(), 4096);
  block = nullptr;
  EXPECT_EQ(machine_.segments, 0);
  Allocate(1);
  EXPECT_EQ(made_, 1);
}

}  // namespace
}  // namespace pcomm::internal
