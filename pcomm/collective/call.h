// This is the untyped half of pcomm/collectives.h, which runs the blocking
// calls.

#ifndef PCOMM_COLLECTIVE_CALL_H_
#define PCOMM_COLLECTIVE_CALL_H_

#include <cstddef>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/collective/args.h"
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
  ConstByteSpan in = {};
  ByteSpan out = {};
  int root = 0;
  Reducer reducer = {};
  std::span<const size_t> in_counts = {};
  std::span<const size_t> out_counts = {};
  const void* initial = nullptr;  // An exclusive scan reads one element here.
};

// Validates the call and runs it, with the argument check. Any error fails the
// group's collectives.
absl::Status Perform(GroupState* group, const CollectiveCall& call,
                     const Deadline& deadline);

// Returns the group of the members that pass the same color.
absl::StatusOr<internal::Handle<GroupState>> SplitGroup(
    GroupState* group, int color, const Deadline& deadline);

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_CALL_H_
