#include "pcomm/collective/collectives.h"

#include <vector>

namespace pcomm {

absl::StatusOr<Group> Split(Group& group, int color, const WaitOptions& wait) {
  std::vector<int> colors(group.size());
  PCOMM_RETURN_IF_ERROR(collective_internal::Perform(
      group,
      collective_internal::RequestFor(collective_internal::Collective::kSplit,
                                      {&color, 1}, colors),
      wait));
  std::vector<Rank> members;
  for (int rank = 0; rank < group.size(); ++rank) {
    if (colors[rank] == color) members.emplace_back(rank);
  }
  return group.Subgroup(members);
}

absl::Status Barrier(Group& group, const WaitOptions& wait) {
  return collective_internal::Perform(
      group,
      {collective_internal::Collective::kBarrier,
       collective_internal::ElementType::Of<char>()},
      wait);
}

}  // namespace pcomm
