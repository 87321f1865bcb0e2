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

constexpr int kPasses = 7;
constexpr int kBatchesPerPass = 3;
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

// What one contestant has done in one case, over all passes so far.
struct Record {
  Team team;
  int repeats;
  std::vector<double> nanos = {};
};

struct Case {
  std::string fields;  // The row and the name, with a tab between them.
  std::vector<Record> records = {};
};

std::vector<Case>& CasesOfThisRow() {
  static auto* const cases = new std::vector<Case>();
  return *cases;
}

// Finds or adds the case, and warms its contestants up.
Case& Prepare(const std::string& fields,
              const std::vector<Contestant>& contestants) {
  std::vector<Case>& cases = CasesOfThisRow();
  const auto known = std::ranges::find(cases, fields, &Case::fields);
  if (known != cases.end()) {
    for (size_t i = 0; i < contestants.size(); ++i)
      TimeBatch(contestants[i], known->records[i].repeats);
    return *known;
  }
  Case& added = cases.emplace_back(Case{fields});
  for (const Contestant& contestant : contestants)
    added.records.push_back({contestant.team, RepeatsPerBatch(contestant)});
  return added;
}

void Print(Case& result) {
  constexpr std::array kTeams = {"pcomm", "mpi", "floor"};
  for (Record& record : result.records) {
    std::ranges::sort(record.nanos);
    absl::PrintF("result\t%s\t%s\t%.2f\n", result.fields,
                 kTeams[static_cast<int>(record.team)],
                 record.nanos[record.nanos.size() / 2]);
  }
}

}  // namespace

void Hold(std::string_view row, std::string_view name,
          const std::vector<Contestant>& contestants, int pieces) {
  Case& held = Prepare(absl::StrCat(row, "\t", name), contestants);
  for (int batch = 0; batch < kBatchesPerPass; ++batch) {
    for (size_t i = 0; i < contestants.size(); ++i) {
      Record& record = held.records[i];
      record.nanos.push_back(TimeBatch(contestants[i], record.repeats) /
                             record.repeats / pieces);
    }
  }
}

void RunRow(const std::function<void()>& hold_each_case) {
  for (int pass = 0; pass < kPasses; ++pass) hold_each_case();
  std::vector<Case> cases = std::exchange(CasesOfThisRow(), {});
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank != 0) return;
  std::ranges::for_each(cases, Print);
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
