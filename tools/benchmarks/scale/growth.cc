// Prints what a rank costs in simulated jobs of 10, 100 and 1,000 ranks, ten to
// a host. Each opens a channel to its right neighbour, and joins all-reduces.

#include <algorithm>
#include <cstdio>
#include <numeric>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "pcomm/pcomm.h"
#include "pcomm/testing/simulator.h"
#include "tools/benchmarks/scale/usage.h"

namespace pcomm::scale {
namespace {

constexpr int kRanksPerHost = 10;
// So long that the time of the calls themselves does not count.
constexpr absl::Duration kLatency = absl::Milliseconds(10);

// Sets `heap` to the bytes of all ranks together, while all are at work.
absl::StatusOr<testing::SimulationReport> Simulate(int ranks, int sums,
                                                   double& heap) {
  const double before = HeapBytes();
  const auto program = [&](Job& job) {
    Group& world = job.world();
    const int rank = world.rank().value();
    PCOMM_ASSIGN_OR_RETURN(
        auto out, world.OpenSender<int>(Rank((rank + 1) % ranks), "east",
                                        {.capacity = 1}));
    PCOMM_ASSIGN_OR_RETURN(
        auto in,
        world.OpenReceiver<int>(Rank((rank + ranks - 1) % ranks), "east"));
    PCOMM_RETURN_IF_ERROR(out.Send({&rank, 1}));
    PCOMM_RETURN_IF_ERROR(in.Receive().status());
    for (int sum = 0; sum < sums; ++sum) {
      PCOMM_RETURN_IF_ERROR(AllReduce(world, rank, Sum()).status());
      if (rank == 0 && sum == 1) heap = HeapBytes() - before;
    }
    return absl::OkStatus();
  };
  return testing::Simulate({.ranks = ranks,
                            .hosts = ranks / kRanksPerHost,
                            .latency = kLatency,
                            .jitter = false},
                           program);
}

template <typename Count>
std::string MeanAndMost(const std::vector<Count>& counts) {
  return absl::StrFormat("%.1f, %d",
                         std::reduce(counts.begin(), counts.end(), 0.0) /
                             static_cast<double>(counts.size()),
                         std::ranges::max(counts));
}

absl::Status PrintGrowth() {
  constexpr int kSums = 3;
  constexpr int kMoreSums = 16;
  absl::PrintF("%6s %26s %26s %16s %18s\n", "ranks", "connections: mean, most",
               "own messages: mean, most", "heap bytes", "all-reduce rounds");
  for (const int ranks : {10, 100, 1000}) {
    double heap = 0;
    PCOMM_ASSIGN_OR_RETURN(const auto longer,
                           Simulate(ranks, kSums + kMoreSums, heap));
    PCOMM_ASSIGN_OR_RETURN(const auto run, Simulate(ranks, kSums, heap));
    absl::PrintF(
        "%6d %26s %26s %16.0f %18.1f\n", ranks, MeanAndMost(run.connections),
        MeanAndMost(run.control_messages), heap / ranks,
        absl::FDivDuration(longer.elapsed - run.elapsed, kMoreSums * kLatency));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace pcomm::scale

int main() {
  const absl::Status status = pcomm::scale::PrintGrowth();
  if (!status.ok()) absl::FPrintF(stderr, "growth: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
