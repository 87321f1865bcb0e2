// A step of each example on two ranks. The floor is the same arithmetic with no
// communication, and so shows what share that has.

#include <algorithm>
#include <cstddef>
#include <deque>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "examples/brick.h"
#include "examples/plate.h"
#include "pcomm/pcomm.h"
#include "tools/benchmarks/contest.h"
#include "tools/benchmarks/mpi_neighbors.h"
#include "tools/benchmarks/repeating.h"
#include "tools/benchmarks/rows.h"

namespace pcomm::race {
namespace {

using examples::Band;
using examples::Brick;

// Ends the race unless every contestant arrives at the first one's result.
class Referee {
 public:
  void Check(double result) {
    if (!first_) first_ = result;
    if (result == *first_) return;
    Abort(absl::DataLossError("the contestants' solvers disagree"));
  }

 private:
  std::optional<double> first_;
};

void RaceHeat(Group& world, std::string_view name, int size) {
  // The plate starts afresh before it has cooled to subnormal numbers. An even
  // count leaves each of its two arrays in its role.
  constexpr int kStepsPerPlate = 4096;
  const int rank = world.rank().value();
  const Band fresh(size, rank, 2);
  Band band = fresh;
  const Band::Side side = band.InnerSides().front();

  // For the even steps and the odd ones, plain and then persistent.
  std::deque<MpiNeighbors> mpi;
  for (int i = 0; i < 4; ++i) {
    mpi.emplace_back(
        std::vector<Trade>{{1 - rank, band.Edge(side), band.Halo(side)}},
        i >= 2);
    band.Diffuse();
  }
  auto out = Must(world.OpenSender<double>(Rank(1 - rank), name,
                                           {.capacity = band.width()}));
  auto in = Must(world.OpenReceiver<double>(Rank(1 - rank), name));

  int steps = 0;
  const auto entry = [&](Team team, auto trade) {
    return Repeating(team, [&, trade](int) {
      if (steps++ % kStepsPerPlate == 0) band = fresh;
      trade();
      band.Diffuse();
    });
  };
  const auto with_mpi = [&](int first) {
    return entry(Team::kMpi, [&, first] {
      MpiNeighbors& neighbors = mpi[first + (steps - 1) % 2];
      neighbors.Start();
      neighbors.Finish();
    });
  };
  std::vector<Contestant> contestants = {
      with_mpi(0), with_mpi(2), entry(Team::kPcomm, [&] {
        Loan<double> loan = Must(out.Reserve());
        std::ranges::copy(band.Edge(side), loan.span().begin());
        Must(std::move(loan).Send(band.width()));
        const Message<double> row = Must(in.Receive());
        std::ranges::copy(row.span(), band.Halo(side).begin());
      })};
  Referee referee;
  for (const Contestant& contestant : contestants) {
    steps = 0;
    contestant.run(4);
    referee.Check(band.Edge(side)[size / 2]);
  }
  contestants.push_back(entry(Team::kFloor, [] {}));
  Hold("solver", absl::StrCat("heat, ", name, " ", size), contestants);
}

void RaceCg(Group& world, std::string_view name, int size) {
  // Fewer than even the small system takes to converge.
  constexpr int kStepsPerSolve = 12;
  const int rank = world.rank().value();
  Brick brick(size, rank, 2);
  const std::span<double> p = brick.direction();
  const auto layers = static_cast<size_t>(brick.cells()[0]);
  const auto side = static_cast<size_t>(size);

  int steps = 0;
  double rr = 0;
  const auto entry = [&](Team team, auto start, auto finish, auto sum) {
    // Each batch solves for itself, as the floor's system is another one.
    return Contestant{team, [&, start, finish, sum](int repeats) {
                        for (steps = 0; steps < repeats; ++steps) {
                          if (steps % kStepsPerSolve == 0) {
                            rr = sum(brick.Restart());
                          }
                          start();
                          const double core = brick.MultiplyCore();
                          finish();
                          const double pq = sum(core + brick.MultiplyRim());
                          const double next_rr = sum(brick.Descend(rr / pq));
                          brick.Turn(next_rr / rr);
                          rr = next_rr;
                        }
                      }};
  };

  // The bricks meet across the slowest axis, so MPI needs no packing.
  const auto layer = [&](size_t index) {
    const size_t area = (side + 2) * (side + 2);
    return p.subspan(index * area + side + 3, area - 2 * (side + 3));
  };
  const Trade trade = rank == 0 ? Trade{1, layer(layers), layer(layers + 1)}
                                : Trade{0, layer(1), layer(0)};
  std::deque<MpiNeighbors> neighbors;
  std::deque<MpiSum> sums;
  std::vector<Contestant> contestants;
  for (const MpiStyle style : kMpiStyles) {
    MpiNeighbors& halo =
        neighbors.emplace_back(std::vector{trade}, style.neighbors);
    MpiSum& sum = sums.emplace_back(style.sum);
    contestants.push_back(entry(
        Team::kMpi, [&halo] { halo.Start(); }, [&halo] { halo.Finish(); },
        [&sum](double share) { return sum(share); }));
  }
  auto halo = Must(PlanHalo<double>(
      world, {.axes = {{2, layers}, {1, side}, {1, side}}, .corners = true}));
  contestants.push_back(entry(
      Team::kPcomm, [&] { Must(halo.Start({p})); },
      [&] { Must(halo.Finish({p})); },
      [&](double share) { return Must(AllReduce(world, share, Sum())); }));
  Referee referee;
  for (const Contestant& contestant : contestants) {
    contestant.run(4);
    referee.Check(rr);
  }
  contestants.push_back(
      entry(Team::kFloor, [] {}, [] {}, [](double share) { return share; }));
  Hold("solver", absl::StrCat("cg, ", name, " ", size), contestants);
}

}  // namespace

void SolverRow(Group& world) {
  RaceHeat(world, "small", 22);
  RaceHeat(world, "large", 1024);
  RaceCg(world, "small", 6);
  RaceCg(world, "large", 64);
}

}  // namespace pcomm::race
