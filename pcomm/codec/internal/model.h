// What the predictor computes from the same element of the earlier messages,
// x1 (the newest), x2 and so on.
//
//   order 0      0
//   order 1      x1
//   integers     2 x1 - x2 at order 2, and 3 (x1 - x2) + x3 at order 3
//   floats       x1 + (c1 x1 + c2 (x1 - x2) + c3 (x1 - x3) + ...)
//
// A float keeps the bits of x1 where x1 equals x2, so that fixed boundaries
// cost nothing, and where the sum is NaN, whose bits differ between processors.

#ifndef PCOMM_CODEC_INTERNAL_MODEL_H_
#define PCOMM_CODEC_INTERNAL_MODEL_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "pcomm/codec/element_type.h"

// BUILD's flags follow the consumer's and undo these, unless they are forced.
#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ || __FLT_EVAL_METHOD__ == 2
#error "Both ends must predict alike: pcomm/codec needs IEEE arithmetic."
#endif

namespace pcomm::codec::internal {

static_assert(std::numeric_limits<double>::is_iec559);

inline constexpr size_t kMaxFloatOrder = 8;
inline constexpr size_t kMaxIntegerOrder = 3;

constexpr bool IsPredictedAsFloat(ElementType type) {
  return type == ElementType::kFloat32 || type == ElementType::kFloat64;
}

// How many earlier messages the predictor can use; zero if `type` has none.
constexpr size_t MaxOrder(ElementType type) {
  if (type == ElementType::kBytes || type == ElementType::kFloat16) return 0;
  return IsPredictedAsFloat(type) ? kMaxFloatOrder : kMaxIntegerOrder;
}

struct Model {
  size_t order = 0;
  // c1, c2, ... as an array of the element type; zero where unused.
  std::array<uint8_t, kMaxFloatOrder * sizeof(double)> coefficients = {};

  bool operator==(const Model&) const = default;
};

}  // namespace pcomm::codec::internal

#endif  // PCOMM_CODEC_INTERNAL_MODEL_H_
