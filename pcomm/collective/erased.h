// This file describes elements and reductions without their C++ types, so that
// everything below the public templates is compiled once.

#ifndef PCOMM_COLLECTIVE_ERASED_H_
#define PCOMM_COLLECTIVE_ERASED_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <span>
#include <type_traits>
#include <utility>

#include "pcomm/core/group.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::collective_internal {

using internal::Deadline;
using internal::ElementType;
using internal::GroupState;
using internal::kDoNotWait;

using ByteSpan = std::span<std::byte>;
using ConstByteSpan = std::span<const std::byte>;

inline bool Overlap(ConstByteSpan a, ConstByteSpan b) {
  const std::less<> before;
  return before(a.data(), b.data() + b.size()) &&
         before(b.data(), a.data() + a.size());
}

// Names the element type of anything that converts to a std::span.
template <typename Range>
using ElementOf =
    typename decltype(std::span(std::declval<Range&>()))::element_type;

template <typename Range>
ByteSpan BytesOf(Range& range) {
  static_assert(!std::is_const_v<ElementOf<Range>>,
                "the output of a collective must be writable");
  return std::as_writable_bytes(std::span(range));
}

// A longer name of a type is cut in messages.
inline constexpr size_t kLongestTypeName = 192;

enum class Reduction : uint8_t { kNone, kSum, kMin, kMax, kCustom };

// An element is combined whole, so it has to fit one message.
inline constexpr size_t kLargestReducedElement = 32 << 10;

// pcomm/reductions.h makes one of a function.
struct Reducer {
  void operator()(const std::byte* left, const std::byte* right,
                  ByteSpan out) const {
    combine(function, left, right, out);
  }

  Reduction name = Reduction::kNone;
  void (*combine)(const void*, const std::byte*, const std::byte*,
                  ByteSpan) = nullptr;
  const void* function = nullptr;
};

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_ERASED_H_
