#ifndef PCOMM_COLLECTIVE_BUFFERS_H_
#define PCOMM_COLLECTIVE_BUFFERS_H_

#include "pcomm/collective/erased.h"
#include "pcomm/datatype/datatype.h"

namespace pcomm::collective_internal {

// Holds the caller's memory for one run. The input and the output may overlap
// in any way. A broadcast passes its data as both.
struct CollectiveBuffers {
  ConstByteSpan in = {};
  ByteSpan out = {};
  // An exclusive scan starts with this element, if any.
  const void* initial = nullptr;

  // With a layout, a span gives only the base of a view, and its size.
  const internal::Datatype* in_layout = nullptr;
  const internal::Datatype* out_layout = nullptr;
};

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_BUFFERS_H_
