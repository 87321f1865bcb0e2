#include "pcomm/p2p/eager_credits.h"

#include <cstddef>
#include <optional>

#include "gtest/gtest.h"
#include "pcomm/p2p/protocol.h"

namespace pcomm::internal {
namespace {

using Verdict = EagerCredits::Verdict;

constexpr size_t kBudget = 8 * kFirstCredit;

TEST(EagerCreditsTest, AGrantIsDueOnceHalfOfTheWindowIsSpent) {
  EagerCredits credits(kBudget, /*job_size=*/2);
  EagerCredits::Account& account = credits.AccountOf(1);
  EXPECT_EQ(credits.Spend(account, kFirstCredit / 2), Verdict::kFine);
  EXPECT_EQ(credits.Spend(account, 1), Verdict::kGrantIsDue);
  EXPECT_EQ(credits.Grant(1).limit, kFirstCredit / 2 + 1 + kFirstCredit);
  EXPECT_EQ(credits.Spend(account, kFirstCredit + 1), Verdict::kOverdrawn);
}

TEST(EagerCreditsTest, AStalledPeerResumesOnceThereIsRoom) {
  EagerCredits credits(kBudget, /*job_size=*/2);
  credits.Keep(kBudget);
  EXPECT_EQ(credits.Spend(credits.AccountOf(1), kFirstCredit), Verdict::kFine);
  credits.Stall(1);
  EXPECT_EQ(credits.NextToResume(), std::nullopt);
  credits.Release(kBudget / 4);
  EXPECT_EQ(credits.NextToResume(), 1);
  credits.Forget(1);
  EXPECT_EQ(credits.NextToResume(), std::nullopt);
}

}  // namespace
}  // namespace pcomm::internal
