#include "pcomm/carrier/pool.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "gtest/gtest.h"
#include "pcomm/carrier/heap_segment.h"
#include "testing/suite/matchers.h"

namespace pcomm::internal {
namespace {

class PoolTest : public ::testing::Test {
 protected:
  std::shared_ptr<Block> Allocate(size_t size) {
    return pool_.Allocate(size).value();
  }

  size_t largest_ = SIZE_MAX;
  int made_ = 0;
  int living_ = 0;
  Pool pool_{[this](size_t size) -> absl::StatusOr<std::unique_ptr<Segment>> {
    if (size > largest_) return absl::ResourceExhaustedError("too large");
    ++made_;
    return std::make_unique<HeapSegment>(size, living_);
  }};
};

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

TEST_F(PoolTest, ManyBlocksShareFewSegmentsAndOneIsKeptAfterwards) {
  std::vector<std::shared_ptr<Block>> blocks(10'000);
  for (auto& block : blocks) block = Allocate(1024);
  EXPECT_LT(made_, 30);
  blocks.clear();
  EXPECT_EQ(living_, 1);
  const int made = made_;
  for (int i = 0; i < 10; ++i) Allocate(1024);
  EXPECT_EQ(made_, made);
}

TEST_F(PoolTest, ALargeSegmentGoesBackAtOnce) {
  Allocate(17 << 20);
  EXPECT_EQ(living_, 0);
  EXPECT_EQ(pool_.segment_bytes(), 0);
}

TEST_F(PoolTest, WhenMemoryIsShortItAsksForNoMoreThanItNeeds) {
  largest_ = 64 << 10;
  EXPECT_FAILS(pool_.Allocate(largest_ + 1), kResourceExhausted, "too large");
  EXPECT_OK(pool_.Allocate(largest_));
}

TEST_F(PoolTest, AWrappedSegmentGoesWithItsBlockAndIsNeverHandedOut) {
  std::shared_ptr<Block> block =
      pool_.Wrap(std::make_unique<HeapSegment>(4096, living_));
  EXPECT_EQ(block->size(), 4096);
  block = nullptr;
  EXPECT_EQ(living_, 0);
  Allocate(1);
  EXPECT_EQ(made_, 1);
}

}  // namespace
}  // namespace pcomm::internal
