#ifndef PCOMM_PEER_SPANNING_TREE_H_
#define PCOMM_PEER_SPANNING_TREE_H_

#include <span>
#include <vector>

namespace pcomm::internal {

// One member's part in a spanning tree that enters each host once. Each host
// has a leader: the root, or else its first member. The leaders form a binary
// tree.
struct Branch {
  int leader = 0;
  // The rest is for a leader only.
  int parent = -1;
  std::vector<int> children;
  std::vector<int> neighbours;  // The other members on its host.
};

// Members go by their index in `hosts`.
Branch BranchOf(std::span<const int> hosts, int root, int self);

}  // namespace pcomm::internal

#endif  // PCOMM_PEER_SPANNING_TREE_H_
