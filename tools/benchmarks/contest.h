// Times contestants against each other within the same processes.

#ifndef PCOMM_TOOLS_BENCHMARKS_CONTEST_H_
#define PCOMM_TOOLS_BENCHMARKS_CONTEST_H_

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/base/optimization.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace pcomm::race {

enum class Team { kPcomm, kMpi, kFloor };

struct Contestant {
  Team team;
  // Does the work so many times. Every rank calls it; rank 0's time counts.
  std::function<void(int)> run;
};

// Calls the function in several passes, so that all cases meet the same
// placements of a virtual machine's cores. Rank 0 then prints a line of
// tab-separated fields for each contestant of each case: "result", the row, the
// case's name, the team, and the median batch in nanoseconds per piece of work.
void RunRow(const std::function<void()>& hold_each_case);

// Lets the contestants take turns in a few short batches. One repeat has so
// many `pieces` of work. Each pass must bring the same contestants.
void Hold(std::string_view row, std::string_view name,
          const std::vector<Contestant>& contestants, int pieces = 1);

// "8 B", "64 KiB".
std::string SizeName(size_t bytes);

// End the race on an error.
[[noreturn]] void Abort(const absl::Status& status);
inline void Must(const absl::Status& status) {
  if (ABSL_PREDICT_FALSE(!status.ok())) Abort(status);
}
template <typename T>
T Must(absl::StatusOr<T>&& result) {
  Must(result.status());
  return *std::move(result);
}

}  // namespace pcomm::race

#endif  // PCOMM_TOOLS_BENCHMARKS_CONTEST_H_
