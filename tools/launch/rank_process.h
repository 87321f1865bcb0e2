// Turns a freshly forked process into a rank.

#ifndef PCOMM_TOOLS_LAUNCH_RANK_PROCESS_H_
#define PCOMM_TOOLS_LAUNCH_RANK_PROCESS_H_

#include <sys/resource.h>
#include <sys/types.h>

#include <csignal>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/descriptor.h"
#include "tools/launch/options.h"

namespace pcomm::launch {

// Returns the rank's exit code, or why it could not start.
using Program = std::function<absl::StatusOr<int>(int rank)>;

using Variables = std::vector<std::pair<std::string, std::string>>;

// Of two values for one name, the later counts.
absl::Status SetEnvironment(const Variables& variables);

// What the launcher changes for itself, and ranks get back.
struct Inheritance {
  static Inheritance OfThisThread();

  sigset_t signal_mask;
  struct sigaction on_child_exit;
  rlimit descriptor_limit;
  // This is the caller's process group if its input is its terminal, or else 0.
  pid_t terminal_group;
};

struct RankSetup {
  int rank;
  pid_t supervisor;
  std::string socket_name;
  internal::Descriptor out;
  internal::Descriptor error;
};

// Gives this process its process group, its streams and environment, and
// ties its life to the supervisor's.
absl::Status BecomeRank(const Options& options, const Inheritance& inheritance,
                        RankSetup setup);

}  // namespace pcomm::launch

#endif  // PCOMM_TOOLS_LAUNCH_RANK_PROCESS_H_
