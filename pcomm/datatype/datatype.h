// A caller's elements, without their type.

#ifndef PCOMM_DATATYPE_DATATYPE_H_
#define PCOMM_DATATYPE_DATATYPE_H_

#include <cstddef>
#include <span>
#include <vector>

#include "absl/status/statusor.h"

namespace pcomm {

// One dimension of a strided view, in elements.
struct ViewAxis {
  size_t count = 0;
  size_t stride = 1;
};

namespace internal {

// Where bytes lie that are not in one piece: a list, or equal runs along axes.
struct Scatter {
  std::vector<std::span<std::byte>> pieces = {};
  size_t run = 0;                   // 0 for a list.
  std::vector<ViewAxis> axes = {};  // Outermost first, with strides in bytes.
  size_t size = 0;
};

// InvalidArgument if an element would lie outside the `available` ones.
absl::StatusOr<Scatter> StridedScatter(std::span<const ViewAxis> axes,
                                       size_t element_size, size_t available);

// Borrowed. A sender's are never written to.
struct Bytes {
  std::byte* data = nullptr;
  size_t size = 0;
  const Scatter* scatter = nullptr;
};

}  // namespace internal
}  // namespace pcomm

#endif  // PCOMM_DATATYPE_DATATYPE_H_
