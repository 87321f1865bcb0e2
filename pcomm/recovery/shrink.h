// Going on after ranks have failed. docs/failures.md is the manual.
//
//   absl::Status status = Solve(group);
//   while (absl::IsUnavailable(status) || absl::IsAborted(status)) {
//     PCOMM_ASSIGN_OR_RETURN(pcomm::Survivors survivors, pcomm::Shrink(group));
//     group = std::move(survivors.group);
//     status = Solve(group);
//   }

#ifndef PCOMM_RECOVERY_SHRINK_H_
#define PCOMM_RECOVERY_SHRINK_H_

#include <vector>

#include "absl/status/statusor.h"
#include "pcomm/base/options.h"
#include "pcomm/base/rank.h"
#include "pcomm/group.h"

namespace pcomm {

struct [[nodiscard]] Survivors {
  // In the order that they had.
  Group group;
  // The other members, by their ranks in the old group, in ascending order.
  std::vector<Rank> lost;
};

// Waits until each member of `group` has called it too, or has failed or left
// the job. All that return OK get the same result, whoever fails meanwhile. A
// member that fails after its call began may be in the new group, whose calls
// then fail in turn.
//
// It first fails the old group for good, on every member, so that the others
// come too: its collectives and halo plans, and each call on its channels or
// tagged messages that would wait, give Aborted unless they have failed before.
//
// A rank on which the call fails, by a timeout for one, must leave the job or
// end, since the others may be waiting for it.
absl::StatusOr<Survivors> Shrink(Group& group, const WaitOptions& wait = {});

}  // namespace pcomm

#endif  // PCOMM_RECOVERY_SHRINK_H_
