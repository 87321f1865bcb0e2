// How a pcomm_test or pcomm_binary that is started bare becomes its own
// launcher.

#ifndef PCOMM_TESTING_SELF_LAUNCH_H_
#define PCOMM_TESTING_SELF_LAUNCH_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/launch/options.h"

namespace pcomm::internal {

// The target's `ranks` and `hosts`, from layout.cc.
extern const int kDeclaredRanks;
extern const int kDeclaredHosts;

// Runs this program on the declared ranks and hosts, with the `arguments` that
// follow its name: through the cluster's launcher if one is named, or else on
// this machine. Where the system forbids hosts, it says so, and has the
// ranks use UCX over loopback.
absl::StatusOr<launch::Outcome> LaunchSelf(launch::Options options,
                                           std::vector<std::string> arguments);

}  // namespace pcomm::internal

#endif  // PCOMM_TESTING_SELF_LAUNCH_H_
