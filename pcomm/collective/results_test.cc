// Every collective against what one process would compute.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "absl/strings/str_cat.h"
#include "testing/suite/rig.h"

namespace pcomm::suite {
namespace {

using Numbers = std::vector<int64_t>;
using Span = std::span<int64_t>;

// What `rank` contributes: `count` numbers, of which no two are alike.
Numbers Share(int rank, size_t count, int64_t salt = 0) {
  Numbers numbers(count);
  int64_t next = (rank + 1) * int64_t{1'000'003} + salt * 1'000'000'007;
  for (int64_t& number : numbers) number = next += rank + 1;
  return numbers;
}

Numbers SumOfShares(int ranks, size_t count, int64_t initial = 0) {
  Numbers sums(count, initial);
  for (int rank = 0; rank < ranks; ++rank) {
    std::ranges::transform(sums, Share(rank, count), sums.begin(), Sum());
  }
  return sums;
}

Numbers Joined(std::span<const size_t> counts, int64_t salt = 0) {
  Numbers all;
  for (size_t rank = 0; rank < counts.size(); ++rank) {
    const Numbers share = Share(static_cast<int>(rank), counts[rank], salt);
    all.insert(all.end(), share.begin(), share.end());
  }
  return all;
}

enum class Placement { kApart, kInPlace, kAskew };

// Runs one rank's calls, with `in` and `out` placed in one array.
class Checker {
 public:
  Checker(Group& group, size_t count, int root, Placement placement)
      : group_(group),
        rank_(group.rank().value()),
        size_(group.size()),
        count_(count),
        root_(root),
        placement_(placement) {}

  void CheckAll() {
    SCOPED_TRACE(absl::StrCat("rank ", rank_, " of ", size_, ", count ", count_,
                              ", root ", root_, ", placement ", placement_));
    EXPECT_OK(Barrier(group_));
    CheckReductions();
    CheckBlocks(/*even=*/true);
    CheckBlocks(/*even=*/false);
  }

 private:
  // In place, the shorter of the two lies `offset` into the longer.
  void Check(const char* name, const Numbers& input, const Numbers& expected,
             size_t offset,
             const std::function<absl::Status(Span, Span)>& call) {
    SCOPED_TRACE(name);
    Numbers memory(input.size() + expected.size() + offset + 1, -1);
    size_t in_at = 0;
    size_t out_at = placement_ == Placement::kApart ? input.size() : 1;
    if (placement_ == Placement::kInPlace) {
      in_at = input.size() < expected.size() ? offset : 0;
      out_at = input.size() > expected.size() ? offset : 0;
    }
    const Span in = Span(memory).subspan(in_at, input.size());
    const Span out = Span(memory).subspan(out_at, expected.size());
    std::ranges::copy(input, in.begin());
    ASSERT_OK(call(in, out));
    EXPECT_TRUE(std::ranges::equal(out, expected));
    EXPECT_TRUE(placement_ != Placement::kApart ||
                std::ranges::equal(in, input));
  }

  Numbers AtRoot(const Numbers& numbers) const {
    return rank_ == root_ ? numbers : Numbers();
  }

  void CheckReductions() {
    const Numbers mine = Share(rank_, count_);
    Numbers data = mine;
    EXPECT_OK(Broadcast(group_, data, Rank(root_)));
    EXPECT_TRUE(data == Share(root_, count_));
    const Numbers total = SumOfShares(size_, count_);
    Check("AllReduce", mine, total, 0,
          [&](Span in, Span out) { return AllReduce(group_, in, out, Sum()); });
    Check("Reduce", mine, AtRoot(total), 0, [&](Span in, Span out) {
      return Reduce(group_, in, out, Sum(), Rank(root_));
    });
    Check("InclusiveScan", mine, SumOfShares(rank_ + 1, count_), 0,
          [&](Span in, Span out) {
            return InclusiveScan(group_, in, out, Sum());
          });
    Check("ExclusiveScan", mine, SumOfShares(rank_, count_, 7), 0,
          [&](Span in, Span out) {
            return ExclusiveScan(group_, in, out, 7, Sum());
          });
  }

  void CheckBlocks(bool even) {
    const size_t block = (count_ + size_ - 1) / size_;
    const auto between = [&](int from, int to) {
      return even ? block : block * ((from + 2 * to + 1) % 4) / 2;
    };
    std::vector<size_t> counts, sent, received;
    Numbers outgoing;
    size_t offset = 0;
    for (int peer = 0; peer < size_; ++peer) {
      counts.push_back(between(peer, 0));
      if (peer < rank_) offset += counts.back();
      sent.push_back(between(rank_, peer));
      received.push_back(between(peer, rank_));
      const Numbers share = Share(rank_, sent.back(), peer);
      outgoing.insert(outgoing.end(), share.begin(), share.end());
    }
    const Numbers mine = Share(rank_, counts[rank_]);
    const Numbers all = Joined(counts);
    const Rank root(root_);
    const auto root_counts =
        std::span(counts).first(rank_ == root_ ? size_ : 0);
    Check("Gather", mine, AtRoot(all), offset, [&](Span in, Span out) {
      return even ? Gather(group_, in, out, root)
                  : GatherUneven(group_, in, out, root_counts, root);
    });
    Check("AllGather", mine, all, offset, [&](Span in, Span out) {
      return even ? AllGather(group_, in, out)
                  : AllGatherUneven(group_, in, out, counts);
    });
    Check("Scatter", AtRoot(all), mine, offset, [&](Span in, Span out) {
      return even ? Scatter(group_, in, out, root)
                  : ScatterUneven(group_, in, root_counts, out, root);
    });
    const Numbers sums = SumOfShares(size_, all.size());
    const auto own_sums = std::span(sums).subspan(offset, mine.size());
    Check("ReduceScatter", Share(rank_, all.size()),
          Numbers(own_sums.begin(), own_sums.end()), offset,
          [&](Span in, Span out) {
            return even ? ReduceScatter(group_, in, out, Sum())
                        : ReduceScatterUneven(group_, in, counts, out, Sum());
          });
    Check("AllToAll", outgoing, Joined(received, rank_), 0,
          [&](Span in, Span out) {
            return even ? AllToAll(group_, in, out)
                        : AllToAllUneven(group_, in, sent, out, received);
          });
  }

  Group& group_;
  int rank_;
  int size_;
  size_t count_;
  int root_;
  Placement placement_;
};

// Either side of each size at which an algorithm changes, and enough chunks to
// go round a channel.
void CheckEveryCollective(Group& group) {
  int root = 0;
  for (const size_t count : {0, 1, 3, 512, 513, 5'001}) {
    for (const Placement placement :
         {Placement::kApart, Placement::kInPlace, Placement::kAskew}) {
      Checker(group, count, root++ % group.size(), placement).CheckAll();
    }
  }
  Checker(group, 110'003, group.size() / 2, Placement::kApart).CheckAll();
  Checker(group, 70'001, group.size() - 1, Placement::kInPlace).CheckAll();
}

std::vector<Setup> OneHostAndThree() {
  return {{.name = "OneHost", .carrier = ""},
          {.name = "ThreeHosts", .hosts = 3, .carrier = ""}};
}

PCOMM_SUITE_ON(Layouts, OneHostAndThree());

TEST_P(Layouts, EveryCollectiveEqualsTheSerialResult) {
  for (const int ranks : {1, 2, 3, 5, 8, 13}) {
    if (suite::kSanitized && ranks > 5) break;
    Run(ranks, [](Rig& rig) { CheckEveryCollective(rig.world()); });
  }
}

TEST_P(Layouts, RanksNeedNotBeInTheOrderOfTheirHosts) {
  Run(6, [](Rig& rig) {
    ASSERT_OK_AND_ASSIGN(Group shuffled,
                         rig.world().Subgroup({{Rank(4), Rank(0), Rank(2),
                                                Rank(1), Rank(5), Rank(3)}}));
    CheckEveryCollective(shuffled);
  });
}

TEST_P(Layouts, ReducesWithEachFunction) {
  Run(5, [](Rig& rig) {
    Group& world = rig.world();
    const int rank = rig.rank();
    EXPECT_EQ(AllReduce(world, 3 - rank, Min()).value_or(0), -1);
    EXPECT_EQ(
        AllReduce(world, 0.5F * static_cast<float>(rank), Max()).value_or(0),
        2);
    constexpr int kMost = std::numeric_limits<int>::max();
    EXPECT_EQ(AllReduce(world, kMost, Sum()).value_or(0), kMost - 4);
    // Ranks 0 and 3 have the least value, and 1 and 4 the next.
    const Located<double> mine = {std::min(rank % 3, 1) * 1.0, 10 - rank};
    EXPECT_TRUE(AllReduce(world, mine, Min()).value_or(mine) ==
                Located<double>({0, 7}));
    EXPECT_TRUE(AllReduce(world, mine, Max()).value_or(Located<double>()) ==
                Located<double>({1, 6}));

    // An element whose size divides no chunk, and a function with state.
    using Triple = std::array<int, 3>;
    const auto add = [modulus = 7](Triple a, const Triple& b) {
      for (int i = 0; i < 3; ++i) a[i] = (a[i] + b[i]) % modulus;
      return a;
    };
    std::vector<Triple> triples(30'001, {1, 2, rank});
    EXPECT_OK(AllReduce(world, triples, triples, add));
    EXPECT_EQ(std::ranges::count(triples, Triple{5, 3, 3}), 30'001);

    const auto keep_first = [](int first, int) { return first; };
    for (const size_t count : {1, 200'000}) {
      std::vector<int> firsts(count, rank);
      EXPECT_OK(InclusiveScan(world, firsts, firsts, keep_first));
      EXPECT_EQ(std::ranges::count(firsts, 0), count);
    }
  });
}

template <typename T>
void CheckNansAndZeros(Group& group) {
  const int rank = group.rank().value();
  const int size = group.size();
  constexpr T kNan = std::numeric_limits<T>::quiet_NaN();
  // The last bytes of a long double may be padding.
  constexpr size_t kValueBytes = std::min<size_t>(sizeof(T), 10);
  const T two_nans = Max()(kNan, -kNan);
  ASSERT_TRUE(std::isnan(two_nans));
  for (const int count : {1, 67, 20'001}) {
    // Each rank in turn holds a NaN, a +0, a -0, and one of two NaNs.
    std::vector<T> in(count), least(count), most(count);
    for (int i = 0; i < count; ++i) {
      const bool holds = i / 4 % size == rank;
      const T other = rank == (i / 4 + 1) % size ? -kNan : T{1};
      const T values[] = {holds ? kNan : static_cast<T>(rank),
                          holds ? T{0} : -T{0}, holds ? -T{0} : T{0},
                          holds ? kNan : other};
      in[i] = values[i % 4];
    }
    ASSERT_OK(AllReduce(group, in, least, Min()));
    ASSERT_OK(AllReduce(group, in, most, Max()));
    const T minima[] = {kNan, -T{0}, -T{0}, Min()(-kNan, kNan)};
    const T maxima[] = {kNan, T{0}, T{0}, two_nans};
    const auto bits_differ = [&](const void* a, const void* b) {
      return std::memcmp(a, b, kValueBytes) != 0;
    };
    int wrong = 0;
    for (int i = 0; i < count; ++i) {
      wrong += bits_differ(&least[i], &minima[i % 4]);
      wrong += bits_differ(&most[i], &maxima[i % 4]);
    }
    EXPECT_EQ(wrong, 0) << count << " elements of " << sizeof(T) << " bytes";
  }
  const auto location = [&](T value, auto function) {
    const Located<T> mine = {value, 10 - rank};
    return AllReduce(group, mine, function).value_or(Located<T>()).location;
  };
  const T nan_on_two = rank % 2 == 1 ? kNan : static_cast<T>(rank);
  EXPECT_EQ(location(nan_on_two, Min()), 7);
  EXPECT_EQ(location(nan_on_two, Max()), 7);
  EXPECT_EQ(location(rank == 2 ? -T{0} : T{0}, Min()), 8);
  EXPECT_EQ(location(rank == 2 ? T{0} : -T{0}, Max()), 8);
}

TEST_P(Layouts, ANanWinsAndZerosAreOrdered) {
  static_assert(Min()(1.0, 2.0) == 1 && Max()(1.0L, 2.0L) == 2);
  static_assert(Max()(std::array{1, 2}, std::array{1, 3})[1] == 3);
  Run(5, [](Rig& rig) {
    CheckNansAndZeros<float>(rig.world());
    CheckNansAndZeros<double>(rig.world());
    CheckNansAndZeros<long double>(rig.world());
  });
}

PCOMM_SUITE(Collectives);

TEST_P(Collectives, EqualTheSerialResultOnEveryCarrier) {
  Run(4, {.seeds = 2}, [](Rig& rig) {
    Checker(rig.world(), 2, 1, Placement::kApart).CheckAll();
    Checker(rig.world(), 90'001, 2, Placement::kInPlace).CheckAll();
  });
}

TEST_P(Collectives, NeedNoHelpFromARankThatHasReturned) {
  Run(3, {.seeds = 3}, [](Rig& rig) {
    for (const size_t count : {1, 1, 300'000, 300'000}) {
      Numbers data = Share(rig.rank(), count);
      EXPECT_OK(Broadcast(rig.world(), data, Rank(1)));
      rig.MeetIdle();
      EXPECT_OK(AllReduce(rig.world(), data, data, Sum()));
      rig.MeetIdle();
    }
  });
}

TEST_P(Layouts, SplitOrdersByKeyAndThenByRank) {
  Run(5, [](Rig& rig) {
    ASSERT_OK_AND_ASSIGN(Group turned,
                         Split(rig.world(), 0, -(rig.rank() / 2)));
    std::vector<int> old_ranks(5);
    EXPECT_OK(AllGather(turned, rig.rank(), old_ranks));
    EXPECT_EQ(old_ranks, std::vector({4, 2, 3, 0, 1}));
  });
}

TEST_P(Collectives, SplitByColorIntoGroupsThatWorkApart) {
  Run(5, {.seeds = 5}, [](Rig& rig) {
    const bool odd = rig.rank() % 2 == 1;
    ASSERT_OK_AND_ASSIGN(Group half, Split(rig.world(), odd ? -7 : 9));
    EXPECT_EQ(half.rank(), Rank(rig.rank() / 2));
    ASSERT_EQ(half.size(), odd ? 2 : 3);
    if (odd) EXPECT_OK(Barrier(half));
    EXPECT_EQ(AllReduce(half, rig.rank(), Sum()).value_or(0), odd ? 4 : 6);
    EXPECT_EQ(AllReduce(rig.world(), rig.rank(), Sum()).value_or(0), 10);
  });
}

}  // namespace
}  // namespace pcomm::suite
