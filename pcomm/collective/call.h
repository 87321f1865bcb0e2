// This is the untyped half of collectives.h, which runs the blocking calls.

#ifndef PCOMM_COLLECTIVE_CALL_H_
#define PCOMM_COLLECTIVE_CALL_H_

#include <cstddef>
#include <span>

#include "absl/status/status.h"
#include "pcomm/base/options.h"
#include "pcomm/collective/args.h"
#include "pcomm/collective/erased.h"
#include "pcomm/group.h"

namespace pcomm::collective_internal {

// Holds a caller's arguments, which nothing has checked yet.
struct CollectiveCall {
  Collective collective;
  const ElementSignature& type;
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
absl::Status Perform(Group& group, const CollectiveCall& call,
                     const WaitOptions& wait);

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_CALL_H_
