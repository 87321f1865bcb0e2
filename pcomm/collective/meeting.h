// The meeting with which every collective begins; topology.h has its shape.
//
// In it each rank hears from all others, directly or not. As each message shows
// its sender's purpose, nobody gets past it unless all agree. Small data rides
// on it.
//
// A `Mover` has Send, Receive, Combine and Copy. It either writes them into a
// schedule, or carries them out at once.

#ifndef PCOMM_COLLECTIVE_MEETING_H_
#define PCOMM_COLLECTIVE_MEETING_H_

#include <cstddef>

#include "pcomm/collective/erased.h"
#include "pcomm/collective/schedule.h"
#include "pcomm/collective/topology.h"

namespace pcomm::collective_internal {

// `in` is `out`, or does not overlap it. With no data, it is a barrier.
template <typename Mover>
void MeetAndReduce(const Topology& topology, ConstBytes in, Bytes out,
                   Mover& mover) {
  const Family& family = topology.family();
  for (const int child : family.children) {
    mover.Combine(child, Operand::kRight, in, out);
    in = out;
  }
  if (family.parent != kNobody) {
    mover.Send(family.parent, in);
    mover.Receive(family.parent, out);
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
  for (const int child : family.children) mover.Send(child, out);
}

// A message is empty unless it goes from a rank that has the data to one that
// lacks it.
template <typename Mover>
void MeetAndBroadcast(const Topology& topology, Bytes data, int root,
                      Mover& mover) {
  const auto data_if = [&](bool wanted) { return wanted ? data : Bytes(); };
  const int rank = topology.rank();
  // The child through which the data comes up, or this rank if it is the root.
  int origin = root;
  while (origin != kNobody && origin != rank &&
         topology.ParentOf(origin) != rank) {
    origin = topology.ParentOf(origin);
  }
  const Family& family = topology.family();
  for (const int child : family.children) {
    mover.Receive(child, data_if(child == origin));
  }
  if (family.parent != kNobody) {
    mover.Send(family.parent, data_if(origin != kNobody));
    mover.Receive(family.parent, data_if(origin == kNobody));
  } else {
    const size_t distance = topology.TopOf(rank) ^ topology.TopOf(root);
    size_t bit = 1;
    for (const int partner : topology.partners()) {
      mover.Send(partner, data_if(distance < bit));
      mover.Receive(partner, data_if((distance ^ bit) < bit));
      bit *= 2;
    }
  }
  for (const int child : family.children) {
    mover.Send(child, data_if(child != origin));
  }
}

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_MEETING_H_
