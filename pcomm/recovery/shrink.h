// This is the untyped half of pcomm/shrink.h, which has the contracts. It
// follows the rules of core/handle.h.

#ifndef PCOMM_RECOVERY_SHRINK_H_
#define PCOMM_RECOVERY_SHRINK_H_

#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "pcomm/base/rank.h"
#include "pcomm/core/group.h"
#include "pcomm/core/handle.h"
#include "pcomm/peer/group_kind.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::recovery_internal {

// Fails the group's collectives and ends its waits, on every member.
absl::Status RevokeGroup(internal::GroupState* group, const absl::Status& cause,
                         internal::RevocationScope scope);

struct ShrunkGroup {
  internal::Handle<internal::GroupState> group;
  std::vector<Rank> lost;
};

absl::StatusOr<ShrunkGroup> ShrinkGroup(internal::GroupState* group,
                                        bool with_subgroups,
                                        absl::Duration evict_after,
                                        const internal::Deadline& deadline);

}  // namespace pcomm::recovery_internal

#endif  // PCOMM_RECOVERY_SHRINK_H_
