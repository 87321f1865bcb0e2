#include "pcomm/p2p/backlog.h"

#include <cstdint>
#include <iterator>
#include <map>
#include <optional>
#include <random>

#include "gtest/gtest.h"
#include "pcomm/p2p/match_key.h"

namespace pcomm::internal {
namespace {

// The model looks at every ask and every message.
TEST(BacklogTest, AnswersTheOldestAskThatHasAMatchWithItsOldestMatch) {
  std::mt19937_64 random(1);
  Recycler recycler;
  Backlog backlog(recycler);
  std::map<uint64_t, MatchKey> messages;
  std::map<uint64_t, MatchKey> asks;
  const auto remove_any = [&](std::map<uint64_t, MatchKey>& items) -> uint64_t {
    if (items.empty()) return 0;
    return items
        .extract(
            std::next(items.begin(), static_cast<int>(random() % items.size())))
        .key();
  };
  const auto expected_answer = [&]() -> std::optional<Backlog::Answer> {
    for (const auto& [ask, pattern] : asks) {
      for (const auto& [message, key] : messages) {
        if (Matches(pattern, key)) return Backlog::Answer{ask, message};
      }
    }
    return std::nullopt;
  };

  int answered = 0;
  for (uint64_t serial = 1; serial < 5000; ++serial) {
    MatchKey key = {.context = random() % 2,
                    .tag = static_cast<int64_t>(random() % 8)};
    const uint64_t event = random() % 7;
    if (event == 0) {
      backlog.Add(serial, key.context, key.tag);
      messages[serial] = key;
    } else if (event <= 2) {
      if (random() % 4 == 0) key.tag = MatchKey::kAnyTag;
      backlog.AddAsk({serial, key.context, key.tag});
      asks[serial] = key;
    } else if (event == 3) {
      backlog.Remove(remove_any(messages));
    } else if (event == 4) {
      backlog.RemoveAsk(remove_any(asks));
    } else {
      const std::optional<Backlog::Answer> expected = expected_answer();
      ASSERT_TRUE(backlog.MayHaveAnswer() || !expected);
      const std::optional<Backlog::Answer> answer = backlog.TakeAnswer();
      ASSERT_EQ(answer.has_value(), expected.has_value());
      if (!answer || !expected) continue;
      ASSERT_EQ(answer->ask, expected->ask);
      ASSERT_EQ(answer->message, expected->message);
      asks.erase(answer->ask);
      ++answered;
    }
  }
  EXPECT_GT(answered, 100);
}

}  // namespace
}  // namespace pcomm::internal
