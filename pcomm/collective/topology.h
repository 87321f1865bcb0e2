// Who talks to whom, given which ranks share a host.

#ifndef PCOMM_COLLECTIVE_TOPOLOGY_H_
#define PCOMM_COLLECTIVE_TOPOLOGY_H_

#include <cstddef>
#include <span>
#include <vector>

#include "pcomm/collective/placement.h"

namespace pcomm::collective_internal {

inline constexpr int kNobody = -1;

// A rank's place in a tree.
struct Family {
  int parent = kNobody;
  std::vector<int> children;
};

// A rank's place in a ring.
struct Circle {
  int size;
  int position;
  int next;
  int previous;
};

// One rank's view. Immutable.
class Topology {
 public:
  // `host_of` has a number for each rank, equal for those that share a host.
  Topology(int rank, std::span<const int> host_of);

  int rank() const { return rank_; }
  int size() const { return placement_.size(); }
  bool spans_hosts() const { return placement_.hosts() > 1; }
  bool IsRemote(int peer) const { return HostOf(peer) != HostOf(rank_); }

  // The meeting: a forest whose tops, a power of two in number, form a
  // butterfly. Only one rank of each host talks to other hosts. It depends on
  // no argument, so ranks that disagree still find each other.
  const Family& family() const { return family_; }
  int ParentOf(int rank) const;
  // Which top `rank` is or lies under. Tops are numbered in rank order, and a
  // top's n-th partner differs from it in bit n.
  size_t TopOf(int rank) const;
  std::span<const int> partners() const { return partners_; }

  // The ranks as a torus, those dimensions first that stay within a host.
  std::span<const Circle> torus() const { return torus_; }

  // The ranks in a ring that enters each host once. InRing gives the rank that
  // lies so many `steps` after this one, or before it.
  int InRing(int steps) const;

  // A tree that enters each host once, for a pipeline of so many chunks: chains
  // where the pipeline is long enough to fill them, and binary trees elsewhere.
  Family TreeFrom(int root, size_t chunks) const;

 private:
  int HostOf(int rank) const {
    return placement_.HostAt(placement_.PositionOf(rank));
  }
  // The trees of the meeting divide the positions into runs.
  int CountTrees() const;
  int StartOfTree(int tree) const;
  int TreeAt(int position) const;

  void PlanMeeting();
  void PlanTorus();

  int rank_;
  Placement placement_;
  int position_;
  int tops_;
  std::vector<int> partners_;
  Family family_;
  std::vector<Circle> torus_;
};

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_TOPOLOGY_H_
