#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "testing/suite/rig.h"

namespace pcomm::suite {
namespace {

// More chunks than a channel has slots.
constexpr size_t kLarge = 200'000;

bool AllAre(CollectivePlan<int>& plan, size_t count, int value) {
  return std::cmp_equal(std::ranges::count(plan.span(), value), count);
}

PCOMM_SUITE(Plans);

TEST_P(Plans, RunAgainAndAgainBesideEachOtherAndBlockingCalls) {
  Run(3, {.seeds = 3}, [](Rig& rig) {
    Group& world = rig.world();
    for (const size_t count : {size_t{0}, size_t{2}, kLarge}) {
      ASSERT_OK_AND_ASSIGN(auto sum, PlanAllReduce<int>(world, count, Sum()));
      ASSERT_OK_AND_ASSIGN(auto news,
                           PlanBroadcast<int>(world, count, Rank(2)));
      EXPECT_TRUE(AllAre(sum, count, 0));
      for (int step = 0; step < 3; ++step) {
        std::ranges::fill(sum.span(), step + rig.rank());
        std::ranges::fill(news.span(), step * rig.rank());
        ASSERT_OK(sum.Start());
        ASSERT_OK(news.Start());
        EXPECT_TRUE(sum.span().empty());
        if (step == 1) EXPECT_OK(Barrier(world));
        ASSERT_OK(news.Wait());
        for (bool ended = false; !ended;) {
          ASSERT_OK_AND_ASSIGN(ended, sum.TryWait());
        }
        EXPECT_TRUE(AllAre(sum, count, 3 * step + 3));
        EXPECT_TRUE(AllAre(news, count, 2 * step));
      }
    }
  });
}

TEST_P(Plans, AdvanceWhileTheirRankWaitsForSomethingElse) {
  Run(3, {.seeds = 5}, [](Rig& rig) {
    Group& world = rig.world();
    ASSERT_OK_AND_ASSIGN(auto plan, PlanAllReduce<int>(world, kLarge, Max()));
    std::ranges::fill(plan.span(), rig.rank());
    ASSERT_OK(plan.Start());
    if (rig.rank() == 0) {
      ASSERT_OK_AND_ASSIGN(auto in, world.OpenReceiver<int>(Rank(1), "done"));
      ASSERT_OK(in.Receive());
    }
    // Rank 2 only polls until both others have their result.
    if (rig.rank() == 2) rig.Meet();
    ASSERT_OK(plan.Wait());
    EXPECT_TRUE(AllAre(plan, kLarge, 2));
    if (rig.rank() == 1) {
      ASSERT_OK_AND_ASSIGN(auto out,
                           world.OpenSender<int>(Rank(0), "done", {}));
      ASSERT_OK(out.Send({}));
    }
    if (rig.rank() != 2) rig.Meet();
  });
}

TEST_P(Plans, AdvanceOnTheProgressThreadWhileTheirRankMakesNoCall) {
  Run(2, {.progress_thread = true, .seeds = 5}, [](Rig& rig) {
    ASSERT_OK_AND_ASSIGN(auto plan,
                         PlanAllReduce<int>(rig.world(), kLarge, Sum()));
    for (int step = 0; step < 4; ++step) {
      std::ranges::fill(plan.span(), step);
      ASSERT_OK(plan.Start());
      if (rig.rank() == step % 2) rig.MeetIdle();
      ASSERT_OK(plan.Wait());
      if (rig.rank() != step % 2) rig.MeetIdle();
      EXPECT_TRUE(AllAre(plan, kLarge, 2 * step));
    }
  });
}

TEST_P(Plans, SurviveATimeoutAndCallsOutOfOrder) {
  Run(2, {.seeds = 5}, [](Rig& rig) {
    if (rig.rank() == 1) {
      rig.Meet();
      EXPECT_EQ(AllReduce(rig.world(), 4, Sum()).value_or(0), 7);
      return;
    }
    ASSERT_OK_AND_ASSIGN(auto plan, PlanAllReduce<int>(rig.world(), 1, Sum()));
    EXPECT_FAILS(plan.Wait(), kFailedPrecondition, "call Start");
    plan.span()[0] = 3;
    ASSERT_OK(plan.Start());
    EXPECT_FAILS(plan.Start(), kFailedPrecondition, "call Wait");
    EXPECT_FALSE(plan.TryWait().value_or(true));
    EXPECT_FAILS(plan.Wait({.timeout = absl::Milliseconds(1)}),
                 kDeadlineExceeded, "AllReduce");
    CollectivePlan<int> moved = std::move(plan);
    // NOLINTNEXTLINE(bugprone-use-after-move)
    EXPECT_FAILS(plan.Wait(), kFailedPrecondition, "moved from");
    rig.Meet();
    ASSERT_OK(moved.Wait());
    EXPECT_TRUE(AllAre(moved, 1, 7));
  });
}

TEST_P(Plans, FinishWhenDroppedAndOutliveTheirGroup) {
  Run(2, {.seeds = 3}, [](Rig& rig) {
    absl::StatusOr<Group> group = rig.world().Subgroup({{Rank(0), Rank(1)}});
    ASSERT_OK(group);
    // What the function holds must live as long as the run.
    const auto add = [bonus = std::vector{10}](int a, int b) {
      return a + b + bonus[0];
    };
    auto plan = PlanAllReduce<int>(*group, kLarge, add);
    ASSERT_OK(plan);
    ASSERT_OK(plan->Start());
    if (rig.rank() == 0) {
      plan = absl::CancelledError();
    } else {
      group = absl::CancelledError();
      EXPECT_OK(plan->Wait());
      EXPECT_TRUE(AllAre(*plan, kLarge, 10));
    }
    rig.Meet();
  });
}

TEST_P(Plans, ReportADisagreementThatWasFoundInTheBackground) {
  Run(2, {.seeds = 5}, [](Rig& rig) {
    Group& world = rig.world();
    ASSERT_OK_AND_ASSIGN(auto plan, PlanBroadcast<int>(world, 1, world.rank()));
    ASSERT_OK(plan.Start());
    if (rig.rank() == 0) rig.Meet();
    EXPECT_FAILS(plan.Wait(), kInvalidArgument, "at root 0", "at root 1");
    if (rig.rank() == 1) rig.Meet();
    rig.Meet();
  });
}

// Returns `count` plans of one shape.
std::vector<CollectivePlan<int>> MakePlans(Group& group, int count,
                                           bool broadcast = false,
                                           size_t size = 1) {
  std::vector<CollectivePlan<int>> plans;
  plans.reserve(count);
  for (int i = 0; i < count; ++i) {
    plans.push_back(broadcast ? PlanBroadcast<int>(group, size, Rank(0)).value()
                              : PlanAllReduce<int>(group, size, Sum()).value());
  }
  return plans;
}

absl::Status RunOnce(CollectivePlan<int>& plan) {
  PCOMM_RETURN_IF_ERROR(plan.Start());
  return plan.Wait();
}

TEST_P(Plans, FailOnEveryRankWhenTwoRanksCrossThem) {
  // Ranks 1 and 4 hear of each other only through ranks that have no plans.
  Run(5, {.seeds = 2}, [](Rig& rig) {
    const bool has_plans = rig.rank() == 1 || rig.rank() == 4;
    for (const bool broadcast : {false, true}) {
      for (const int good_runs : {0, 1, 2, 3}) {
        ASSERT_OK_AND_ASSIGN(Group group, Split(rig.world(), 0));
        std::vector<int> data(good_runs == 2 ? 2'000 : 1);
        // In the last case, rank 1 has a third plan, which rank 4 lacks.
        const int count = good_runs == 3 && rig.rank() == 1 ? 3 : 2;
        auto plans =
            MakePlans(group, has_plans ? count : 0, broadcast, data.size());
        const auto run = [&](size_t plan) {
          if (plan < plans.size()) return RunOnce(plans[plan]);
          return broadcast ? Broadcast(group, data, Rank(0))
                           : AllReduce(group, data, data, Sum());
        };
        for (int plan = 0; plan < good_runs; ++plan) ASSERT_OK(run(plan));
        rig.Meet();
        EXPECT_FAILS(run(rig.rank() == 4 ? 1 : 0), kInvalidArgument,
                     "different orders", "rank 1 starts", "rank 4 starts");
        rig.Meet();
      }
    }
  });
}

TEST_P(Plans, NeedNotBeHeldAlikeOnEveryRank) {
  Run(4, {.seeds = 2}, [](Rig& rig) {
    Group& world = rig.world();
    const int rank = rig.rank();
    // The ranks make plans of another shape before or after the others.
    auto longer = MakePlans(world, rank % 2, false, 2);
    // Rank 0 never starts its first plan, and rank 3 has a single one.
    auto plans = MakePlans(world, rank == 0 ? 4 : rank == 3 ? 1 : 3);
    if (longer.empty()) longer = MakePlans(world, 1, false, 2);
    for (int step = 0; step < 12; ++step) {
      const int which = step < 6 ? step % 3 : 2 - step % 3;
      const int share = step + rank;
      if (rank == 2 && step % 4 == 3) {
        EXPECT_EQ(AllReduce(world, share, Sum()).value_or(0), 4 * step + 6);
      } else {
        auto& plan = plans[rank == 0 ? which + 1 : rank == 3 ? 0 : which];
        if (rank == 1 && which == 0 && step > 0) {
          plan = std::move(MakePlans(world, 1)[0]);
        }
        plan.span()[0] = share;
        ASSERT_OK(RunOnce(plan));
        EXPECT_EQ(plan.span()[0], 4 * step + 6);
      }
      ASSERT_OK(RunOnce(longer[0]));
    }
  });
}

}  // namespace
}  // namespace pcomm::suite
