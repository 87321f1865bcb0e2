#include "pcomm/p2p/match_queues.h"

#include <algorithm>
#include <cstdint>
#include <list>
#include <random>

#include "gtest/gtest.h"
#include "pcomm/p2p/match_key.h"

namespace pcomm::internal {
namespace {

struct Item {
  MatchKey key;
  uint64_t serial;
};

// The model is a list of each kind, which is searched from its oldest item on.
TEST(MatchQueuesTest, EachSideFindsTheOldestMatchOfTheOther) {
  std::mt19937_64 random(1);
  MessageQueue<Item> message_queue;
  ReceiveQueue<Item> receive_queue;
  std::list<Item> messages;
  std::list<Item> receives;
  int matches = 0;
  for (uint64_t serial = 1; serial < 5000; ++serial) {
    MatchKey key = {random() % 2, static_cast<int>(random() % 3),
                    static_cast<int64_t>(random() % 3)};
    const bool is_receive = random() % 2 == 0;
    if (is_receive) key = PatternsOf(key)[random() % 4];
    std::list<Item>& others = is_receive ? messages : receives;
    const auto oldest = std::ranges::find_if(others, [&](const Item& other) {
      return is_receive ? Matches(key, other.key) : Matches(other.key, key);
    });
    ASSERT_EQ(is_receive ? message_queue.Find(key) : receive_queue.Find(key),
              oldest == others.end() ? nullptr : &*oldest);
    if (oldest != others.end()) {
      is_receive ? message_queue.Erase(*oldest) : receive_queue.Erase(*oldest);
      others.erase(oldest);
      ++matches;
    } else if (is_receive) {
      receive_queue.Insert(receives.emplace_back(Item{key, serial}));
    } else {
      message_queue.Insert(messages.emplace_back(Item{key, serial}));
    }
    ASSERT_EQ(receive_queue.All().size(), receives.size());
  }
  EXPECT_GT(matches, 1000);
}

}  // namespace
}  // namespace pcomm::internal
