// The argument check is the optional first stage of a collective. Its messages
// go up a tree, through a butterfly of the trees' tops, and down again:
//
//        top <======> top          topology.h gives the shape, which depends on
//       ^ | ^ |      ^ | ^ |       no argument, so ranks that disagree still
//       | v | v      | v | v       find each other.
//       children     children
//
// Each rank thus hears from all others, directly or not. Every message shows
// its sender's arguments, so no rank gets past the check unless all agree. Data
// of up to kSmallTransfer bytes rides on the same messages.
//
// A `Mover` has Send, Receive, Ignore, Combine and Copy. The planner is one,
// which takes slices and writes steps; the executor has one that takes memory
// and moves it at once.

#ifndef PCOMM_COLLECTIVE_ARGUMENT_CHECK_H_
#define PCOMM_COLLECTIVE_ARGUMENT_CHECK_H_

#include <cstddef>
#include <span>

#include "pcomm/collective/schedule.h"
#include "pcomm/collective/topology.h"

namespace pcomm::collective_internal {

// The children on this host read one post. `data_for(child)` gives what any
// other child is sent.
template <typename Data, typename DataFor, typename Mover>
void SendToChildren(const Topology& topology, Data data, DataFor data_for,
                    Mover& mover) {
  const std::span<const int> children = topology.check_node().children;
  const int local = topology.local_children();
  if (local > 0) mover.Send(children.front(), data, /*readers=*/local);
  for (const int child : children.subspan(local)) {
    mover.Send(child, topology.IsRemote(child) ? data_for(child) : data);
  }
}

// `in` is `out`, or does not overlap it. With no data, this is a barrier.
template <typename In, typename Out, typename Mover>
void CheckAndReduce(const Topology& topology, In in, Out out, Mover& mover) {
  const TreeNode& node = topology.check_node();
  for (const int child : node.children) {
    mover.Combine(child, Operand::kRight, in, out);
    in = out;
  }
  if (node.parent != kNobody) {
    mover.Send(node.parent, in);
    mover.Receive(node.parent, out);
  } else {
    for (const int partner : topology.partners()) {
      mover.Send(partner, in);
      // Both put the same operand first, and so get the same bits.
      mover.Combine(
          partner, partner < topology.rank() ? Operand::kLeft : Operand::kRight,
          in, out);
      in = out;
    }
    mover.Copy(in, out);
  }
  SendToChildren(topology, out, [&](int /*child*/) { return out; }, mover);
}

// A message is empty unless it goes from a rank that has the data to one that
// lacks it, or down the tree within a host.
template <typename Data, typename Mover>
void CheckAndBroadcast(const Topology& topology, Data data, int root,
                       Mover& mover) {
  const auto data_if = [&](bool wanted) { return wanted ? data : Data(); };
  const int rank = topology.rank();
  // The data comes up through this child, or starts here if this is the root.
  int origin = root;
  while (origin != kNobody && origin != rank &&
         topology.ParentOf(origin) != rank) {
    origin = topology.ParentOf(origin);
  }
  const TreeNode& node = topology.check_node();
  for (const int child : node.children) {
    mover.Receive(child, data_if(child == origin));
  }
  if (node.parent != kNobody) {
    mover.Send(node.parent, data_if(origin != kNobody));
    if (origin == kNobody) {
      mover.Receive(node.parent, data);
    } else {
      mover.Ignore(node.parent, data_if(!topology.IsRemote(node.parent)));
    }
  } else {
    const size_t distance = topology.own_top() ^ topology.TopOf(root);
    size_t bit = 1;
    for (const int partner : topology.partners()) {
      mover.Send(partner, data_if(distance < bit));
      mover.Receive(partner, data_if((distance ^ bit) < bit));
      bit *= 2;
    }
  }
  SendToChildren(
      topology, data, [&](int child) { return data_if(child != origin); },
      mover);
}

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_ARGUMENT_CHECK_H_
