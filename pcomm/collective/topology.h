// A topology says who talks to whom, given which ranks share a host.

#ifndef PCOMM_COLLECTIVE_TOPOLOGY_H_
#define PCOMM_COLLECTIVE_TOPOLOGY_H_

#include <cstddef>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "pcomm/collective/placement.h"

namespace pcomm::collective_internal {

inline constexpr int kNobody = -1;

// Describes a rank's place in a tree.
struct TreeNode {
  int parent = kNobody;
  // A tree is made for each broadcast, which must not allocate.
  absl::InlinedVector<int, 4> children;
};

// Describes a rank's place in one ring of a torus.
struct TorusRing {
  int size;
  int position;
  int next;
  int previous;
};

// Holds one rank's view, which never changes.
class Topology {
 public:
  // `host_of` has a number for each rank, equal for those that share a host.
  Topology(int rank, std::span<const int> host_of);

  int rank() const { return rank_; }
  int size() const { return placement_.size(); }
  bool spans_hosts() const { return placement_.hosts() > 1; }
  bool IsRemote(int peer) const { return HostOf(peer) != HostOf(rank_); }

  // The argument check runs on a forest whose tops, a power of two in number,
  // form a butterfly. Only one rank of each host talks to other hosts.
  const TreeNode& check_node() const { return check_node_; }
  int ParentOf(int rank) const;
  // Returns the top that `rank` is or lies under. Tops are numbered in rank
  // order, and a top's n-th partner differs from it in bit n.
  size_t TopOf(int rank) const;
  std::span<const int> partners() const { return partners_; }

  // Returns the ranks as a torus, whose first rings stay within a host.
  std::span<const TorusRing> torus() const { return torus_; }

  // Returns the rank that lies so many `steps` after this one, or before it, in
  // a ring that enters each host once.
  int InRing(int steps) const;

  // Returns this rank's place in a tree that enters each host once. The tree
  // has chains where so many `chunks` fill them, and is binary elsewhere.
  TreeNode TreeFrom(int root, size_t chunks) const;

 private:
  int HostOf(int rank) const {
    return placement_.HostAt(placement_.PositionOf(rank));
  }
  // The trees of the check divide the positions into runs.
  int CountTrees() const;
  int StartOfTree(int tree) const;
  int TreeAt(int position) const;

  void PlanCheck();
  void PlanTorus();

  int rank_;
  Placement placement_;
  int position_;
  int tops_;
  std::vector<int> partners_;
  TreeNode check_node_;
  std::vector<TorusRing> torus_;
};

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_TOPOLOGY_H_
