// The untyped half of collectives.h.

#ifndef PCOMM_COLLECTIVE_REQUEST_H_
#define PCOMM_COLLECTIVE_REQUEST_H_

#include <cstddef>
#include <span>

#include "absl/status/status.h"
#include "pcomm/base/options.h"
#include "pcomm/collective/erased.h"
#include "pcomm/collective/purpose.h"
#include "pcomm/group.h"

namespace pcomm::collective_internal {

// A caller's arguments, unchecked.
struct Request {
  Collective collective;
  const ElementSignature& type;
  ConstBytes in = {};
  Bytes out = {};
  int root = 0;
  Reducer reducer = {};
  std::span<const size_t> in_counts = {};
  std::span<const size_t> out_counts = {};
  const void* initial = nullptr;  // An element, for an exclusive scan.
};

absl::Status Perform(Group& group, const Request& request,
                     const WaitOptions& wait);

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_REQUEST_H_
