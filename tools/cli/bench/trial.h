// One measurement with made-up messages. Each is written in full by its sender
// and checked in full by its receiver, so that its bytes really move.

#ifndef PCOMM_TOOLS_CLI_BENCH_TRIAL_H_
#define PCOMM_TOOLS_CLI_BENCH_TRIAL_H_

#include <cstddef>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/pcomm.h"

namespace pcomm::cli {

struct Trial {
  enum Kind {
    kPingPong,  // Each message is answered with one of its size.
    kStream,    // Only the end of a batch is answered.
  };

  Kind kind;
  size_t bytes;
  int depth;
};

// Returns the seconds per message, one way, measured over `seconds` at least.
absl::StatusOr<double> LeadTrial(Group& world, Rank peer, const Trial& trial,
                                 double seconds);

// The peer's part.
absl::Status FollowTrial(Group& world, Rank leader, const Trial& trial);

}  // namespace pcomm::cli

#endif  // PCOMM_TOOLS_CLI_BENCH_TRIAL_H_
