#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "gtest/gtest.h"
#include "pcomm/base/platform.h"
#include "pcomm/channel/compression/coding.h"
#include "pcomm/channel/compression/compression_policy.h"
#include "pcomm/channel/compression/pack_layout.h"
#include "pcomm/channel/compression/packer.h"
#include "pcomm/channel/compression/unpacker.h"
#include "pcomm/ring/layout.h"

namespace pcomm::internal {
namespace {

// Both ends' blocks of a ring of 32-bit numbers with one slot.
struct Ends {
  Ends(size_t capacity, const Coding& coding)
      : layout(RingLayout::For({4, 4}, {8, 8}, capacity, 1).value(), coding),
        sent(layout.block_size()),
        received(layout.block_size()),
        packer(Packer::Create(layout, sent.data()).value()),
        unpacker(Unpacker::Create(layout, received.data()).value()) {}

  std::span<std::byte> Payload(std::vector<std::byte>& block) const {
    const RingLayout& ring = layout.ring();
    return std::span(block).subspan(ring.slots + ring.payload,
                                    4 * ring.capacity);
  }

  // Returns the stretches, which it has copied across.
  std::vector<std::span<std::byte>> Send(uint64_t sequence) {
    std::vector<uint32_t> numbers(layout.ring().capacity);
    std::iota(numbers.begin(), numbers.end(), sequence);
    std::ranges::copy(std::as_bytes(std::span(numbers)), Payload(sent).begin());
    std::vector<std::span<std::byte>> stretches;
    const auto ship = [&](Packer::Stretch stretch) {
      std::copy_n(&sent[stretch.offset], stretch.size,
                  &received[stretch.offset]);
      stretches.emplace_back(&received[stretch.offset], stretch.size);
    };
    ship(packer.Pack(0, {sequence, numbers.size(), /*has_frames=*/1}, ship));
    return stretches;
  }

  bool ArrivesWhole(uint64_t sequence) {
    return unpacker.Unpack(0, sequence).ok() &&
           std::ranges::equal(Payload(sent), Payload(received));
  }

  PackLayout layout;
  std::vector<std::byte> sent;
  std::vector<std::byte> received;
  Packer packer;
  Unpacker unpacker;
};

Coding CodingWith(codec::Mode compression, uint64_t first, uint64_t count) {
  return {compression, 1, codec::ElementType::kInt32, first, count, 1 << 30};
}

TEST(PackTest, EveryDamagedByteIsAnError) {
  for (const codec::Mode mode : {codec::Mode::kRaw, codec::Mode::kDeltaLz4}) {
    Ends ends(100, CodingWith(mode, 10, 80));
    const std::span<std::byte> pack = ends.Send(1).at(0);
    for (std::byte& byte : pack) {
      byte ^= std::byte{0x10};
      EXPECT_FALSE(ends.unpacker.Unpack(0, 1).ok());
      byte ^= std::byte{0x10};
    }
    EXPECT_TRUE(ends.ArrivesWhole(1));
  }
}

TEST(PackTest, TheChecksumIsTheCrc32cOfTheHeadAndThePlainBytes) {
  std::vector<uint32_t> numbers(1000);
  std::iota(numbers.begin(), numbers.end(), 0);
  const std::span<std::byte> bytes = std::as_writable_bytes(std::span(numbers));
  const PackParts parts = {.plain = {bytes.first(1001), bytes.subspan(1001)},
                           .coded = {}};
  EXPECT_EQ(parts.ChecksumWith({.sequence = 1, .count = 2}), 0x74C3215AU);
}

TEST(PackTest, ALostOrRepeatedPackIsAnError) {
  Ends ends(100, CodingWith(codec::Mode::kRaw, 0, 0));
  ends.Send(1);
  EXPECT_TRUE(ends.ArrivesWhole(1));
  EXPECT_FALSE(ends.unpacker.Unpack(0, 2).ok());
  ends.Send(3);
  EXPECT_FALSE(ends.unpacker.Unpack(0, 2).ok());
}

TEST(PackTest, ALargeMessageLeavesPieceByPiece) {
  Ends ends(1 << 20, CodingWith(codec::Mode::kPredict, 0, 1 << 20));
  EXPECT_EQ(ends.Send(1).size(), 8);
  EXPECT_TRUE(ends.ArrivesWhole(1));
}

// Sends messages of 50 kB on a made-up clock. Costs are in ns for each byte.
class AppraiserTest : public ::testing::Test {
 protected:
  struct World {
    double wire;
    double ratio = 2;
    double coding = 0.4;  // At each end.
    bool backlog = false;
    double reading = 0;  // By the receiving program.
  };

  // Returns the share that was compressed.
  double Send(int messages, const World& world) {
    constexpr size_t kSize = 50'000;
    const auto nanos = [](double cost, size_t size) {
      return Nanos(static_cast<int64_t>(cost * static_cast<double>(size)));
    };
    int compressed = 0;
    for (int i = 0; i < messages; ++i) {
      size_t size = kSize;
      if (policy_.ShouldCompress(now_)) {
        ++compressed;
        size = static_cast<size_t>(kSize / world.ratio);
        policy_.RecordEncoding(kSize, size, nanos(world.coding, kSize));
        now_ += 2 * nanos(world.coding, kSize);
      } else if (policy_.estimator().RecordWrite(now_, size, blocked_)) {
        policy_.estimator().RecordAnswer(
            world.backlog ? Nanos::zero() : nanos(world.wire, size), away_);
      }
      const Nanos taken = nanos(world.wire + world.reading, size);
      now_ += taken;
      if (world.backlog) blocked_ += taken;
      away_ += nanos(world.reading, size);
    }
    return static_cast<double>(compressed) / messages;
  }

  CompressionPolicy policy_;
  Nanos now_ = std::chrono::hours(1);
  Nanos blocked_ = Nanos::zero();
  Nanos away_ = Nanos::zero();
};

TEST_F(AppraiserTest, FollowsTheWire) {
  EXPECT_EQ(Send(1000, {.wire = 0.5}), 0);
  EXPECT_GT(Send(1000, {.wire = 8}), 0.9);
  Send(2000, {.wire = 0.5});
  EXPECT_EQ(Send(1000, {.wire = 0.5}), 0);
  EXPECT_GT(Send(1000, {.wire = 8, .backlog = true}), 0.9);
}

TEST_F(AppraiserTest, TakesNoSlowReaderForASlowWire) {
  EXPECT_EQ(Send(1000, {.wire = 0.5, .backlog = true, .reading = 50}), 0);
}

TEST_F(AppraiserTest, CodesInTheTimeThatABacklogLeavesIdle) {
  EXPECT_GT(Send(1000, {.wire = 8, .ratio = 1.1, .coding = 2, .backlog = true}),
            0.9);
}

TEST_F(AppraiserTest, StartsWithinAFewMessages) {
  EXPECT_GT(Send(20, {.wire = 8}), 0.8);
}

TEST_F(AppraiserTest, GivesUpOnACodecThatDoesNotPayAndTriesAgainLater) {
  EXPECT_LT(Send(5000, {.wire = 8, .ratio = 1.1, .coding = 2}), 0.06);
  EXPECT_GT(Send(5000, {.wire = 8, .ratio = 3, .coding = 2}), 0.9);
}

}  // namespace
}  // namespace pcomm::internal
