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

}  // namespace
}  // namespace pcomm::suite
