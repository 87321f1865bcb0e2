#include <array>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "testing/suite/rig.h"

namespace pcomm::suite {
namespace {

constexpr int64_t kUntouched = -1;

// A grid seen whole. Along each axis, coordinate c owns `cells + c % 2` cells.
class WholeGrid {
 public:
  explicit WholeGrid(Grid grid) : grid_(std::move(grid)) {}

  Grid SeenBy(int rank) const {
    Grid own = grid_;
    for (size_t axis = own.axes.size(); axis-- > 0;) {
      own.axes[axis].cells += rank % own.axes[axis].ranks % 2;
      rank /= own.axes[axis].ranks;
    }
    return own;
  }

  // What one element of a rank's field stands for.
  struct Place {
    int64_t cell = 0;  // Its number in the whole grid.
    bool owned = true;
    bool filled = true;  // By its owner or by an exchange.
  };

  std::vector<Place> FieldOf(int rank) const {
    std::vector<Place> places = {Place()};
    int64_t stride = 1;
    for (size_t index = grid_.axes.size(); index-- > 0;) {
      const GridAxis& axis = grid_.axes[index];
      const auto start = [&](int64_t coordinate) {
        return coordinate * static_cast<int64_t>(axis.cells) + coordinate / 2;
      };
      const auto halo = static_cast<int64_t>(axis.halo);
      const int64_t length = start(axis.ranks);
      const int64_t first = start(rank % axis.ranks);
      const int64_t end = start(rank % axis.ranks + 1);
      std::vector<Place> wider;
      for (int64_t at = first - halo; at < end + halo; ++at) {
        const bool inside = at >= first && at < end;
        const bool exists = axis.periodic || (at >= 0 && at < length);
        for (const Place& place : places) {
          wider.push_back(
              {place.cell + (at % length + length) % length * stride,
               place.owned && inside,
               place.filled && exists &&
                   (inside || place.owned || grid_.corners)});
        }
      }
      places = std::move(wider);
      stride *= length;
      rank /= axis.ranks;
    }
    return places;
  }

 private:
  Grid grid_;
};

void CheckGrid(Group& world, const WholeGrid& whole) {
  const int rank = world.rank().value();
  ASSERT_OK_AND_ASSIGN(auto halo, PlanHalo<int64_t>(world, whole.SeenBy(rank)));
  const std::vector<WholeGrid::Place> places = whole.FieldOf(rank);
  std::vector<int64_t> a, b, expected_a, expected_b;
  for (const auto& place : places) {
    a.push_back(place.owned ? place.cell : kUntouched);
    b.push_back(place.owned ? 3 * place.cell : kUntouched);
    expected_a.push_back(place.filled ? place.cell : kUntouched);
    expected_b.push_back(place.filled ? 3 * place.cell : kUntouched);
  }
  ASSERT_OK(halo.Start({a, b}));
  ASSERT_OK(halo.Finish({a, b}));
  EXPECT_EQ(a, expected_a);
  EXPECT_EQ(b, expected_b);

  // Each owned cell collects its number once for each copy that there is of it.
  std::vector<int64_t> copies(1 << 12);
  for (int other = 0; other < world.size(); ++other) {
    for (const auto& place : whole.FieldOf(other)) {
      if (place.filled) ++copies.at(place.cell);
    }
  }
  for (size_t i = 0; i < places.size(); ++i) {
    if (places[i].owned) expected_a[i] *= copies[places[i].cell];
  }
  ASSERT_OK(halo.StartReverse({a}));
  ASSERT_OK(halo.FinishReverse({a}, Sum()));
  EXPECT_EQ(a, expected_a);
}

void CheckGrids(Group& world, const std::vector<std::vector<int>>& shapes) {
  for (const std::vector<int>& shape : shapes) {
    // A halo of 5 reaches past the neighbour, and at times round the grid.
    for (const size_t halo : {0, 1, 2, 5}) {
      for (int variant = 0; variant < 4; ++variant) {
        Grid grid = {.axes = {}, .corners = variant % 2 == 1};
        for (const int ranks : shape) {
          const bool is_second = grid.axes.size() == 1;
          grid.axes.push_back({.ranks = ranks,
                               .cells = 2 + grid.axes.size() % 2,
                               .halo = is_second && halo == 0 ? 1 : halo,
                               .periodic = (variant >= 2) != is_second});
        }
        SCOPED_TRACE(absl::StrCat(shape.size(), " axes, halo ", halo,
                                  ", variant ", variant));
        CheckGrid(world, WholeGrid(grid));
      }
    }
  }
}

PCOMM_SUITE_ON(Grids, std::vector{RealSetups().front()});

TEST_P(Grids, FillTheirGhostCellsAndCollectThem) {
  Run(1, [](Rig& rig) { CheckGrids(rig.world(), {{1}, {1, 1, 1}}); });
  Run(2, [](Rig& rig) { CheckGrids(rig.world(), {{2}, {1, 2}}); });
  Run(6, [](Rig& rig) { CheckGrids(rig.world(), {{6}, {2, 3}, {3, 1, 2}}); });
  Run(8, [](Rig& rig) { CheckGrids(rig.world(), {{2, 2, 2}}); });
}

PCOMM_SUITE(Halos);

TEST_P(Halos, WorkOnEveryCarrier) {
  Run(4, {.seeds = 5}, [](Rig& rig) {
    const GridAxis axis = {.ranks = 2, .cells = 9, .halo = 2, .periodic = true};
    CheckGrid(rig.world(), WholeGrid({.axes = {axis, axis}, .corners = true}));
  });
}

TEST_P(Halos, TakeNewListsThatAreLongerOrForOtherNeighbors) {
  Run(3, {.seeds = 3}, [](Rig& rig) {
    ASSERT_OK_AND_ASSIGN(auto halo,
                         PlanHalo<float>(rig.world(), std::vector<Neighbor>()));
    int distance = 0;
    for (const size_t count : {1, 3, 50'000, 2, 60'000}) {
      distance = distance % 2 + 1;
      const int source = (rig.rank() + 3 - distance) % 3;
      // Cells at even indices go one way round the ring, and land backwards.
      Neighbor to = {Rank((rig.rank() + distance) % 3)};
      Neighbor from = {Rank(source)};
      std::vector<float> field, expected;
      for (size_t i = 0; i < count; ++i) {
        to.send.push_back(2 * i);
        from.receive.push_back(2 * (count - i) - 1);
        const auto own = static_cast<float>(3 * i + rig.rank());
        field.insert(field.end(), {own, 0});
        expected.insert(
            expected.end(),
            {own, static_cast<float>(3 * (count - 1 - i) + source)});
      }
      ASSERT_OK(halo.Reindex({{to, from}}));
      ASSERT_OK(halo.Start({field}));
      ASSERT_OK(halo.Finish({field}));
      EXPECT_TRUE(field == expected);
      rig.MeetIdle();
    }
  });
}

TEST_P(Halos, AddInTheOrderOfTheRanksWhoeverComesFirst) {
  Run(4, {.seeds = 10}, [](Rig& rig) {
    std::vector<Neighbor> neighbors = {{Rank(0), {}, {0}}};
    if (rig.rank() == 0) {
      neighbors = {{Rank(3), {0}}, {Rank(1), {0}}, {Rank(2), {0}}};
    }
    ASSERT_OK_AND_ASSIGN(auto halo, PlanHalo<int>(rig.world(), neighbors));
    std::array<int, 1> node = {rig.rank() + 1};
    rig.Sleep(absl::Milliseconds(3 - rig.rank()));
    ASSERT_OK(halo.StartReverse({node}));
    ASSERT_OK(halo.FinishReverse(
        {node}, [](int digits, int digit) { return 10 * digits + digit; }));
    EXPECT_EQ(node[0], rig.rank() == 0 ? 1234 : rig.rank() + 1);
  });
}

int AppendDigit(int digits, int digit) { return 10 * digits + digit; }

TEST_P(Halos, GiveEveryCopyOfASharedNodeTheSameFold) {
  Run(4, {.seeds = 3}, [](Rig& rig) {
    // All share the node in cell 0, of which rank 1 has a second copy in cell 1
    // that the others list in either order. Rank 2 owns cell 2, and the others
    // have ghosts of it.
    const int rank = rig.rank();
    std::vector<Neighbor> neighbors;
    for (int peer = 0; peer < 4; ++peer) {
      if (peer == rank) continue;
      std::vector<size_t> nodes(peer == 1 ? 2 : 1, 0);
      if (rank == 1) nodes.insert(peer == 2 ? nodes.begin() : nodes.end(), 1);
      neighbors.push_back({Rank(peer), nodes, nodes});
      if (rank == 2) neighbors.back().send.push_back(2);
      if (peer == 2) neighbors.back().receive.push_back(2);
    }
    if (rank == 1) neighbors.push_back({Rank(1), {0, 1}, {1, 0}});
    ASSERT_OK_AND_ASSIGN(auto halo, PlanHalo<int>(rig.world(), neighbors));
    for (int step = 0; step < 4; ++step) {
      std::vector<int> a = {rank + 1, 9, rank + 1};
      std::vector<int> b = {rank + 5, 1, 0};
      if (step == 2) {
        // This time the pattern's first message goes forward.
        ASSERT_OK(halo.Reindex(neighbors));
        ASSERT_OK(halo.Start({a}));
        ASSERT_OK(halo.Finish({a}));
        continue;
      }
      ASSERT_OK(halo.StartReverse({a, b}));
      ASSERT_OK(halo.FinishReverse({a, b}, &AppendDigit));
      EXPECT_EQ(a, std::vector({12934, rank == 1 ? 12934 : 9,
                                rank == 2 ? 3124 : rank + 1}));
      EXPECT_EQ(b, std::vector({56178, rank == 1 ? 56178 : 1, 0}));
    }
  });
}

TEST_P(Halos, LetTheHighestRankFillACellThatSeveralSendTo) {
  Run(4, {.seeds = 3}, [](Rig& rig) {
    std::vector<Neighbor> neighbors = {{Rank(1), {0}, {}}};
    if (rig.rank() == 1) {
      neighbors = {{Rank(2), {}, {0}}, {Rank(3), {}, {0}}, {Rank(0), {}, {0}}};
    }
    ASSERT_OK_AND_ASSIGN(auto halo, PlanHalo<int>(rig.world(), neighbors));
    std::array<int, 1> cell = {rig.rank()};
    rig.Sleep(absl::Milliseconds(3 - rig.rank()));
    ASSERT_OK(halo.Start({cell}));
    ASSERT_OK(halo.Finish({cell}));
    EXPECT_EQ(cell[0], rig.rank() == 1 ? 3 : rig.rank());
  });
}

TEST_P(Halos, RefuseCallsOutOfOrderAndGoOn) {
  Run(2, {.seeds = 1}, [](Rig& rig) {
    ASSERT_OK_AND_ASSIGN(
        auto halo, PlanHalo<int>(rig.world(), {{{rig.peer(), {0}, {1}}}}));
    std::vector<int> field = {rig.rank(), -1};
    EXPECT_FAILS(halo.Finish({field}), kFailedPrecondition, "started nothing");
    ASSERT_OK(halo.Start({field}));
    field[0] = -1;
    EXPECT_FAILS(halo.Start({field}), kFailedPrecondition, "finish that first");
    EXPECT_FAILS(halo.Reindex({}), kFailedPrecondition, "finish that first");
    EXPECT_FAILS(halo.FinishReverse({field}, Sum()), kFailedPrecondition,
                 "1 field in reverse", "1 field forward");
    EXPECT_OK(Barrier(rig.world()));
    HaloPlan<int> moved = std::move(halo);
    // NOLINTNEXTLINE(bugprone-use-after-move)
    EXPECT_FAILS(halo.Finish({field}), kFailedPrecondition, "moved from");
    ASSERT_OK(moved.Finish({field}));
    EXPECT_EQ(field[1], rig.peer().value());
  });
}

TEST_P(Halos, NameWhatIsWrongOnBothRanks) {
  Run(2, {.seeds = 3}, [](Rig& rig) {
    const bool odd_one = rig.rank() == 1;
    const auto refuse = [&](const std::function<absl::Status(Group&)>& call,
                            std::initializer_list<std::string_view> phrases) {
      ASSERT_OK_AND_ASSIGN(Group group,
                           rig.world().Subgroup({{Rank(0), Rank(1)}}));
      absl::Status status = call(group);
      // A rank that has all it needs learns of the failure from its next call.
      if (status.ok()) status = Barrier(group);
      CheckStatus(__FILE__, __LINE__, status,
                  absl::StatusCode::kInvalidArgument, phrases);
      rig.Meet();
    };
    const Grid good = {.axes = {{2, 4}, {1, 4}}};
    const auto refuse_grid = [&](const Grid& bad, std::string_view phrase) {
      refuse(
          [&](Group& g) {
            return PlanHalo<int>(g, odd_one ? bad : good).status();
          },
          {phrase});
    };
    refuse_grid({}, "1 to 3 axes, not 0");
    refuse_grid({.axes = {{3, 4}}}, "places for 3 ranks, but the group has 2");
    refuse_grid({.axes = {{2, 0}}}, "at least one rank and one cell");
    refuse_grid({.axes = {{2, 4, SIZE_MAX}}}, "2^28 ghost cells");
    refuse_grid({.axes = {{2, 4}, {1, 5}}}, "4 cells, but rank 1 has 5");
    refuse_grid(
        {.axes = {{2, 4, 2}, {1, 4}}},
        "rank 1 calls PlanHalo of int32 on a grid of (2 ranks, halo 2)");

    const std::vector<Neighbor> pair = {{rig.peer(), {0}, {1}}};
    const auto refuse_lists = [&](const std::vector<Neighbor>& bad,
                                  std::string_view phrase) {
      refuse(
          [&](Group& g) {
            return PlanHalo<int>(g, odd_one ? bad : pair).status();
          },
          {phrase});
    };
    refuse_lists({{Rank(2)}}, "no rank 2");
    refuse_lists({{Rank(0)}, {Rank(0)}}, "listed twice");
    refuse_lists({{Rank(0), {SIZE_MAX}}}, "index -1");
    refuse_lists({{Rank(0), {0}}},
                 "rank 0 sends 1 elements to rank 1, which expects 0");
    refuse(
        [&](Group& g) {
          return odd_one ? PlanHalo<float>(g, pair).status()
                         : PlanHalo<int>(g, pair).status();
        },
        {"float32", "int32"});

    std::vector<int> two(2), one(1);
    const auto exchange = [&](Group& g, HaloPlan<int>::Fields fields) {
      PCOMM_ASSIGN_OR_RETURN(auto halo, PlanHalo<int>(g, pair));
      PCOMM_RETURN_IF_ERROR(halo.Start(fields));
      return halo.Finish(fields);
    };
    refuse([&](Group& g) { return exchange(g, {odd_one ? one : two}); },
           {"on rank 1, field 0 has 1 elements", "at least 2"});
    refuse(
        [&](Group& g) {
          return odd_one ? exchange(g, {two, two}) : exchange(g, {two});
        },
        {"1 field forward", "2 fields forward"});
  });
}

TEST_P(Halos, FailAllAlongTheChainWhenARankDies) {
  Run(4, {.seeds = 5}, [](Rig& rig) {
    ASSERT_OK_AND_ASSIGN(auto halo,
                         PlanHalo<int>(rig.world(), Grid{.axes = {{4, 1}}}));
    rig.Meet();
    if (rig.rank() == 3) return rig.Die();
    std::vector<int> field(3);
    absl::Status status;
    for (int step = 0; step < 4 && status.ok(); ++step) {
      status = halo.Start({field});
      if (status.ok()) status = halo.Finish({field});
    }
    EXPECT_FAILS(status, kUnavailable, "rank 3");
    EXPECT_FAILS(Barrier(rig.world()), kUnavailable, "rank 3");
    rig.Meet();
  });
}

}  // namespace
}  // namespace pcomm::suite
