// Ranks that disagree, pass nonsense, give up or die.

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <span>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "testing/suite/rig.h"

namespace pcomm::suite {
namespace {

struct Particle {
  double mass;
};
struct Cell {
  double heat;
};

// Makes `call` on a fresh group of all ranks. It must fail on each of them with
// all the `phrases`, and so must the next collective.
void ExpectRefusal(Rig& rig, const std::function<absl::Status(Group&)>& call,
                   std::initializer_list<std::string_view> phrases) {
  std::vector<Rank> all;
  all.reserve(rig.world().size());
  for (int rank = 0; rank < rig.world().size(); ++rank) all.emplace_back(rank);
  ASSERT_OK_AND_ASSIGN(Group group, rig.world().Subgroup(all));
  constexpr auto kCode = absl::StatusCode::kInvalidArgument;
  CheckStatus(__FILE__, __LINE__, call(group), kCode, phrases);
  CheckStatus(__FILE__, __LINE__, Barrier(group), kCode, phrases);
  rig.Meet();
}

PCOMM_SUITE(Failures);

TEST_P(Failures, ShowBothSidesOfADisagreementOnEveryRank) {
  Run(5, {.seeds = 5}, [](Rig& rig) {
    const bool odd_one = rig.rank() == 3;
    std::vector<double> data(odd_one ? 100'000 : 4);
    const std::span<double> four(data.data(), 4);
    ExpectRefusal(rig,
                  [&](Group& group) {
                    return odd_one ? Barrier(group)
                                   : AllReduce(group, four, four, Sum());
                  },
                  {"rank 3 calls Barrier", "AllReduce of 4 float64 with Sum"});
    ExpectRefusal(rig,
                  [&](Group& group) {
                    return odd_one ? AllReduce(group, four, four, Min())
                                   : AllReduce(group, four, four, Max());
                  },
                  {"with Min", "with Max"});
    ExpectRefusal(rig,
                  [&](Group& group) { return Broadcast(group, data, Rank(0)); },
                  {"rank 3 calls Broadcast of 100000 float64", "of 4 float64"});
    // Two ranks take themselves for the root, and then each other.
    for (const int root : {odd_one ? 3 : 0, odd_one ? 0 : 3}) {
      ExpectRefusal(
          rig, [&](Group& group) { return Broadcast(group, four, Rank(root)); },
          {"at root 0", "at root 3"});
    }
    ExpectRefusal(rig,
                  [&](Group& group) {
                    return odd_one
                               ? AllReduce(group, int64_t{1}, Sum()).status()
                               : AllReduce(group, 1.0, Sum()).status();
                  },
                  {"1 int64", "1 float64"});
    ExpectRefusal(rig,
                  [&](Group& group) {
                    Particle particles[3] = {};
                    Cell cells[3] = {};
                    return odd_one ? Broadcast(group, particles, Rank(0))
                                   : Broadcast(group, cells, Rank(0));
                  },
                  {"Particle", "Cell"});
    ExpectRefusal(rig,
                  [&](Group& group) {
                    std::vector<double> all(10);
                    return GatherUneven(group, four.first(odd_one ? 3 : 2), all,
                                        {{2, 2, 2, 2, 2}}, Rank(1));
                  },
                  {"rank 3 sends 3 elements to rank 1, which expects 2"});
    EXPECT_OK(Barrier(rig.world()));
  });
}

TEST_P(Failures, OfOneRanksArgumentsReachAll) {
  Run(2, {.seeds = 3}, [](Rig& rig) {
    std::vector<int> two(2), three(3);
    const auto refuse = [&](const std::function<absl::Status(Group&)>& call,
                            std::string_view phrase) {
      ExpectRefusal(rig,
                    [&](Group& group) {
                      return rig.rank() == 1 ? call(group) : Barrier(group);
                    },
                    {phrase});
    };
    refuse([&](Group& g) { return Broadcast(g, two, Rank(2)); },
           "no rank 2 to be the root");
    refuse([&](Group& g) { return AllReduce(g, two, three, Sum()); },
           "on rank 1, in has 2 elements, but out has 3");
    refuse([&](Group& g) { return AllGather(g, two, three); },
           "out has 3 elements, but 2 blocks of 2 make 4");
    refuse([&](Group& g) { return Scatter(g, three, two, Rank(1)); },
           "in has 3 elements, but 2 blocks of 2 make 4");
    refuse([&](Group& g) { return AllToAll(g, three, three); },
           "no 2 equal blocks");
    refuse(
        [&](Group& g) { return AllGatherUneven(g, two, three, {{1, 1, 1}}); },
        "3 counts for 2 ranks");
    refuse([&](Group& g) { return AllGatherUneven(g, two, three, {{2, 2}}); },
           "add up to 4");
    refuse(
        [&](Group& g) {
          return AllGatherUneven(g, two, three, {{4, SIZE_MAX}});
        },
        "overflow");
    refuse(
        [&](Group& g) { return PlanBroadcast<int>(g, 1, Rank(-1)).status(); },
        "no rank -1");
    refuse(
        [&](Group& g) {
          return PlanAllReduce<int>(g, SIZE_MAX, Sum()).status();
        },
        "1 TiB");
  });
}

TEST_P(Failures, ReachRanksThatNeverTalkToTheDeadOne) {
  Run(6, {.seeds = 5}, [](Rig& rig) {
    ASSERT_OK(Barrier(rig.world()));
    rig.Meet();
    if (rig.rank() == 5) return rig.Die();
    EXPECT_FAILS(AllReduce(rig.world(), 1.0, Sum()), kUnavailable, "rank 5");
    rig.Meet();
  });
}

// The rig expects each survivor to leave without an error.
TEST_P(Failures, OfARankAfterTheLastCollectiveLoseNothing) {
  Run(2, {.seeds = 5}, [](Rig& rig) {
    for (int round = 0; round < 3; ++round) ASSERT_OK(Barrier(rig.world()));
    rig.MeetIdle();
    if (rig.rank() == 1) return rig.Die();
    EXPECT_FAILS(Receive<int>(rig.world(), Rank(1), Tag(0)), kUnavailable,
                 "rank 1");
  });
}

TEST_P(Failures, FollowWhenARankLeavesEarly) {
  Run(2, {.seeds = 5}, [](Rig& rig) {
    ASSERT_OK(Barrier(rig.world()));
    if (rig.rank() == 0) {
      EXPECT_FAILS(Barrier(rig.world()), kUnavailable, "left");
    }
  });
}

TEST_P(Failures, FollowWhenARankGivesUp) {
  Run(3, {.seeds = 5}, [](Rig& rig) {
    Group& world = rig.world();
    if (rig.rank() == 0) {
      EXPECT_FAILS(Barrier(world, {.timeout = absl::Milliseconds(1)}),
                   kDeadlineExceeded, "Barrier", "timed out");
    } else if (rig.rank() == 1) {
      EXPECT_FAILS(Barrier(world), kAborted, "rank 0", "timed out");
    }
    rig.Meet();
    EXPECT_FAILS(Barrier(world), kAborted, "rank 0", "timed out");
    rig.Meet();
  });
}

TEST_P(Failures, FollowWhenARankHasNoRoomForTheSmallestChunks) {
  Run(2, {.memory_budget = 4 << 20, .seeds = 5}, [](Rig& rig) {
    Group& world = rig.world();
    ASSERT_OK(Barrier(world));
    std::vector<Region<char>> ballast;
    for (size_t size = 1 << 20; rig.rank() == 1 && size >= 1024;) {
      absl::StatusOr<Region<char>> region = Region<char>::Allocate(world, size);
      if (region.ok()) {
        ballast.push_back(*std::move(region));
      } else {
        size /= 2;
      }
    }
    std::vector<char> data(1 << 16);
    // Rank 0 has room, and hears why the other has none.
    EXPECT_FAILS(AllReduce(world, data, data, Sum()), kResourceExhausted,
                 "PCOMM_MEMORY_BUDGET");
    rig.Meet();
  });
}

TEST_P(Failures, NameAGroupThatWasMovedFrom) {
  Run(1, {.seeds = 1}, [](Rig& rig) {
    absl::StatusOr<Group> group = rig.world().OnThisHost();
    ASSERT_OK_AND_ASSIGN(const Group taken, std::move(group));
    // NOLINTNEXTLINE(bugprone-use-after-move)
    EXPECT_FAILS(Barrier(*group), kFailedPrecondition, "moved from");
  });
}

PCOMM_SUITE_ON(Threads, std::vector{RealSetups().front()});

TEST_P(Threads, MustNotOverlapInTheCollectivesOfOneGroup) {
  Run(2, [](Rig& rig) {
    const auto enter = [&] {
      EXPECT_FAILS(Barrier(rig.world()), kFailedPrecondition, "another thread");
    };
    if (rig.rank() == 0) {
      const std::jthread other(enter);
      enter();
    }
    rig.Meet();
  });
}

}  // namespace
}  // namespace pcomm::suite
