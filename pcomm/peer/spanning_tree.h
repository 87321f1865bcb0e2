// Multicast channels and messages to all travel along this tree, which enters
// each host once. Each host has a leader: the root, or else its first member.
// The leaders form a binary tree.
//
// Collectives have trees of their own, in collective/topology.h, because theirs
// are shaped by the size of the data and must be built without allocating.

#ifndef PCOMM_PEER_SPANNING_TREE_H_
#define PCOMM_PEER_SPANNING_TREE_H_

#include <span>
#include <vector>

namespace pcomm::internal {

// Describes one member's part in the tree.
struct Branch {
  int leader = 0;

  // Only a leader has the rest.
  int parent = -1;
  std::vector<int> children;
  std::vector<int> neighbours;  // These are the other members on its host.
};

// Members go by their index in `hosts`.
Branch BranchOf(std::span<const int> hosts, int root, int self);

}  // namespace pcomm::internal

#endif  // PCOMM_PEER_SPANNING_TREE_H_
