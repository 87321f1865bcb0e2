#include "pcomm/collective/collectives.h"

#include <vector>

#include "pcomm/collective/context.h"

namespace pcomm {

absl::StatusOr<Group> Split(Group& group, int color, const WaitOptions& wait) {
  std::vector<int> colors(group.size());
  PCOMM_RETURN_IF_ERROR(collective_internal::Perform(
      group,
      collective_internal::CallOf(collective_internal::Collective::kSplit,
                                  {&color, 1}, colors),
      wait));
  std::vector<Rank> members;
  for (int rank = 0; rank < group.size(); ++rank) {
    if (colors[rank] == color) members.emplace_back(rank);
  }
  // The parent is not `group`, whose members count its subgroups: a Split that
  // fails on only some of them would put those counts out of step.
  PCOMM_ASSIGN_OR_RETURN(collective_internal::CollectiveContext* const context,
                         collective_internal::CollectiveContext::Of(group));
  return context->group().Subgroup(members);
}

absl::Status Barrier(Group& group, const WaitOptions& wait) {
  return collective_internal::Perform(
      group,
      {collective_internal::Collective::kBarrier,
       collective_internal::ElementSignature::Of<char>()},
      wait);
}

}  // namespace pcomm
