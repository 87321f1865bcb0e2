#include "pcomm/recovery/shrink.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective/context.h"
#include "pcomm/core/group.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/named_call.h"
#include "pcomm/peer/group_kind.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/recovery/agreement.h"

namespace pcomm::recovery_internal {
namespace {

using internal::GroupKind;
using internal::GroupState;
using internal::Handle;

absl::StatusOr<ShrunkGroup> GatherSurvivors(
    GroupState& group, bool with_subgroups, absl::Duration evict_after,
    const internal::Deadline& deadline) {
  // Twins are the same on all members, whatever groups those had made when the
  // failure came.
  PCOMM_ASSIGN_OR_RETURN(const Handle<GroupState> council,
                         NewTwin(&group, "agreement", GroupKind::kRecovery));
  PCOMM_ASSIGN_OR_RETURN(const Handle<GroupState> parent,
                         NewTwin(&group, "survivors", GroupKind::kRecovery));
  // A member that waits in a transfer with a hung rank has to come too.
  PCOMM_RETURN_IF_ERROR(RevokeGroup(
      &group,
      absl::AbortedError("a member has given the group up; call Shrink"),
      {.subgroups = with_subgroups,
       .transfers = evict_after != absl::InfiniteDuration()}));

  PCOMM_ASSIGN_OR_RETURN(Verdict verdict,
                         Agree(*council, {}, evict_after, deadline));
  std::vector<Rank>& lost = verdict.lost;
  if (std::ranges::binary_search(lost, Rank(RankIn(&group)))) {
    return absl::UnavailableError("the others have taken this rank for failed");
  }
  std::vector<Rank> members;
  for (int rank = 0; rank < SizeOf(&group); ++rank) {
    if (!std::ranges::binary_search(lost, Rank(rank)))
      members.emplace_back(rank);
  }
  Succeed(group, *parent);
  PCOMM_ASSIGN_OR_RETURN(Handle<GroupState> shrunk,
                         NewSubgroup(parent.get(), members));
  return ShrunkGroup{std::move(shrunk), std::move(lost)};
}

}  // namespace

absl::Status RevokeGroup(GroupState* group, const absl::Status& cause,
                         internal::RevocationScope scope) {
  const internal::TracedCall traced(
      [&] { return internal::CallFacts{"Revoke", internal::SiteOf(group)}; });
  PCOMM_ASSIGN_OR_RETURN(collective_internal::CollectiveContext* const context,
                         collective_internal::CollectiveContext::Of(group));
  // This fails if the rank has left the job, or is a forked child.
  PCOMM_RETURN_IF_ERROR(NameOfCarrier(group, Rank(RankIn(group))).status());
  context->Fail("a collective", cause).IgnoreError();
  Revoke(*group, cause, scope).IgnoreError();
  return absl::OkStatus();
}

absl::StatusOr<ShrunkGroup> ShrinkGroup(GroupState* group, bool with_subgroups,
                                        absl::Duration evict_after,
                                        const internal::Deadline& deadline) {
  if (group == nullptr) return internal::MovedFromError("Group");
  const internal::NamedCall named(deadline, [&] {
    return internal::CallFacts{.name = "Shrink",
                               .site = internal::SiteOf(group),
                               .hides_channels = true};
  });
  if (evict_after < absl::Microseconds(1)) {
    return absl::InvalidArgumentError(
        absl::StrCat("evict_after must be a microsecond or more, not ",
                     absl::FormatDuration(evict_after)));
  }
  if (HasLeftAgreement(*group)) {
    return absl::FailedPreconditionError(
        "it has failed on this rank before, so the others count this rank as "
        "lost; "
        "leave the job");
  }
  absl::StatusOr<ShrunkGroup> shrunk =
      GatherSurvivors(*group, with_subgroups, evict_after, deadline);
  if (!shrunk.ok()) NoteLeftAgreement(*group);
  return shrunk;
}

}  // namespace pcomm::recovery_internal
