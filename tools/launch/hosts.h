// Network namespaces that stand in for the machines of a cluster.

#ifndef PCOMM_TOOLS_LAUNCH_HOSTS_H_
#define PCOMM_TOOLS_LAUNCH_HOSTS_H_

#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/descriptor.h"

namespace pcomm::launch {

// Creates `hosts` network namespaces, joined by one bridge for each rail, and
// returns when traffic can flow. This process moves for good into a user
// namespace, with its own ids, and into the network namespace of the bridges.
// PermissionDenied if the system does not allow that.
absl::StatusOr<std::vector<internal::Descriptor>> CreateHosts(int hosts,
                                                              int rails);

// Listens on the abstract Unix socket `name` within `host`.
absl::StatusOr<internal::Descriptor> ListenInHost(
    const internal::Descriptor& host, std::string_view name);

// Moves this process to `host`, and into a mount namespace of its own where
// /sys/class/net lists that host's interfaces: UCX finds them there.
absl::Status EnterHost(const internal::Descriptor& host, int rails);

}  // namespace pcomm::launch

#endif  // PCOMM_TOOLS_LAUNCH_HOSTS_H_
