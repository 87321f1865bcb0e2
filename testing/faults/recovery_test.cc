// Survivors that shrink their group.

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "gtest/gtest.h"
#include "pcomm/pcomm.h"
#include "pcomm/testing/simulator.h"
#include "testing/faults/ranks.h"
#include "testing/suite/matchers.h"
#include "testing/suite/rig.h"

namespace pcomm::faults {
namespace {

using suite::Rig;

// Lets virtual time pass, in a call.
void Linger(Job& job, absl::Duration duration) {
  absl::StatusOr<Group> alone =
      job.world().Subgroup(std::array{job.world().rank()});
  if (!alone.ok()) return;  // This rank has been killed.
  Receive<int>(*alone, Rank(0), Tag(), {.timeout = duration}).IgnoreError();
}

PCOMM_SUITE_ON(Recovery, SetupsThatBearKills());

TEST_P(Recovery, SurvivorsLeaveEveryWaitAndGoOnInANewGroup) {
  Run(5, [](Rig& rig) {
    Group& world = rig.world();
    ASSERT_OK(Barrier(world));
    rig.Meet();
    if (rig.rank() == 0) return rig.Die();
    ASSERT_OK_AND_ASSIGN(
        auto in, world.OpenReceiver<int>(Rank(rig.rank() == 1 ? 0 : 1), "x"));
    if (rig.rank() == 2) {
      EXPECT_FAILS(in.Receive(), kAborted, "call Shrink");
    } else {
      // Whichever comes first: the news of the death, or another's Shrink.
      const absl::Status status =
          rig.rank() == 1 ? in.Receive().status() : Barrier(world);
      EXPECT_TRUE(absl::IsUnavailable(status) || absl::IsAborted(status))
          << status;
    }
    ASSERT_OK_AND_ASSIGN(Survivors survivors, Shrink(world));
    EXPECT_EQ(survivors.lost, std::vector{Rank(0)});
    EXPECT_EQ(survivors.group.rank(), Rank(rig.rank() - 1));
    ASSERT_OK_AND_ASSIGN(const int sum,
                         AllReduce(survivors.group, rig.rank(), Sum()));
    EXPECT_EQ(sum, 1 + 2 + 3 + 4);
  });
}

TEST_P(Recovery, LeadersMayDieWhileTheOthersShrink) {
  Run(5, [](Rig& rig) {
    Group& world = rig.world();
    if (rig.rank() < 2) {
      // This ends once another rank is in Shrink.
      ASSERT_OK_AND_ASSIGN(auto in, world.OpenReceiver<int>(Rank(4), "x"));
      EXPECT_FAILS(in.Receive(), kAborted, "call Shrink");
      Linger(rig.job(), absl::Milliseconds(1 + rig.rank()));
      return rig.Die();
    }
    if (rig.rank() == 3) return;  // It leaves.
    ASSERT_OK_AND_ASSIGN(Survivors survivors, Shrink(world));
    EXPECT_EQ(survivors.lost, (std::vector{Rank(0), Rank(1), Rank(3)}));
    ASSERT_OK_AND_ASSIGN(Survivors again, Shrink(survivors.group));
    EXPECT_TRUE(again.lost.empty());
    EXPECT_OK(Barrier(again.group));
  });
}

TEST(ShrinkTest, AllAgreeWhoeverIsKilledAtWhateverMoment) {
  std::set<std::vector<Rank>> results;
  int leaders_lost_midway = 0;
  const uint64_t seeds = suite::kSanitized ? 400 : 1500;
  for (uint64_t seed = 0; seed < seeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    std::map<Rank, std::vector<Rank>> lost;
    const int hosts = 1 + static_cast<int>(seed % 3) * 2;
    ASSERT_OK_AND_ASSIGN(
        const testing::SimulationReport report,
        testing::Simulate(
            {.ranks = 5,
             .hosts = hosts,
             .seed = seed,
             .kills = 1 + static_cast<int>(seed % 4),
             .faults_within = absl::Microseconds(hosts == 1 ? 100 : 500)},
            [&](Job& job) -> absl::Status {
              PCOMM_ASSIGN_OR_RETURN(
                  const Survivors survivors,
                  Shrink(job.world(), {.timeout = absl::Seconds(1)}));
              lost[job.world().rank()] = survivors.lost;
              // A rank that has returned must not be needed, nor its end.
              Linger(job, absl::Seconds(2));
              return absl::OkStatus();
            }));
    const std::vector<Rank>& agreed = lost.begin()->second;
    for (const auto& [rank, own] : lost) EXPECT_EQ(own, agreed);
    for (const Rank rank : agreed) {
      EXPECT_EQ(std::ranges::count(report.killed, rank), 1);
    }
    results.insert(agreed);
    leaders_lost_midway += agreed.empty() && !lost.contains(Rank(0)) ? 1 : 0;
  }
  EXPECT_GT(results.size(), 15);
  EXPECT_GT(leaders_lost_midway, 50);
}

TEST(ShrinkTest, EachSideOfAPartitionBecomesAGroup) {
  EXPECT_OK(testing::Simulate(
      {.ranks = 5, .hosts = 2, .partitions = 1}, [](Job& job) -> absl::Status {
        while (Barrier(job.world()).ok()) {
        }
        PCOMM_ASSIGN_OR_RETURN(Survivors side, Shrink(job.world()));
        EXPECT_EQ(side.group.size(), job.world().rank() < Rank(3) ? 3 : 2);
        return Barrier(side.group);
      }));
}

TEST(ShrinkTest, AGroupOfHundredsShrinks) {
  constexpr int kRanks = 200;
  int finished = 0;
  EXPECT_OK(testing::Simulate(
      {.ranks = kRanks, .hosts = 20}, [&](Job& job) -> absl::Status {
        if (job.world().rank().value() % 50 == 0) return absl::OkStatus();
        PCOMM_ASSIGN_OR_RETURN(Survivors survivors, Shrink(job.world()));
        PCOMM_ASSIGN_OR_RETURN(const int count,
                               AllReduce(survivors.group, 1, Sum()));
        finished += count == kRanks - 4 ? 1 : 0;
        return absl::OkStatus();
      }));
  EXPECT_EQ(finished, kRanks - 4);
}

TEST(ShrinkTest, FailsOnATimeoutAndOnAGroupThatWasMovedFrom) {
  EXPECT_OK(testing::Simulate({}, [](Job& job) {
    if (job.world().rank() == Rank(1)) {
      Linger(job, absl::Seconds(2));
      return absl::OkStatus();
    }
    EXPECT_FAILS(Shrink(job.world(), {.timeout = absl::Seconds(1)}),
                 kDeadlineExceeded, "Shrink", "rank 1");
    EXPECT_FAILS(Shrink(job.world()), kFailedPrecondition,
                 "has failed on this rank");
    const Group moved = std::move(job.world());
    EXPECT_FAILS(Shrink(job.world()), kFailedPrecondition, "moved");
    return absl::OkStatus();
  }));
}

}  // namespace
}  // namespace pcomm::faults
