// Sixteen ranks on a periodic square. In a step each writes the rim of its
// tile, trades it with four neighbours, reads its ghost cells, and joins a sum.

#include <array>
#include <cstddef>
#include <deque>
#include <span>
#include <vector>

#include "pcomm/pcomm.h"
#include "tools/benchmarks/collective_contests.h"
#include "tools/benchmarks/contest.h"
#include "tools/benchmarks/mpi_neighbors.h"
#include "tools/benchmarks/repeating.h"
#include "tools/benchmarks/rows.h"

namespace pcomm::race {
namespace {

constexpr int kRanksPerSide = 4;
constexpr int kRanks = kRanksPerSide * kRanksPerSide;
constexpr size_t kCells = 32;
constexpr size_t kPitch = kCells + 2;

// One side of a tile.
struct Side {
  int down;  // The way to its neighbour.
  int right;
  size_t rim;  // The first of its own cells, and of its ghost cells.
  size_t ghost;
  size_t stride;
};
constexpr std::array<Side, 4> kSides = {{
    {-1, 0, kPitch + 1, 1, 1},
    {1, 0, kPitch* kCells + 1, (kCells + 1) * kPitch + 1, 1},
    {0, -1, kPitch + 1, kPitch, kPitch},
    {0, 1, kPitch + kCells, kPitch + kCells + 1, kPitch},
}};

int NeighborOf(int rank, const Side& side) {
  return (rank / kRanksPerSide + side.down + kRanksPerSide) % kRanksPerSide *
             kRanksPerSide +
         (rank + side.right + kRanksPerSide) % kRanksPerSide;
}

template <typename Exchange, typename AddUp>
Contestant Entry(Team team, int rank, std::span<double> tile, Exchange exchange,
                 AddUp add_up) {
  return Repeating(team, [=](int step) {
    for (const Side& side : kSides) {
      for (size_t i = 0; i < kCells; ++i) {
        tile[side.rim + i * side.stride] = step + rank;
      }
    }
    exchange();
    double right = 0;
    for (const Side& side : kSides) {
      const double expected = step + NeighborOf(rank, side);
      for (size_t i = 0; i < kCells; ++i) {
        right += tile[side.ghost + i * side.stride] == expected ? 1 : 0;
      }
    }
    if (add_up(right) != kRanks * kSides.size() * kCells) {
      Abort(absl::DataLossError("a halo arrived with the wrong contents"));
    }
  });
}

// Rows go straight from and to the tile, and columns are packed by hand.
class MpiTile {
 public:
  MpiTile(int rank, std::span<double> tile, bool persistent)
      : tile_(tile), neighbors_(TradesOf(rank), persistent) {}

  void Exchange() {
    for (size_t s = kFirstColumn; s < kSides.size(); ++s) {
      for (size_t i = 0; i < kCells; ++i) {
        out_[s][i] = tile_[kSides[s].rim + i * kPitch];
      }
    }
    neighbors_.Start();
    neighbors_.Finish();
    for (size_t s = kFirstColumn; s < kSides.size(); ++s) {
      for (size_t i = 0; i < kCells; ++i) {
        tile_[kSides[s].ghost + i * kPitch] = in_[s][i];
      }
    }
  }

 private:
  static constexpr size_t kFirstColumn = 2;

  std::vector<Trade> TradesOf(int rank) {
    std::vector<Trade> trades;
    for (size_t s = 0; s < kSides.size(); ++s) {
      const Side& side = kSides[s];
      const int peer = NeighborOf(rank, side);
      trades.push_back(s >= kFirstColumn
                           ? Trade{peer, out_[s], in_[s]}
                           : Trade{peer, tile_.subspan(side.rim, kCells),
                                   tile_.subspan(side.ghost, kCells)});
    }
    return trades;
  }

  std::span<double> tile_;
  std::array<std::array<double, kCells>, kSides.size()> out_ = {};
  std::array<std::array<double, kCells>, kSides.size()> in_ = {};
  MpiNeighbors neighbors_;
};

}  // namespace

void CrowdedRow(Group& world) {
  const int rank = world.rank().value();
  std::vector<double> tile(kPitch * kPitch);
  std::deque<MpiTile> tiles;
  std::deque<MpiSum> sums;
  std::vector<Contestant> contestants;
  for (const MpiStyle style : kMpiStyles) {
    MpiTile& mpi = tiles.emplace_back(rank, tile, style.neighbors);
    MpiSum& sum = sums.emplace_back(style.sum);
    contestants.push_back(Entry(
        Team::kMpi, rank, tile, [&mpi] { mpi.Exchange(); },
        [&sum](double share) { return sum(share); }));
  }
  const GridAxis axis = {
      .ranks = kRanksPerSide, .cells = kCells, .periodic = true};
  auto halo = Must(PlanHalo<double>(world, Grid{.axes = {axis, axis}}));
  contestants.push_back(Entry(
      Team::kPcomm, rank, tile,
      [&] {
        Must(halo.Start({tile}));
        Must(halo.Finish({tile}));
      },
      [&](double share) { return Must(AllReduce(world, share, Sum())); }));
  Hold("crowded", "halo and all-reduce", contestants);

  constexpr size_t kArrayBytes = 1 << 20;
  RaceAllReduces({world, "crowded", kArrayBytes});
  RaceBroadcasts({world, "crowded", kArrayBytes});
  RaceAllToAlls({world, "crowded", kArrayBytes / kRanks});
}

}  // namespace pcomm::race
