// This file has the scans of planner.h.

#include "pcomm/collective/planner.h"

namespace pcomm::collective_internal {

void Planner::InclusiveScan(Slice in, Slice out, int first_rank) {
  if (rank_ < first_rank) return;
  AlignInput(in, out);
  CheckArguments();
  in = PartialsOf(in);
  const Slice partials = widens() ? in : out;
  if (FillsAChain(partials.size)) {
    if (rank_ > first_rank) {
      Combine(rank_ - 1, Operand::kLeft, in, partials);
      in = partials;
    }
    if (rank_ + 1 < size_) Send(rank_ + 1, in);
    EndRound();
  } else {
    for (int distance = 1; distance < size_; distance *= 2) {
      if (rank_ + distance < size_) Send(rank_ + distance, in);
      if (rank_ - distance >= first_rank) {
        Combine(rank_ - distance, Operand::kLeft, in, partials, /*lags=*/true);
        in = partials;
      }
      EndRound();
    }
  }
  Finish(in, out, rank_ + 1 - first_rank);
}

// Moves every input up by one rank, and scans that.
void Planner::ExclusiveScan(Slice in, Slice out, bool has_initial) {
  AlignInput(in, out);
  CheckArguments();
  if (rank_ + 1 < size_) Send(rank_ + 1, in);
  if (rank_ > 0) Receive(rank_ - 1, out, /*lags=*/true);
  EndRound();
  if (rank_ == 0 && has_initial)
    AddLocal(StepKind::kRepeat, {BufferId::kInitial}, out);
  InclusiveScan(out, out, has_initial ? 0 : 1);
}

}  // namespace pcomm::collective_internal
