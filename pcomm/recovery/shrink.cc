#include "pcomm/recovery/shrink.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "pcomm/access.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective/context.h"
#include "pcomm/core/countdown.h"
#include "pcomm/core/handles.h"
#include "pcomm/recovery/agreement.h"

namespace pcomm {
namespace {

using internal::Access;

// The same on all members, whatever groups they had made when the failure came.
absl::StatusOr<Group> TwinOf(Group& group, std::string_view purpose) {
  PCOMM_ASSIGN_OR_RETURN(
      auto twin, internal::NewTwin(Access::StateOf(group).get(), purpose));
  return Access::Make<Group>(std::move(twin));
}

absl::Status EndWaitsIn(Group& group) {
  const absl::Status cause =
      absl::AbortedError("a member has given the group up; call Shrink");
  PCOMM_ASSIGN_OR_RETURN(collective_internal::CollectiveContext* const context,
                         collective_internal::CollectiveContext::Of(group));
  context->Fail("Shrink", cause).IgnoreError();
  internal::Revoke(*Access::StateOf(group), cause).IgnoreError();
  return absl::OkStatus();
}

absl::StatusOr<Survivors> GatherSurvivors(Group& group,
                                          const WaitOptions& wait) {
  PCOMM_ASSIGN_OR_RETURN(Group council, TwinOf(group, "agreement"));
  PCOMM_ASSIGN_OR_RETURN(Group parent, TwinOf(group, "survivors"));
  PCOMM_RETURN_IF_ERROR(EndWaitsIn(group));
  const internal::JobClock clock = internal::ClockOf(*Access::StateOf(council));
  internal::Countdown countdown(clock, wait);
  PCOMM_ASSIGN_OR_RETURN(std::vector<Rank> lost,
                         recovery_internal::AgreeOnTheLost(council, countdown));
  if (std::ranges::binary_search(lost, group.rank())) {
    return absl::UnavailableError("the others have taken this rank for failed");
  }
  std::vector<Rank> members;
  for (int rank = 0; rank < group.size(); ++rank) {
    if (!std::ranges::binary_search(lost, Rank(rank))) {
      members.emplace_back(rank);
    }
  }
  PCOMM_ASSIGN_OR_RETURN(Group shrunk, parent.Subgroup(members));
  return Survivors{std::move(shrunk), std::move(lost)};
}

}  // namespace

absl::StatusOr<Survivors> Shrink(Group& group, const WaitOptions& wait) {
  absl::StatusOr<Survivors> survivors = GatherSurvivors(group, wait);
  PCOMM_RETURN_IF_ERROR(internal::InContext("Shrink", survivors.status()));
  return survivors;
}

}  // namespace pcomm
