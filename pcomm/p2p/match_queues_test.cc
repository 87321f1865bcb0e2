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
  QueueLinks<Item> links = {};
};

// The model is a list of each kind, which is searched from its oldest item on.
void CompareWithModel(uint64_t tags, uint64_t receives_per_wildcard) {
  std::mt19937_64 random(1);
  Recycler recycler;
  MessageQueue<Item> message_queue(recycler);
  ReceiveQueue<Item> receive_queue(recycler);
  std::list<Item> messages;
  std::list<Item> receives;
  int matches = 0;
  for (uint64_t serial = 1; serial < 5000; ++serial) {
    MatchKey key = {random() % 2, static_cast<int>(random() % 3),
                    static_cast<int64_t>(random() % tags)};
    // Each side is ahead for a while, so that its queue outgrows a scan.
    const bool is_receive = (random() % 5 == 0) == (serial / 300 % 2 == 0);
    if (is_receive && random() % receives_per_wildcard == 0)
      key = PatternsOf(key)[random() % 4];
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
    if (serial % 700 == 0) {
      ASSERT_EQ(receive_queue.All().size(), receives.size());
      ASSERT_EQ(message_queue.InGroup(0).size(), messages.size());
    }
    // An item that is given back takes its old place.
    if (serial % 450 == 0 && !messages.empty()) {
      message_queue.Erase(messages.front());
      message_queue.Insert(messages.front());
    }
  }
  EXPECT_GT(matches, 1000);
}

TEST(MatchQueuesTest, EachSideFindsTheOldestMatchOfTheOther) {
  CompareWithModel(/*tags=*/3, /*receives_per_wildcard=*/1);
}

TEST(MatchQueuesTest, SoItDoesAmongManyTagsAndFewWildcards) {
  for (const uint64_t receives_per_wildcard : {10, 200, 100'000})
    CompareWithModel(/*tags=*/40, receives_per_wildcard);
}

}  // namespace
}  // namespace pcomm::internal
