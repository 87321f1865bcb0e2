// This is the untyped half of pcomm/collectives.h, which runs the blocking
// calls.

#ifndef PCOMM_COLLECTIVE_CALL_H_
#define PCOMM_COLLECTIVE_CALL_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/collective/args.h"
#include "pcomm/collective/buffers.h"
#include "pcomm/collective/erased.h"
#include "pcomm/core/group.h"
#include "pcomm/core/handle.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::collective_internal {

// Holds a caller's arguments, which nothing has checked yet.
struct CollectiveCall {
  Collective collective;
  const ElementType& type;
  CollectiveBuffers buffers = {};
  int root = 0;
  Reducer reducer = {};
  BlockLayout in_blocks = {};
  BlockLayout out_blocks = {};
  // Without the check, what a rank can see to be wrong by itself fails only its
  // own call.
  ArgumentCheck check = ArgumentCheck::kRun;
};

// Validates the call and runs it. Any error fails the group's collectives.
absl::Status Perform(GroupState* group, const CollectiveCall& call,
                     const Deadline& deadline);

// Returns the group of the members that pass the same color, in the order of
// their keys.
absl::StatusOr<internal::Handle<GroupState>> SplitGroup(
    GroupState* group, int color, int64_t key, const Deadline& deadline);

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_CALL_H_
