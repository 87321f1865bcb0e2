// Each kind of reduction goes through every algorithm, and gives what one
// process would compute.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "pcomm/pcomm.h"
#include "testing/suite/matchers.h"
#include "testing/suite/rig.h"

namespace pcomm::suite {
namespace {

// `share(rank, i)` gives an input, and `result(ranks, i)` the reduction over
// the first so many ranks.
template <typename T, typename Function>
void CheckReduction(Group& group, Function function,
                    const std::function<T(int, size_t)>& share,
                    const std::function<T(int, size_t)>& result) {
  const int rank = group.rank().value();
  const int size = group.size();
  for (const size_t block : {1, 150, 9'001}) {
    SCOPED_TRACE(absl::StrCat("rank ", rank, " of ", size, ", block ", block));
    std::vector<T> in(block * size), out(in.size());
    for (size_t i = 0; i < in.size(); ++i) in[i] = share(rank, i);
    const auto count_wrong = [&](int ranks, size_t first, size_t count) {
      size_t wrong = 0;
      for (size_t i = 0; i < count; ++i)
        wrong += !(out[i] == result(ranks, first + i));
      std::ranges::fill(out, T());
      return wrong;
    };
    ASSERT_OK(AllReduce(group, in, out, function));
    EXPECT_EQ(count_wrong(size, 0, in.size()), 0);
    ASSERT_OK(Reduce(group, in, out, function, Rank(size / 2)));
    EXPECT_EQ(count_wrong(size, 0, rank == size / 2 ? in.size() : 0), 0);
    ASSERT_OK(ReduceScatter(group, in, std::span(out).first(block), function));
    EXPECT_EQ(count_wrong(size, rank * block, block), 0);
    ASSERT_OK(InclusiveScan(group, in, out, function));
    EXPECT_EQ(count_wrong(rank + 1, 0, in.size()), 0);
  }
}

PCOMM_SUITE_ON(Reductions,
               (std::vector<Setup>{
                   {.name = "OneHost", .carrier = ""},
                   {.name = "TwoHosts", .hosts = 2, .carrier = ""}}));

// On two hosts, these are a lone rank, a pair, and even and uneven hosts.
constexpr std::array kRankCounts = {1, 2, 4, 5};

TEST_P(Reductions, OfHalvesRoundOnlyOnce) {
  // In bfloat16, 256 + 1 is 256 again.
  const auto share = [](int rank, size_t i) {
    return rank == static_cast<int>(i % 3) ? 256.0F : 1.0F;
  };
  const auto sum = [&](int ranks, size_t i) {
    float total = 0;
    for (int rank = 0; rank < ranks; ++rank) total += share(rank, i);
    return total;
  };
  for (const int ranks : kRankCounts) {
    Run(ranks, [&](Rig& rig) {
      CheckReduction<BFloat16>(
          rig.world(), Sum(),
          [&](int rank, size_t i) { return BFloat16(share(rank, i)); },
          [&](int count, size_t i) { return BFloat16(sum(count, i)); });
      // The sum is beyond the largest float16, and the mean is not.
      CheckReduction<Float16>(
          rig.world(), Mean(),
          [&](int rank, size_t i) { return Float16(255 * share(rank, i)); },
          [&](int count, size_t i) {
            return Float16(255 * sum(count, i) / static_cast<float>(count));
          });
    });
  }
}

TEST_P(Reductions, ThatFinishDoSoForALoneOperandToo) {
  for (const int ranks : kRankCounts) {
    Run(ranks, [](Rig& rig) {
      CheckReduction<double>(
          rig.world(), Mean(),
          [](int rank, size_t i) { return static_cast<double>(i) + rank; },
          [](int count, size_t i) {
            return static_cast<double>(i) + (count - 1) / 2.0;
          });
      CheckReduction<int>(
          rig.world(), LogicalAnd(),
          [](int rank, size_t i) { return static_cast<int>(i % 7) - rank; },
          [](int count, size_t i) {
            return static_cast<int>(i % 7) >= count ? 1 : 0;
          });
      EXPECT_EQ(
          AllReduce(rig.world(), 1 << rig.rank(), BitwiseOr()).value_or(0),
          (1 << rig.world().size()) - 1);
      EXPECT_EQ(AllReduce(rig.world(), 2, Product()).value_or(0),
                1 << rig.world().size());
    });
  }
}

TEST_P(Reductions, ThatDoNotCommuteKeepTheOrderOfTheRanks) {
  // Joins the decimal digits of two numbers.
  const auto join = [](int left, int right) {
    for (int digits = right; digits > 0; digits /= 10) left *= 10;
    return left + right;
  };
  const auto digit = [](int rank, size_t i) {
    return static_cast<int>((rank + i) % 9 + 1);
  };
  const auto joined = [&](int ranks, size_t i) {
    int number = 0;
    for (int rank = 0; rank < ranks; ++rank)
      number = number * 10 + digit(rank, i);
    return number;
  };
  const auto join_arrays = [&](std::span<const int> left,
                               std::span<const int> right, std::span<int> out) {
    EXPECT_TRUE(out.size() % 9'001 == 0 || out.size() < 1000)
        << "the array was cut to " << out.size();
    std::ranges::fill(out, -1);
    std::ranges::transform(left, right, out.begin(), join);
  };
  for (const int ranks : kRankCounts) {
    Run(ranks, [&](Rig& rig) {
      // Neighbours in this group lie on different hosts.
      ASSERT_OK_AND_ASSIGN(Group mixed, Split(rig.world(), 0, rig.rank() % 2));
      CheckReduction<int>(mixed, InRankOrder(join), digit, joined);
      CheckReduction<int>(mixed, OnWholeArrays(join_arrays), digit, joined);
    });
  }
}

TEST_P(Reductions, ShrinkToFitTheBudgetAndGiveTheSameBits) {
  Run(4, {.memory_budget = 8 << 20}, [](Rig& rig) {
    Group& world = rig.world();
    std::vector<float> in(200'000), tight(in.size()), roomy(in.size());
    for (size_t i = 0; i < in.size(); ++i)
      in[i] = 1 / static_cast<float>(i % 1000 + 7 * size_t{1} * rig.rank() + 1);
    ASSERT_OK(Barrier(world));

    // One rank keeps room for less than two chunks of the usual size.
    std::vector<Region<char>> ballast;
    while (rig.rank() == 1) {
      absl::StatusOr<Region<char>> region =
          Region<char>::Allocate(world, 16 << 10);
      if (!region.ok()) break;
      ballast.push_back(*std::move(region));
    }
    for (int i = 0; i < 6 && !ballast.empty(); ++i) ballast.pop_back();
    ASSERT_OK(AllReduce(world, in, tight, Sum()));
    ballast.clear();
    ASSERT_OK(AllReduce(world, in, roomy, Sum()));
    EXPECT_TRUE(tight == roomy);
  });
}

}  // namespace
}  // namespace pcomm::suite
