// Runs a pcomm_test's or pcomm_binary's ranks through a cluster's own launcher.

#ifndef PCOMM_TESTING_CLUSTER_H_
#define PCOMM_TESTING_CLUSTER_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/launch/options.h"

namespace pcomm::internal {

// Stands in an Outcome for the rank that failed, which only that launcher
// knows.
inline constexpr int kClusterLauncher = -1;

// What PCOMM_CLUSTER_LAUNCHER says, if anything.
std::string_view ClusterLauncher();

// Has that launcher execute `command` on the ranks and hosts of `options`, with
// its environment. Signals that end a process are passed on to the launcher.
absl::StatusOr<launch::Outcome> ExecuteOnCluster(
    const launch::Options& options, const std::vector<std::string>& command);

}  // namespace pcomm::internal

#endif  // PCOMM_TESTING_CLUSTER_H_
