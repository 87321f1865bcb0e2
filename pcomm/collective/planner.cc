// Barrier and broadcast, and what all the algorithms share.

#include "pcomm/collective/planner.h"

#include <cstring>

#include "pcomm/collective/meeting.h"

namespace pcomm::collective_internal {

void Planner::Move(ConstBytes from, Bytes to) {
  if (from.data() == to.data() || to.empty()) return;
  std::memmove(to.data(), from.data(), to.size());
}

ConstBytes Planner::Align(ConstBytes in, Bytes out) {
  if (!Overlap(in, out)) return in;
  Move(in, out);
  return out;
}

void Planner::Barrier() {
  if (!met_) ReduceInMeeting({}, {});
}

void Planner::Broadcast(Bytes data, int root) {
  if (data.size() <= kSmallTransfer) {
    MeetAndBroadcast(topology_, data, root, *this);
    return EndMeeting();
  }
  Barrier();
  const Family family =
      topology_.TreeFrom(root, schedule_.CountChunks(data.size()));
  if (family.parent != kNobody) Receive(family.parent, data);
  for (const int child : family.children) Send(child, data);
  schedule_.EndRound();
}

void Planner::ReduceInMeeting(ConstBytes in, Bytes out) {
  MeetAndReduce(topology_, in, out, *this);
  EndMeeting();
}

void Planner::EndMeeting() {
  schedule_.EndRound();
  met_ = true;
}

}  // namespace pcomm::collective_internal
