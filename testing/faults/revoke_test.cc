// Revoking a group, and evicting a rank that hangs.

#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "gtest/gtest.h"
#include "pcomm/pcomm.h"
#include "pcomm/testing/simulator.h"
#include "testing/faults/ranks.h"
#include "testing/suite/matchers.h"
#include "testing/suite/pattern.h"
#include "testing/suite/rig.h"

namespace pcomm::faults {
namespace {

using suite::Rig;
using suite::Word;

constexpr std::array kThree = {Rank(0), Rank(1), Rank(2)};

PCOMM_SUITE_ON(Revoking, SetupsThatBearKills());

TEST_P(Revoking, EndsEveryMembersWaitsAndSparesSubgroups) {
  Run(3, [](Rig& rig) {
    Group& world = rig.world();
    ASSERT_OK_AND_ASSIGN(Group child, world.Subgroup(kThree));
    if (rig.rank() == 0) {
      EXPECT_FAILS(Receive<Word>(world, Rank(2), Tag()), kAborted, "revoked");
      EXPECT_FAILS(world.Accept<Word>("x"), kAborted, "revoked");
    } else if (rig.rank() == 1) {
      EXPECT_FAILS(
          SendSynchronously(world, Rank(2), Tag(), suite::Pattern(0, 1)),
          kAborted, "revoked");
    } else {
      rig.Sleep(absl::Milliseconds(10));
      EXPECT_OK(Revoke(world));
      EXPECT_OK(Revoke(world));
    }
    EXPECT_FAILS(Barrier(world), kAborted, "revoked");
    EXPECT_OK(Barrier(child));
    ASSERT_OK_AND_ASSIGN(Survivors survivors, Shrink(world));
    EXPECT_TRUE(survivors.lost.empty());
    EXPECT_OK(Barrier(survivors.group));
  });
}

TEST_P(Revoking, ReachesSubgroupsAtAnyDepthOnRequest) {
  for (const bool by_shrink : {false, true}) {
    Run(3, [&](Rig& rig) {
      ASSERT_OK_AND_ASSIGN(Group group, rig.world().Subgroup(kThree));
      // Rank 0, which revokes, is no member of these.
      if (rig.rank() > 0) {
        ASSERT_OK_AND_ASSIGN(Group row,
                             group.Subgroup(std::array{Rank(1), Rank(2)}));
        ASSERT_OK_AND_ASSIGN(Group part,
                             row.Subgroup(std::array{Rank(1), Rank(0)}));
        EXPECT_FAILS(rig.rank() == 1 ? Barrier(row) : Barrier(part), kAborted);
        EXPECT_FAILS(Receive<Word>(part, part.rank(), Tag()), kAborted);
      } else if (!by_shrink) {
        EXPECT_OK(Revoke(group, {.subgroups = true}));
      }
      ASSERT_OK_AND_ASSIGN(Survivors survivors,
                           Shrink(group, {.subgroups = by_shrink}));
      ASSERT_OK_AND_ASSIGN(Group fresh, survivors.group.Subgroup(kThree));
      EXPECT_OK(Barrier(fresh));
      EXPECT_OK(Barrier(rig.world()));
    });
  }
}

PCOMM_SUITE_ON(Eviction, SetupsThatBearKills());

TEST_P(Eviction, EndsARankThatHangsAndTellsItSo) {
  for (const int hung : {0, 2}) {
    Run(3, {.seeds = 5}, [&](Rig& rig) {
      Group& world = rig.world();
      ASSERT_OK_AND_ASSIGN(
          const pid_t pid,
          AllReduce(world, rig.rank() == hung ? getpid() : 0, Max()));
      rig.Meet();
      rig.MeetIdle();
      if (rig.rank() == hung) {
        rig.MeetIdle();
        const absl::Status status = Barrier(world);
        EXPECT_FALSE(status.ok());
        absl::Status polled;
        while (polled.ok()) polled = rig.job().Poll();
        EXPECT_FAILS(polled, kFailedPrecondition, "evicted");
        return rig.DropJob();
      }
      const bool stops_it = rig.rank() == 1 && !rig.setup().simulated;
      if (stops_it) kill(pid, SIGSTOP);
      absl::StatusOr<Survivors> survivors =
          Shrink(world, {.evict_after = absl::Seconds(1)});
      if (stops_it) kill(pid, SIGCONT);
      ASSERT_OK(survivors);
      EXPECT_EQ(survivors->lost, std::vector{Rank(hung)});
      EXPECT_OK(Barrier(survivors->group));
      rig.Meet();
    });
  }
}

TEST(EvictionTest, SparesARankThatIsLateByLessThanTheLimit) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    EXPECT_OK(testing::Simulate(
        {.ranks = 4, .hosts = 2, .seed = seed}, [&](Job& job) -> absl::Status {
          Group& world = job.world();
          if (world.rank().value() == static_cast<int>(seed % 4)) {
            PCOMM_ASSIGN_OR_RETURN(Group alone,
                                   world.Subgroup(std::array{world.rank()}));
            EXPECT_FAILS(Receive<Word>(alone, Rank(0), Tag(),
                                       {.timeout = absl::Milliseconds(700)}),
                         kDeadlineExceeded);
          }
          PCOMM_ASSIGN_OR_RETURN(
              Survivors survivors,
              Shrink(world, {.evict_after = absl::Seconds(1)}));
          EXPECT_TRUE(survivors.lost.empty());
          return Barrier(survivors.group);
        }));
  }
}

TEST(EvictionTest, RefusesALimitThatNoRankCouldMeet) {
  EXPECT_OK(testing::Simulate({.ranks = 1}, [](Job& job) {
    EXPECT_FAILS(Shrink(job.world(), {.evict_after = absl::ZeroDuration()}),
                 kInvalidArgument, "evict_after");
    return absl::OkStatus();
  }));
}

}  // namespace
}  // namespace pcomm::faults
