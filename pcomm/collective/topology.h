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
  bool IsRemote(int peer) const { return LocalRankOf(peer) == kNobody; }

  // Local ranks count the members on this host, in their order.
  int local_size() const { return local_size_; }
  int local_rank() const { return position_ - local_start_; }
  int LocalRankOf(int peer) const {
    const int local = placement_.PositionOf(peer) - local_start_;
    return local >= 0 && local < local_size_ ? local : kNobody;
  }
  int RankOfLocal(int local) const {
    return placement_.RankAt(local_start_ + local);
  }

  // Returns whether all hosts have equally many ranks.
  bool has_even_hosts() const { return placement_.has_even_hosts(); }

  // The argument check runs on a forest whose tops, a power of two in number,
  // form a butterfly. Only one rank of each host talks to other hosts.
  const TreeNode& check_node() const { return check_node_; }
  // The first so many children have consecutive local ranks.
  int local_children() const { return local_children_; }
  int ParentOf(int rank) const;
  // Returns the top that `rank` is or lies under. Tops are numbered in rank
  // order, and a top's n-th partner differs from it in bit n.
  size_t TopOf(int rank) const;
  size_t own_top() const { return own_top_; }
  int RankOfTop(size_t top) const {
    return placement_.RankAt(StartOfTree(static_cast<int>(top)));
  }
  std::span<const int> partners() const { return partners_; }

  // Returns the ranks as a torus, whose first rings stay within a host.
  std::span<const TorusRing> torus() const { return torus_; }

  // With even hosts, this is the rest of the torus, after those first rings.
  std::span<const TorusRing> torus_between_hosts() const {
    return torus().subspan(local_rings_);
  }

  // Returns the rank that lies so many `steps` after this one, or before it, in
  // a ring that enters each host once.
  int InRing(int steps) const;

  // A tree from `root` enters this host at its leader.
  int LeaderFrom(int root) const { return LeaderOf(HostOf(rank_), root); }

  // Returns a leader's place in the tree of all leaders. That is a chain if so
  // many `chunks` fill it, and is binary otherwise.
  TreeNode TreeOfLeaders(int root, size_t chunks) const;

 private:
  int HostOf(int rank) const {
    return placement_.HostAt(placement_.PositionOf(rank));
  }
  int LeaderOf(int host, int root) const {
    return host == HostOf(root) ? root
                                : placement_.RankAt(placement_.StartOf(host));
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
  int local_start_;
  int local_size_;
  int tops_;
  size_t own_top_ = 0;
  int local_children_ = 0;
  size_t local_rings_ = 0;
  std::vector<int> partners_;
  TreeNode check_node_;
  std::vector<TorusRing> torus_;
};

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_TOPOLOGY_H_
