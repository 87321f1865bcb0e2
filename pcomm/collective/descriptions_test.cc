// Collectives take many kinds of argument, and run in scopes and plans as they
// do when they block.

#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "pcomm/pcomm.h"
#include "testing/suite/matchers.h"
#include "testing/suite/rig.h"

namespace pcomm::suite {
namespace {

using Ints = std::vector<int>;

PCOMM_SUITE_ON(Descriptions, SetupsNamed({"Shm", "TwoHosts", "SimShm"}));

// Runs a collective blocking, in a scope, and twice as a plan. All must give
// the same `out`.
void CheckForms(Group& group, Ints& in, Ints& out,
                const std::function<absl::Status()>& block,
                const std::function<collective::Description<int>()>& describe) {
  ASSERT_OK_AND_ASSIGN(CollectivePlan<int> plan,
                       PlanCollective(group, describe()));
  for (const int run : {1, 2}) {
    std::iota(in.begin(), in.end(), run * (group.rank().value() + 1));
    std::ranges::fill(out, -1);
    ASSERT_OK(block());
    const Ints expected = out;

    std::ranges::fill(out, -1);
    ASSERT_OK(WithScope(group, [&](Scope& scope) {
      scope.Start(describe());
      return absl::OkStatus();
    }));
    EXPECT_TRUE(out == expected);

    std::ranges::fill(out, -1);
    ASSERT_OK(plan.Start());
    ASSERT_OK(plan.Wait());
    EXPECT_TRUE(out == expected);
  }
}

#define PCOMM_CHECK_FORMS(Name, ...)                              \
  do {                                                            \
    SCOPED_TRACE(#Name);                                          \
    CheckForms(                                                   \
        world, in, out, [&] { return Name(world, __VA_ARGS__); }, \
        [&] { return collective::Name(__VA_ARGS__); });           \
  } while (false)

TEST_P(Descriptions, GiveWhatTheBlockingCallsGive) {
  Run(3, {.seeds = 2}, [](Rig& rig) {
    Group& world = rig.world();
    for (const size_t block : {2, 5'000}) {
      Ints in(3 * block), out(3 * block);
      const std::span<int> one_in = std::span(in).first(block);
      const std::span<int> one_out = std::span(out).first(block);
      const std::vector<size_t> counts(3, block);
      const std::vector<size_t> backwards = {2 * block, block, 0};
      const Rank root(1);
      PCOMM_CHECK_FORMS(AllReduce, in, out,
                        [scale = 1](int a, int b) { return scale * (a + b); });
      PCOMM_CHECK_FORMS(Reduce, in, out, Max(), root);
      PCOMM_CHECK_FORMS(InclusiveScan, in, out, Sum());
      PCOMM_CHECK_FORMS(ExclusiveScan, in, out, 7, Sum());
      PCOMM_CHECK_FORMS(ReduceScatter, in, one_out, Sum());
      PCOMM_CHECK_FORMS(ReduceScatterUneven, in, counts, one_out, Sum());
      PCOMM_CHECK_FORMS(Gather, one_in, out, root);
      PCOMM_CHECK_FORMS(GatherUneven, one_in, out, {counts, backwards}, root);
      PCOMM_CHECK_FORMS(AllGather, one_in, out);
      PCOMM_CHECK_FORMS(AllGatherUneven, one_in, out, {counts, backwards});
      PCOMM_CHECK_FORMS(Scatter, in, one_out, root);
      PCOMM_CHECK_FORMS(ScatterUneven, in, {counts, backwards}, one_out, root);
      PCOMM_CHECK_FORMS(AllToAll, in, out);
      PCOMM_CHECK_FORMS(AllToAllUneven, in, {counts, backwards}, out, counts);
    }
  });
}

#undef PCOMM_CHECK_FORMS

TEST_P(Descriptions, DisplacementsPlaceBlocksAndLeaveGaps) {
  Run(2, {.seeds = 2}, [](Rig& rig) {
    Group& world = rig.world();
    const std::vector<size_t> counts = {1, 2}, places = {4, 1};
    const Ints own(counts[rig.rank()], rig.rank() + 1);
    Ints all(6, -1), back(own.size());
    EXPECT_OK(AllGatherUneven(world, own, all, {counts, places}));
    EXPECT_EQ(all, Ints({-1, 2, 2, -1, 1, -1}));
    EXPECT_OK(ScatterUneven(world, all, {counts, places}, back, Rank(0)));
    EXPECT_EQ(back, own);
    rig.Meet();
    const std::vector<size_t> beyond = {0, 5};
    EXPECT_FAILS(AllGatherUneven(world, own, all, {counts, beyond}),
                 kInvalidArgument, "rank 1");
    rig.Meet();
  });
}

TEST_P(Descriptions, SingleValuesViewsAndBracedSpansAreArguments) {
  Run(2, {.seeds = 2}, [](Rig& rig) {
    Group& world = rig.world();
    const int rank = rig.rank();
    Located<double> settings = {0.5 * rank, rank};
    EXPECT_OK(Broadcast(world, settings, Rank(1)));
    EXPECT_TRUE(settings == Located<double>({0.5, 1}));
    int offset = -1;
    EXPECT_OK(ExclusiveScan(world, 10 + rank, offset, 0, Sum()));
    EXPECT_EQ(offset, 10 * rank);
    EXPECT_OK(AllReduce(world, {&rank, 1}, offset, Sum()));
    EXPECT_EQ(offset, 1);
    std::array<int, 2> pair = {};
    EXPECT_OK(AllReduce(world, {{1, 2}}, pair, Sum()));
    EXPECT_EQ(pair, (std::array{2, 4}));
    EXPECT_OK(AllGatherUneven(world, rank, pair, {{1, 1}}));
    EXPECT_EQ(pair, (std::array{0, 1}));

    // The first column of a matrix is summed into its last.
    Ints matrix = {1, 0, 0, 2, 0, 0};
    const auto column = [&](size_t index) {
      return View<int>::Strided(std::span(matrix).subspan(index), {{2, 3}})
          .value();
    };
    EXPECT_OK(WithScope(world, [&](Scope& scope) {
      scope.Start(collective::AllReduce(column(0), column(2), Sum()));
      scope.Start(collective::Barrier());
      scope.Start(collective::Broadcast(offset = rank, Rank(1)));
      return absl::OkStatus();
    }));
    EXPECT_EQ(matrix, Ints({1, 0, 2, 2, 0, 4}));
    EXPECT_EQ(offset, 1);
  });
}

TEST_P(Descriptions, AScopeOrAPlanThatEndsEarlyFreesTheArraysAndFailsTheGroup) {
  for (const bool is_planned : {false, true}) {
    Run(2, {.seeds = 3}, [=](Rig& rig) {
      Group& world = rig.world();
      if (rig.rank() == 0) {
        Ints data(100'000);
        if (is_planned) {
          ASSERT_OK_AND_ASSIGN(
              auto plan,
              PlanCollective(world, collective::AllReduce(data, data, Sum())));
          EXPECT_OK(plan.Start());
        } else {
          EXPECT_FAILS(
              WithScope(world,
                        [&](Scope& scope) {
                          scope.Start(collective::AllReduce(data, data, Sum()));
                          return absl::NotFoundError("the body failed");
                        }),
              kNotFound, "the body failed");
        }
      }
      rig.Meet();
      Ints data(100'000);
      EXPECT_FALSE(AllReduce(world, data, data, Sum()).ok());
      rig.Meet();
    });
  }
}

TEST_P(Descriptions, AWaitSetTakesPlansAndTheTasksOfCollectives) {
  Run(2, {.seeds = 5}, [](Rig& rig) {
    Group& world = rig.world();
    ASSERT_OK_AND_ASSIGN(Group other, Split(world, 0));
    ASSERT_OK_AND_ASSIGN(
        auto halo,
        PlanHalo<int>(
            world, Grid{.axes = {{.ranks = 2, .cells = 1, .periodic = true}}}));
    Ints field = {0, rig.rank() + 1, 0};
    int planned = 1, scoped = 2;
    ASSERT_OK_AND_ASSIGN(
        auto plan,
        PlanCollective(world, collective::AllReduce(planned, planned, Sum())));
    EXPECT_OK(WithScope(world, [&](Scope& scope) {
      WaitSet set;
      // Rank 1 starts each only after rank 0 has seen that nothing is ready.
      const auto await_key = [&](size_t key,
                                 const std::function<absl::Status()>& start) {
        if (rig.rank() == 1) rig.Meet();
        ASSERT_OK(start());
        if (rig.rank() == 0) {
          EXPECT_EQ(set.TryWait().value_or(0), std::nullopt);
          rig.Meet();
        }
        EXPECT_EQ(set.Wait().value_or(0), key);
      };
      PCOMM_RETURN_IF_ERROR(set.Add(plan, 1));
      PCOMM_RETURN_IF_ERROR(set.Add(halo, 2));
      await_key(1, [&] { return plan.Start(); });
      PCOMM_RETURN_IF_ERROR(plan.Wait());
      await_key(2, [&] { return halo.Start({field}); });
      PCOMM_RETURN_IF_ERROR(halo.Finish({field}));
      await_key(3, [&] {
        Scope::Task task =
            scope.Start(other, collective::AllReduce(scoped, scoped, Sum()));
        return set.Add(scope, task, 3);
      });
      return absl::OkStatus();
    }));
    EXPECT_EQ(planned, 2);
    EXPECT_EQ(field.front(), 2 - rig.rank());
    EXPECT_EQ(scoped, 4);
  });
}

}  // namespace
}  // namespace pcomm::suite
