#include "pcomm/engine/tree.h"

#include <cstddef>

#include "absl/container/flat_hash_map.h"

namespace pcomm::internal {

Branch BranchOf(std::span<const int> hosts, int root, int self) {
  std::vector<int> gateways = {root};
  absl::flat_hash_map<int, size_t> order = {{hosts[root], 0}};
  Branch branch;
  for (int member = 0; member < static_cast<int>(hosts.size()); ++member) {
    if (order.try_emplace(hosts[member], gateways.size()).second) {
      gateways.push_back(member);
    }
    if (hosts[member] == hosts[self] && member != self) {
      branch.neighbours.push_back(member);
    }
  }
  const size_t own = order[hosts[self]];
  branch.gateway = gateways[own];
  if (branch.gateway != self) return {branch.gateway, -1, {}, {}};
  if (own > 0) branch.parent = gateways[(own - 1) / 2];
  for (const size_t child : {2 * own + 1, 2 * own + 2}) {
    if (child < gateways.size()) branch.children.push_back(gateways[child]);
  }
  return branch;
}

}  // namespace pcomm::internal
