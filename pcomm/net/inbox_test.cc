#include "pcomm/net/inbox.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "pcomm/base/wire.h"
#include "pcomm/net/packet.h"

namespace pcomm::internal {
namespace {

constexpr uint64_t kSecret = 77;
constexpr int kRanks = 8;

class InboxTest : public ::testing::Test, private Inbox::Listener {
 protected:
  void Frame(int rank, uint64_t sequence, std::string_view frame,
             Fin fin = Fin::kNone) {
    inbox_.Take(
        ToWire(PacketHead{kSecret, rank, sequence, fin}) + ToWire(frame), {});
  }

  void Write(int rank, uint64_t sequence, const Chunk& chunk,
             std::string_view data) {
    inbox_.Take(ToWire(PacketHead{kSecret, rank, sequence, Fin::kNone, chunk}),
                std::as_bytes(std::span(data)));
  }

  uint64_t Register(int rank) {
    return inbox_.Register(rank, std::as_writable_bytes(std::span(memory_)),
                           /*token=*/5);
  }

  // What happened since the last call.
  std::string News() {
    inbox_.Report(*this);
    return std::exchange(news_, "");
  }

  Inbox inbox_{kSecret, kRanks};
  std::array<uint64_t, 2> memory_ = {};

 private:
  void Note(int peer, std::string_view what) {
    absl::StrAppend(&news_, "[", peer, " ", what, "]");
  }
  void OnFirstContact(int peer) override { Note(peer, "hello"); }
  void OnWritten(int peer, uint64_t token) override {
    Note(peer, absl::StrCat("wrote ", token));
  }
  void OnFrame(int peer, std::string_view frame) override { Note(peer, frame); }
  void OnFin(int peer, Fin) override { Note(peer, "bye"); }
  void OnViolation(int peer, std::string_view violation) override {
    Note(peer, violation);
  }

  std::string news_;
};

TEST_F(InboxTest, EveryOrderOfArrivalGivesTheSendersOrder) {
  std::array<uint64_t, 4> order = {0, 1, 2, 3};
  do {
    inbox_ = Inbox(kSecret, kRanks);
    for (const uint64_t i : order) {
      Frame(1, i, absl::StrCat(i), i == 3 ? Fin::kLeft : Fin::kNone);
    }
    ASSERT_EQ(News(), "[1 hello][1 0][1 1][1 2][1 3][1 bye]");
  } while (std::ranges::next_permutation(order).found);
}

TEST_F(InboxTest, FramesMayComeAsTheDataOfAPacketWithNoChunk) {
  Write(1, 0, {},
        ToWire(std::string_view("a")) + ToWire(std::string_view("b")));
  Write(1, 1, {}, "x");
  EXPECT_EQ(News(), "[1 hello][1 a][1 b][1 a malformed packet]");
}

TEST_F(InboxTest, AFlagWaitsForTheChunksBeforeItButNoOtherPeerDoes) {
  const uint64_t registration = Register(1);
  Write(1, 1, {registration, 9, 0, 42}, "\2");
  Frame(2, 0, "other");
  EXPECT_EQ(News(), "[1 hello][2 hello][2 other]");
  EXPECT_EQ(memory_, (std::array<uint64_t, 2>{}));
  Write(1, 0, {registration, 8}, "\1");
  EXPECT_EQ(News(), "[1 wrote 5]");
  EXPECT_EQ(memory_, (std::array<uint64_t, 2>{42, 0x201}));
}

TEST_F(InboxTest, AWriteOutOfBoundsChangesNothingAndEndsItsSender) {
  const Chunk chunks[] = {
      {1, 15},      {1, UINT64_MAX},           {1, 0, 16, 1},
      {1, 0, 4, 1}, {1, 0, UINT64_MAX - 7, 1}, {2, 0},
      {3, 0}};
  for (const Chunk& chunk : chunks) {
    inbox_ = Inbox(kSecret, kRanks);
    ASSERT_EQ(Register(1), 1);
    ASSERT_EQ(Register(2), 2);
    Write(1, 0, chunk, "ab");
    Frame(1, 1, "late");
    EXPECT_EQ(News(), "[1 hello][1 a write out of bounds]");
    EXPECT_EQ(memory_, (std::array<uint64_t, 2>{}));
  }
}

TEST_F(InboxTest, AWriteThatCrossesAWithdrawalIsDroppedQuietly) {
  const uint64_t registration = Register(1);
  inbox_.Withdraw(registration);
  Write(1, 0, {registration, 8, 0, 1}, "ab");
  Frame(1, 1, "next");
  EXPECT_EQ(News(), "[1 hello][1 next]");
  EXPECT_EQ(memory_, (std::array<uint64_t, 2>{}));
}

TEST_F(InboxTest, StrangersAreIgnoredAndCannotHarmAMember) {
  inbox_.Take("GET / HTTP/1.1", {});
  inbox_.Take(ToWire(PacketHead{kSecret + 1, 1, 0, Fin::kLeft}), {});
  Frame(-1, 0, "below");
  Frame(kRanks, 0, "above");
  EXPECT_FALSE(inbox_.has_news());
  Frame(1, 0, "member");
  EXPECT_EQ(News(), "[1 hello][1 member]");
}

TEST_F(InboxTest, ARepeatedOrMalformedPacketEndsItsSender) {
  Frame(1, 0, "once");
  Frame(1, 0, "twice");
  EXPECT_EQ(News(), "[1 hello][1 once][1 packets out of sequence]");
  Frame(2, 5, "once");
  Frame(2, 5, "twice");
  EXPECT_EQ(News(), "[2 hello][2 packets out of sequence]");
  inbox_.Take(ToWire(PacketHead{kSecret, 3}) + "\7", {});
  EXPECT_EQ(News(), "[3 hello][3 a malformed packet]");
}

TEST_F(InboxTest, EarlyPacketsAreBoundedOnlyWhileTheyWait) {
  const std::string data(1 << 20, 'x');
  std::vector<std::byte> target(data.size());
  const Chunk chunk = {inbox_.Register(1, target, /*token=*/5)};
  uint64_t next = 0;
  for (; next < 600; next += 2) {
    Write(1, next + 1, chunk, data);
    Write(1, next, {}, "");
  }
  EXPECT_EQ(News(), "[1 hello]");
  for (int i = 0; i < 256; ++i) Write(1, ++next, chunk, data);
  EXPECT_EQ(News(), "[1 packets out of sequence]");
}

TEST_F(InboxTest, MutingDropsEvenTheNewsThatWaits) {
  Frame(1, 0, "before");
  Frame(2, 0, "other");
  inbox_.Mute(1);
  Frame(1, 1, "after");
  EXPECT_EQ(News(), "[2 hello][2 other]");
}

}  // namespace
}  // namespace pcomm::internal
