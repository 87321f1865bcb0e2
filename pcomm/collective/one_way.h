// Without the argument check, a small broadcast or reduction only needs the
// messages that lead from its root, or to it. So no rank waits for one that
// has nothing for it, and calls in a row overlap.
//
// A `Mover` is as in argument_check.h.

#ifndef PCOMM_COLLECTIVE_ONE_WAY_H_
#define PCOMM_COLLECTIVE_ONE_WAY_H_

#include <cstddef>

#include "pcomm/collective/schedule.h"
#include "pcomm/collective/topology.h"

namespace pcomm::collective_internal {

// Passes the data of this host's `leader` to the other ranks there.
template <typename Data, typename Mover>
void BroadcastOnHost(const Topology& topology, Data data, int leader,
                     Mover& mover) {
  if (leader != topology.rank()) return mover.Receive(leader, data);
  if (topology.local_size() > 1)
    mover.Send(topology.RankOfLocal(0), data, topology.local_size());
}

// Takes those messages of CheckAndReduce on which the root's result depends,
// and so gives the same bits. `out` is scratch on the other ranks.
template <typename In, typename Out, typename Mover>
void ReduceTowards(const Topology& topology, In in, Out out, int root,
                   Mover& mover) {
  const int rank = topology.rank();
  const size_t tree = topology.TopOf(root);
  const int top = topology.RankOfTop(tree);
  const TreeNode& node = topology.check_node();
  for (const int child : node.children) {
    mover.Combine(child, Operand::kRight, in, out);
    in = out;
  }
  if (node.parent != kNobody) {
    mover.Send(node.parent, in);
    if (rank == root) mover.Receive(top, out);
    return;
  }
  size_t distance = topology.own_top() ^ tree;
  for (const int partner : topology.partners()) {
    if (distance % 2 == 1) return mover.Send(partner, in);
    mover.Combine(partner, partner < rank ? Operand::kLeft : Operand::kRight,
                  in, out);
    in = out;
    distance /= 2;
  }
  rank == root ? mover.Copy(in, out) : mover.Send(root, in);
}

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_ONE_WAY_H_
