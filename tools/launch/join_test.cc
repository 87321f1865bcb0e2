// Both ends of pcomm/boot/launcher, between real processes.

#include <csignal>
#include <cstdlib>
#include <string>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "pcomm/boot/launcher/client.h"
#include "tools/launch/test_support.h"

namespace pcomm::launch {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

void PrintLine(const absl::Status& status) { Print(status.ToString() + "\n"); }

TEST(JoinTest, ABareProcessHasNoLauncher) {
  EXPECT_FALSE(internal::BootstrapFromLauncher(absl::Hours(1)).value());
}

TEST(JoinTest, ManyJoinsOfSeveralRoundsGatherInRankOrder) {
  const auto result =
      Launcher({.ranks = 5}, [](int rank) {
        for (char job = 0; job < 20; ++job) {
          const Bootstrap join = BeginJoin();
          if (join.rank != rank || join.size != 5) return 1;
          for (const size_t size : {0, 1, 64 << 10}) {
            std::string expected;
            for (int r = 0; r < 5; ++r) {
              expected.append(size, static_cast<char>(5 * job + r));
            }
            if (Gather(join, expected.substr(rank * size, size)).value() !=
                expected) {
              return 2;
            }
          }
        }
        return 0;
      }).Finish();
  EXPECT_EQ(result.exit_code, 0) << result.error;
}

TEST(JoinTest, ARankThatExitsCleanlyWithoutJoiningIsTheFailure) {
  const auto result =
      Launcher({.ranks = 3}, [](int rank) {
        Barrier();
        return rank == 2 || Gather(BeginJoin(), "").ok() ? 0 : 9;
      }).Finish();
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.error,
              StartsWith("pcomm: rank 2 exited with code 0 without joining"));
}

TEST(JoinTest, ADeadRankIsNamedToThoseWhoWait) {
  const auto result = Launcher({.ranks = 2, .keep_going = true}, [](int rank) {
                        if (rank == 1) raise(SIGKILL);
                        PrintLine(Gather(BeginJoin(), "").status());
                        return 0;
                      }).Finish();
  EXPECT_EQ(
      result.out,
      "UNAVAILABLE: rank 1 was killed by signal 9 (Killed) before joining\n");
}

TEST(JoinTest, ARankThatDropsOutFailsThatJoinOnly) {
  const auto result = Launcher({.ranks = 2}, [](int rank) {
                        {
                          const Bootstrap join = BeginJoin();
                          Gather(join, "a").value();
                          if (rank == 0) PrintLine(Gather(join, "b").status());
                        }
                        Barrier();
                        return 0;
                      }).Finish();
  EXPECT_EQ(result.out, "UNAVAILABLE: rank 1 dropped out while joining\n");
  EXPECT_EQ(result.exit_code, 0);
}

TEST(JoinTest, ATimeoutNamesTheMissingRanks) {
  const auto result =
      Launcher({.ranks = 3}, [](int rank) {
        if (rank != 1) Hang();
        PrintLine(Gather(BeginJoin(absl::Milliseconds(10)), "").status());
        return 1;
      }).Finish();
  EXPECT_EQ(result.out,
            "DEADLINE_EXCEEDED: rank 1 timed out waiting for ranks 0, 2 to "
            "join; the limit is 10ms (PCOMM_JOIN_TIMEOUT)\n");
}

TEST(JoinTest, SharesMustBeEqualAndBounded) {
  const auto result =
      Launcher({.ranks = 2}, [](int rank) {
        const Bootstrap join = BeginJoin();
        const auto large = Gather(join, std::string((64 << 10) + 1, 'x'));
        const auto unequal = Gather(join, std::string(rank + 1, 'x'));
        Barrier();
        if (rank == 0) PrintLine(large.status());
        if (rank == 0) PrintLine(unequal.status());
        return 0;
      }).Finish();
  EXPECT_THAT(
      Lines(result.out),
      ElementsAre(
          HasSubstr("at most 65536 bytes a rank, not 65537"),
          HasSubstr("rank 0 shares 1 bytes while joining, but rank 1 2")));
}

TEST(JoinTest, ASpoiltEnvironmentIsNamed) {
  const auto result =
      Launcher({.ranks = 1}, [](int) {
        const auto begin = [](const char* variable, const std::string& value) {
          setenv(variable, value.c_str(), /*replace=*/1);
          return internal::BootstrapFromLauncher(absl::InfiniteDuration());
        };
        PrintLine(begin("PCOMM_RANK", "x").status());
        PrintLine(begin("PCOMM_RANK", "1").status());
        PrintLine(Gather(*begin("PCOMM_SIZE", "2").value(), "").status());
        PrintLine(begin("PCOMM_LAUNCHER",
                        absl::StrCat(std::getenv("PCOMM_LAUNCHER"), "-gone"))
                      .status());
        return 0;
      }).Finish();
  EXPECT_THAT(
      Lines(result.out),
      ElementsAre(
          HasSubstr("PCOMM_RANK must be a number, but it is 'x'"),
          HasSubstr("PCOMM_RANK is 1, which is no rank"),
          HasSubstr("the launcher started no rank 1"),
          AllOf(StartsWith("UNAVAILABLE"), HasSubstr("PCOMM_LAUNCHER"))));
}

}  // namespace
}  // namespace pcomm::launch
