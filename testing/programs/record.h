// What a rank saw, to be judged once it is known which faults struck.

#ifndef PCOMM_TESTING_PROGRAMS_RECORD_H_
#define PCOMM_TESTING_PROGRAMS_RECORD_H_

#include <cstddef>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "testing/programs/program.h"

namespace pcomm::programs {

struct Record {
  struct Outcome {
    size_t scene;
    absl::Status status;
    RankSet needed;  // The ranks whose loss can explain an error.
  };
  struct Shrinking {
    RankSet before;
    RankSet after;
  };

  std::vector<Outcome> outcomes;
  // By scene, and by round within that.
  std::map<std::pair<size_t, int>, Shrinking> shrinkings;
  // Of all that follows the last scene.
  absl::Status ending;
  // It dropped the job, being unable to play its part.
  bool quit = false;
  // It has dropped messages on purpose, which Leave may report as lost.
  bool has_dropped_traffic = false;
};

struct Casualties {
  RankSet killed;
  RankSet cut_off;  // From rank 0.
  RankSet short_of_memory;
};

// OK if the faults explain every error, and all shrank alike. `records` is by
// rank.
absl::Status Judge(const Program& program, std::span<const Record> records,
                   const Casualties& casualties);

}  // namespace pcomm::programs

#endif  // PCOMM_TESTING_PROGRAMS_RECORD_H_
