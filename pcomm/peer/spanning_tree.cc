#include "pcomm/peer/spanning_tree.h"

#include <cstddef>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace pcomm::internal {

Branch BranchOf(std::span<const int> hosts, int root, int self) {
  std::vector<int> leaders = {root};
  absl::flat_hash_map<int, size_t> order = {{hosts[root], 0}};
  Branch branch;
  for (int member = 0; member < static_cast<int>(hosts.size()); ++member) {
    if (order.try_emplace(hosts[member], leaders.size()).second) {
      leaders.push_back(member);
    }
    if (hosts[member] == hosts[self] && member != self) {
      branch.neighbours.push_back(member);
    }
  }
  const size_t own = order[hosts[self]];
  branch.leader = leaders[own];
  if (branch.leader != self) return {branch.leader, -1, {}, {}};
  if (own > 0) branch.parent = leaders[(own - 1) / 2];
  for (const size_t child : {2 * own + 1, 2 * own + 2}) {
    if (child < leaders.size()) branch.children.push_back(leaders[child]);
  }
  return branch;
}

}  // namespace pcomm::internal
