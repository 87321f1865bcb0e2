// This file has the names that all of the untyped collectives share.

#ifndef PCOMM_COLLECTIVE_ERASED_H_
#define PCOMM_COLLECTIVE_ERASED_H_

#include <cstddef>
#include <functional>
#include <span>

#include "pcomm/core/handle.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/reduction/reducer.h"

namespace pcomm::collective_internal {

using internal::Deadline;
using internal::ElementType;
using internal::GroupState;
using internal::kDoNotWait;

inline bool Overlap(ConstByteSpan a, ConstByteSpan b) {
  const std::less<> before;
  return before(a.data(), b.data() + b.size()) &&
         before(b.data(), a.data() + a.size());
}

template <typename Range>
ByteSpan BytesOf(Range& range) {
  return std::as_writable_bytes(std::span(range));
}

// A longer name of a type is cut in messages.
inline constexpr size_t kLongestTypeName = 192;

// Says how an array is cut into a block for each rank, in elements. Without
// displacements the blocks follow each other.
struct BlockLayout {
  std::span<const size_t> counts = {};
  std::span<const size_t> displacements = {};
};

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_ERASED_H_
