// Generated programs in the simulator.

#ifndef PCOMM_TESTING_PROGRAMS_SIMULATED_H_
#define PCOMM_TESTING_PROGRAMS_SIMULATED_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "testing/programs/program.h"

namespace pcomm::programs {

// What runs have come to, summed.
struct Tally {
  struct Parts {
    int64_t completed = 0;
    int64_t cut_short = 0;
  };

  std::string ToString() const;

  std::map<std::string_view, Parts> parts;  // By kind of scene.
  int64_t kills = 0;
  int64_t partitions = 0;
  int64_t shortages = 0;
  // Runs in which only a timeout ended a wait that a shortage had caused.
  int64_t stalled = 0;
  // Of when each part began and how it ended.
  uint32_t checksum = 0;
};

// Fails, naming the seed, unless the run agrees with the model. With `trace`,
// prints the program and each part's start to the standard error.
absl::Status RunSimulated(const Program& program, Tally& tally,
                          bool trace = false);

}  // namespace pcomm::programs

#endif  // PCOMM_TESTING_PROGRAMS_SIMULATED_H_
