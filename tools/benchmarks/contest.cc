#include "tools/benchmarks/contest.h"

#include <mpi.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace pcomm::race {
namespace {

constexpr int kBatches = 21;
constexpr double kBatchNanos = 2e6;
constexpr int kLeastRepeats = 4;

// Rank 0's time, on every rank.
double TimeBatch(const Contestant& contestant, int repeats) {
  MPI_Barrier(MPI_COMM_WORLD);
  const auto start = std::chrono::steady_clock::now();
  contestant.run(repeats);
  double nanos = std::chrono::duration<double, std::nano>(
                     std::chrono::steady_clock::now() - start)
                     .count();
  MPI_Bcast(&nanos, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  return nanos;
}

// Also warms the contestant up.
int RepeatsPerBatch(const Contestant& contestant) {
  int repeats = kLeastRepeats;
  TimeBatch(contestant, repeats);
  while (std::min(TimeBatch(contestant, repeats),
                  TimeBatch(contestant, repeats)) < kBatchNanos) {
    repeats *= 2;
  }
  return repeats;
}

}  // namespace

void Hold(std::string_view row, std::string_view name,
          const std::vector<Contestant>& contestants, int pieces) {
  std::vector<int> repeats(contestants.size());
  std::ranges::transform(contestants, repeats.begin(), RepeatsPerBatch);
  std::vector<std::array<double, kBatches>> nanos(contestants.size());
  for (int batch = 0; batch < kBatches; ++batch) {
    for (size_t i = 0; i < contestants.size(); ++i) {
      nanos[i][batch] =
          TimeBatch(contestants[i], repeats[i]) / repeats[i] / pieces;
    }
  }
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank != 0) return;
  constexpr std::array kTeams = {"pcomm", "mpi", "floor"};
  for (size_t i = 0; i < contestants.size(); ++i) {
    std::ranges::sort(nanos[i]);
    absl::PrintF("result\t%s\t%s\t%s\t%.2f\n", row, name,
                 kTeams[static_cast<int>(contestants[i].team)],
                 nanos[i][kBatches / 2]);
  }
  std::fflush(stdout);
}

std::string SizeName(size_t bytes) {
  if (bytes >= 1 << 20) return absl::StrCat(bytes >> 20, " MiB");
  if (bytes >= 1 << 10) return absl::StrCat(bytes >> 10, " KiB");
  return absl::StrCat(bytes, " B");
}

void Abort(const absl::Status& status) {
  absl::FPrintF(stderr, "race: %s\n", status.ToString());
  MPI_Abort(MPI_COMM_WORLD, 1);
  std::abort();
}

}  // namespace pcomm::race
