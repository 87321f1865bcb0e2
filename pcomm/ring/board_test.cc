#include "pcomm/ring/board.h"

#include <array>
#include <cstring>
#include <deque>
#include <random>
#include <thread>
#include <vector>

#include "gtest/gtest.h"

namespace pcomm::internal {
namespace {

// The writer is reader 0, and reads nothing.
struct TestBoard {
  static constexpr int kReaders = 4;

  bool TryPost(Audience audience) {
    if (writer.FindLaggard(BoardEnd::kDepth - 1)) return false;
    const uint64_t number = writer.posted() + 1;
    std::memcpy(writer.next_slot() + kCacheLine, &number, sizeof number);
    writer.Post(audience, sizeof number);
    return true;
  }

  // Returns the number in the reader's next post, or 0.
  uint64_t TryRead(int reader) {
    const auto found = readers[reader].Peek();
    if (!found) return 0;
    uint64_t number = 0;
    std::memcpy(&number, found->slot + kCacheLine, found->length);
    readers[reader].Release();
    return number;
  }

  static Audience AudienceOf(uint64_t number) {
    const auto bits = static_cast<int>(number * 2654435761 >> 13 & 0xffff);
    const int first = bits % kReaders;
    return {first, 1 + bits / kReaders % (kReaders - first)};
  }

  alignas(kCacheLine)
      std::array<std::byte, BoardEnd::SizeFor(kReaders)> memory = {};
  BoardWriter writer{memory.data(), kReaders, 0};
  std::vector<BoardReader> readers = {{},
                                      {memory.data(), kReaders, 1},
                                      {memory.data(), kReaders, 2},
                                      {memory.data(), kReaders, 3}};
};

TEST(BoardTest, EachReaderGetsExactlyItsPostsAndHoldsTheWriterBack) {
  TestBoard board;
  std::mt19937 random(1);
  std::array<std::deque<uint64_t>, TestBoard::kReaders> due;
  for (int step = 0; step < 20'000; ++step) {
    if (const int reader = static_cast<int>(random() % TestBoard::kReaders);
        reader > 0) {
      ASSERT_EQ(board.TryRead(reader),
                due[reader].empty() ? 0 : due[reader].front());
      if (!due[reader].empty()) due[reader].pop_front();
      continue;
    }
    for (bool has_room = true; has_room;) {
      const uint64_t number = board.writer.posted() + 1;
      for (const auto& posts : due) {
        has_room &= posts.empty() || posts.front() + BoardEnd::kDepth > number;
      }
      const Audience audience = TestBoard::AudienceOf(number);
      ASSERT_EQ(board.TryPost(audience), has_room);
      for (int each = 1; has_room && each < TestBoard::kReaders; ++each) {
        if (audience.Includes(each)) due[each].push_back(number);
      }
    }
  }
  EXPECT_GT(board.writer.posted(), 5000);
}

TEST(BoardTest, ReadersOnOtherThreadsSkipPostsThatAreBeingOverwritten) {
  constexpr uint64_t kPosts = 20'000;
  TestBoard board;
  std::vector<std::jthread> threads;
  for (int reader = 1; reader < TestBoard::kReaders; ++reader) {
    threads.emplace_back([&board, reader] {
      for (uint64_t number = 1; number <= kPosts; ++number) {
        if (!TestBoard::AudienceOf(number).Includes(reader)) continue;
        uint64_t read = 0;
        while ((read = board.TryRead(reader)) == 0) std::this_thread::yield();
        EXPECT_EQ(read, number);
      }
    });
  }
  for (uint64_t number = 1; number <= kPosts; ++number) {
    while (!board.TryPost(TestBoard::AudienceOf(number)))
      std::this_thread::yield();
  }
}

TEST(BoardTest, ABellRingsOnceHoweverOftenItIsArmed) {
  const TestBoard board;
  const Bell bell = board.writer.post_bell(2);
  for (const int armings : {0, 1, 2, 256}) {
    for (int i = 0; i < armings; ++i) board.readers[2].post_bell(2).Arm();
    EXPECT_EQ(bell.Answer(), armings > 0);
    EXPECT_FALSE(bell.Answer());
  }
}

}  // namespace
}  // namespace pcomm::internal
