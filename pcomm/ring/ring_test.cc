#include "pcomm/ring/ring.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "gtest/gtest.h"
#include "pcomm/ring/layout.h"

namespace pcomm::internal {
namespace {

constexpr Extent kDouble = {8, 8};

TEST(RingLayoutTest, APayloadSharesTheSequenceWordsLineOnlyIfAllOfItFits) {
  EXPECT_EQ(RingLayout::For(kDouble, {}, 6, 2).value().stride, kCacheLine);
  EXPECT_EQ(RingLayout::For(kDouble, {}, 7, 2).value().payload, kCacheLine);
  EXPECT_EQ(RingLayout::For(kDouble, {4, 4}, 6, 2).value().payload, kCacheLine);
}

TEST(RingLayoutTest, ImpossibleShapesHaveNone) {
  EXPECT_TRUE(RingLayout::For(kDouble, {}, 0, kMaxDepth));
  EXPECT_FALSE(RingLayout::For(kDouble, {}, 1, 0));
  EXPECT_FALSE(RingLayout::For(kDouble, {}, 1, kMaxDepth + 1));
  EXPECT_FALSE(RingLayout::For({0, 1}, {}, 1, 2));
  EXPECT_FALSE(RingLayout::For({8, 0}, {}, 1, 2));
  EXPECT_FALSE(RingLayout::For(kDouble, {128, 128}, 1, 2));
  EXPECT_FALSE(RingLayout::For(kDouble, {}, uint64_t{1} << 61, 2));
  EXPECT_FALSE(RingLayout::For(kDouble, {}, kMaxRingBytes / 16, 2));
}

class RingTest : public ::testing::Test {
 protected:
  void Send(uint32_t slot, size_t count) {
    writer_.Lend(slot);
    writer_.Publish(slot, count);
  }

  void ExpectNext(uint32_t slot, uint64_t count) {
    const std::optional<Arrival> arrival = reader_.Peek();
    ASSERT_TRUE(arrival.has_value());
    EXPECT_EQ(arrival->slot, slot);
    EXPECT_EQ(arrival->count, count);
    reader_.Take(*arrival);
  }

  const RingLayout layout_ = RingLayout::For(kDouble, {}, 100, 3).value();
  std::vector<std::byte> memory_{layout_.size()};
  RingWriter writer_{layout_, memory_.data()};
  RingReader reader_{layout_, memory_.data()};
};

TEST_F(RingTest, MessagesKeepTheOrderOfPublicationWhateverTheirSlots) {
  Send(2, 10);
  Send(1, 20);
  Send(0, 30);
  EXPECT_FALSE(reader_.NextHasCome());
  ExpectNext(2, 10);
  ExpectNext(1, 20);
  ExpectNext(0, 30);
  EXPECT_FALSE(reader_.Peek());
}

TEST_F(RingTest, TrafficDetoursAroundHeldSlotsAndNoStaleDetourPassesForNew) {
  for (uint32_t slot = 0; slot < 2; ++slot) {
    Send(slot, 1);
    ExpectNext(slot, 1);
  }
  for (size_t count = 0; count < 10; ++count) {
    ASSERT_EQ(writer_.AnyFree(), 2);
    Send(2, count);
    EXPECT_FALSE(writer_.AnyFree());
    ExpectNext(2, count);
    EXPECT_FALSE(reader_.Peek());
    reader_.Free(2);
  }
  EXPECT_EQ(writer_.CountUnfreed(), 2);
}

TEST_F(RingTest, TheCreditOfAnEarlierMessageFreesNothing) {
  Send(0, 1);
  ExpectNext(0, 1);
  reader_.Free(0);
  Send(0, 1);
  reader_.Free(0);
  EXPECT_EQ(writer_.CountUnfreed(), 1);
}

TEST_F(RingTest, ADetourPastTheLastSlotIsNoMessage) {
  const auto detour = SharedWord(&memory_[layout_.DetourOffset(1)]);
  detour.store(layout_.DetourBase(1) + layout_.depth);
  EXPECT_FALSE(reader_.Peek());
  detour.store(layout_.DetourBase(1) + layout_.depth - 1);
  ExpectNext(2, 0);
}

TEST_F(RingTest, PreparingTouchesNoSlotThatIsLent) {
  Send(0, 100);
  writer_.Lend(1);
  std::fill_n(writer_.slot(1), layout_.stride, std::byte{1});
  const std::vector<std::byte> before = memory_;
  EXPECT_FALSE(writer_.PrepareNext());
  EXPECT_TRUE(memory_ == before);
  writer_.TakeBack(1);
  writer_.PrepareNext();
  EXPECT_FALSE(memory_ == before);
}

}  // namespace
}  // namespace pcomm::internal
