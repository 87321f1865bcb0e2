// A job can go on after ranks have failed. docs/failures.md is the manual.
//
//   absl::Status status = Solve(group);
//   while (absl::IsUnavailable(status) || absl::IsAborted(status)) {
//     PCOMM_ASSIGN_OR_RETURN(pcomm::Survivors survivors, pcomm::Shrink(group));
//     group = std::move(survivors.group);
//     status = Solve(group);
//   }

#ifndef PCOMM_SHRINK_H_
#define PCOMM_SHRINK_H_

#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "pcomm/access.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/options.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/group.h"
#include "pcomm/recovery/shrink.h"

namespace pcomm {

struct RevokeOptions {
  // This also revokes every group that was made from the group, at any depth,
  // and their multicast channels and its own.
  bool subgroups = false;
};

// Fails the group for good, on every member, and does not wait. Its collectives
// and halo plans, and each call on its channels or tagged messages that would
// wait, give Aborted unless they have failed before. Any member may call it,
// from any thread or handler, any number of times.
inline absl::Status Revoke(Group& group, const RevokeOptions& options = {}) {
  return recovery_internal::RevokeGroup(
      internal::StateOf(group),
      absl::AbortedError("a member has revoked the group"),
      {.subgroups = options.subgroups});
}

struct ShrinkOptions {
  // This revokes the old group as RevokeOptions::subgroups does.
  bool subgroups = false;

  // A member that does not take part for this long is evicted. It counts as
  // lost, and its own calls fail with FailedPrecondition once it makes any
  // again. Every member must pass the same limit. By default, no rank is
  // evicted.
  absl::Duration evict_after = absl::InfiniteDuration();
};

struct [[nodiscard]] Survivors {
  // Its members keep their order.
  Group group;

  // These are the other members, by their ranks in the old group, in ascending
  // order.
  std::vector<Rank> lost;
};

// Revokes `group`, so that the other members come too. It then waits until each
// has called it, has failed, has left the job or has dropped the group. All
// that return OK get the same result, whoever fails meanwhile. A member that
// fails after its call began may be in the new group, whose calls then fail in
// turn.
//
// A rank on which the call fails, by a timeout for one, counts as lost, and
// should leave the job.
//
// This is a template only so that `Shrink(group, {})` means the form below.
template <typename = void>
absl::StatusOr<Survivors> Shrink(Group& group, const ShrinkOptions& options,
                                 const WaitOptions& wait = {}) {
  absl::StatusOr<recovery_internal::ShrunkGroup> shrunk =
      recovery_internal::ShrinkGroup(internal::StateOf(group),
                                     options.subgroups, options.evict_after,
                                     wait);
  PCOMM_RETURN_IF_ERROR(internal::InContext("Shrink", shrunk.status()));
  return Survivors{internal::Access::Make<Group>(std::move(shrunk->group)),
                   std::move(shrunk->lost)};
}

inline absl::StatusOr<Survivors> Shrink(Group& group,
                                        const WaitOptions& wait = {}) {
  return Shrink(group, ShrinkOptions(), wait);
}

}  // namespace pcomm

#endif  // PCOMM_SHRINK_H_
