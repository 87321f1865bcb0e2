// This file describes reductions without their C++ types, so that everything
// below the public templates is compiled once.

#ifndef PCOMM_REDUCTION_REDUCER_H_
#define PCOMM_REDUCTION_REDUCER_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace pcomm::collective_internal {

using ByteSpan = std::span<std::byte>;
using ConstByteSpan = std::span<const std::byte>;

// An element is combined whole, so it has to fit one message.
inline constexpr size_t kLargestReducedElement = 32 << 10;

// Those before kCustom are built in, and those after it need not commute.
enum class Reduction : uint8_t {
  kNone,
  kSum,
  kProduct,
  kMean,
  kMin,
  kMax,
  kLogicalAnd,
  kLogicalOr,
  kLogicalXor,
  kBitwiseAnd,
  kBitwiseOr,
  kBitwiseXor,
  kCustom,
  kInRankOrder,
  kOnWholeArrays,
};

// Returns the reduction as errors name it. The name is empty for kNone and for
// a value that a peer made up.
std::string_view NameOf(Reduction reduction);

// Sets each element of `out` to function(left, right). `out` may be exactly
// `left` or `right`, except for kOnWholeArrays, and overlaps them in no other
// way. All three need only be aligned for the element.
using CombineFunction = void (*)(const void* function, const std::byte* left,
                                 const std::byte* right, ByteSpan out);

// An accumulator says how a reduction works on partial results that are not yet
// elements of the result.
struct Accumulator {
  // This is the size of one partial result.
  size_t size;
  // This is null if a partial result has the type of an element.
  void (*widen)(const std::byte* elements, std::byte* partials, size_t count);
  // This combines partial results.
  CombineFunction combine;
  // This rounds, and for Mean divides by `ranks` first. The two arrays may be
  // the same if `widen` is null, and do not overlap otherwise.
  void (*finish)(const std::byte* partials, std::byte* elements, size_t count,
                 int ranks);
};

// pcomm/reductions.h makes one of a function.
struct Reducer {
  void operator()(const std::byte* left, const std::byte* right,
                  ByteSpan out) const {
    combine(function, left, right, out);
  }
  bool commutes() const { return name < Reduction::kInRankOrder; }

  Reduction name = Reduction::kNone;
  // This combines elements. Halos use it without the accumulator.
  CombineFunction combine = nullptr;
  const void* function = nullptr;
  // This is null unless partial results are wider than the elements or need
  // finishing.
  const Accumulator* accumulator = nullptr;
};

// Returns a reducer without a name that takes the exclusive or of bytes.
Reducer XorReducer();

}  // namespace pcomm::collective_internal

#endif  // PCOMM_REDUCTION_REDUCER_H_
