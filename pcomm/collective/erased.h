// This file describes elements and reductions without their C++ types, so that
// everything below the public templates is compiled once.

#ifndef PCOMM_COLLECTIVE_ERASED_H_
#define PCOMM_COLLECTIVE_ERASED_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

#include "pcomm/access.h"
#include "pcomm/collective/reductions.h"

namespace pcomm::collective_internal {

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

class ElementSignature {
 public:
  static constexpr size_t kLongestName = 192;

  // A longer name is cut, but all of it counts for the id.
  ElementSignature(std::string_view name, size_t size);

  template <typename T>
  static const ElementSignature& Of() {
    static const ElementSignature type(internal::TypeOf<T>().element.name,
                                       sizeof(T));
    return type;
  }

  // The id is the same on every rank. A name of up to 8 bytes is its own id.
  uint64_t id() const { return id_; }
  size_t size() const { return size_; }
  std::string_view name() const { return {name_.data(), name_size_}; }

 private:
  uint64_t id_ = 0;
  size_t size_;
  size_t name_size_;
  std::array<char, kLongestName> name_ = {};
};

enum class Reduction : uint8_t { kNone, kSum, kMin, kMax, kCustom };

// An element is combined whole, so it has to fit one message.
inline constexpr size_t kLargestReducedElement = 32 << 10;

// Sets each element of `out` to function(left, right). `out` may be one of the
// inputs, but does not overlap them otherwise. The casts are sound because all
// three are arrays of T or, aligned alike, copies of them.
template <typename T, typename Function>
void CombineElements(const void* erased, const std::byte* left,
                     const std::byte* right, ByteSpan out) {
  const auto& function = *static_cast<const Function*>(erased);
  const auto combine = [&](size_t at, std::byte* to) {
    T result = function(*reinterpret_cast<const T*>(left + at),
                        *reinterpret_cast<const T*>(right + at));
#if __has_builtin(__builtin_clear_padding)
    // Ranks that each compute a result would differ in its padding.
    if constexpr (!std::is_arithmetic_v<T> || sizeof(T) > sizeof(double)) {
      __builtin_clear_padding(&result);
    }
#endif
    std::memcpy(to, &result, sizeof(T));
  };
  size_t at = 0;
  if constexpr (std::is_arithmetic_v<T>) {
    // A block of fixed size that is read before it is written needs no proof
    // about aliases, so compilers vectorise it at -O2.
    constexpr size_t kBlock = 32;
    for (; at + kBlock <= out.size(); at += kBlock) {
      std::byte block[kBlock];
      for (size_t i = 0; i < kBlock / sizeof(T); ++i) {
        combine(at + i * sizeof(T), block + i * sizeof(T));
      }
      std::memcpy(&out[at], block, kBlock);
    }
  }
  for (; at < out.size(); at += sizeof(T)) combine(at, &out[at]);
}

struct Reducer {
  // `function` must outlive the result.
  template <typename T, typename Function>
  static Reducer Of(const Function& function) {
    static_assert(sizeof(T) <= kLargestReducedElement,
                  "pcomm reduces elements of up to 32 KiB");
    return {std::is_same_v<Function, Sum>   ? Reduction::kSum
            : std::is_same_v<Function, Min> ? Reduction::kMin
            : std::is_same_v<Function, Max> ? Reduction::kMax
                                            : Reduction::kCustom,
            CombineElements<T, Function>, &function};
  }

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
