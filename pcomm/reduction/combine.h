// This file turns a function of elements into the functions of bytes that a
// Reducer holds.

#ifndef PCOMM_REDUCTION_COMBINE_H_
#define PCOMM_REDUCTION_COMBINE_H_

#include <cstddef>
#include <cstring>
#include <span>
#include <type_traits>

#include "pcomm/reduction/half.h"
#include "pcomm/reduction/kernels.h"
#include "pcomm/reduction/reducer.h"
#include "pcomm/reduction/scalar.h"

namespace pcomm::collective_internal {

// pcomm/reductions.h specialises this for its own functors.
template <typename Function>
inline constexpr Reduction kReductionOf = Reduction::kCustom;

// The casts in this file are sound because the bytes are arrays of T or,
// aligned alike, copies of them.
template <typename T>
const T* ElementsAt(const std::byte* bytes) {
  return reinterpret_cast<const T*>(bytes);
}

// Ranks that each compute a result would differ in its padding, so this clears
// it.
template <typename T>
void StoreResult(T& result, std::byte* to) {
#if __has_builtin(__builtin_clear_padding)
  if constexpr (!std::is_arithmetic_v<T> || sizeof(T) > sizeof(double)) {
    __builtin_clear_padding(&result);
  }
#endif
  std::memcpy(to, &result, sizeof(T));
}

// A built-in functor has no state, so `erased` is not read for one.
template <typename T, typename Function>
void CombineOne(const void* erased, const std::byte* left,
                const std::byte* right, std::byte* out) {
  if constexpr (kReductionOf<Function> >= Reduction::kCustom) {
    const auto& function = *static_cast<const Function*>(erased);
    T result = function(*ElementsAt<T>(left), *ElementsAt<T>(right));
    StoreResult(result, out);
  } else if constexpr (Half<T>) {
    // The arrays may be of another type that has T's format.
    T a;
    T b;
    std::memcpy(&a, left, sizeof(T));
    std::memcpy(&b, right, sizeof(T));
    T result = Function()(a, b);
    StoreResult(result, out);
  } else {
    T result = Function()(*ElementsAt<T>(left), *ElementsAt<T>(right));
    StoreResult(result, out);
  }
}

template <typename T, typename Function>
void CombineElements(const void* erased, const std::byte* left,
                     const std::byte* right, ByteSpan out) {
  size_t at = 0;
  if constexpr (std::is_arithmetic_v<T>) {
    // A block of fixed size that is read before it is written needs no proof
    // about aliases, so compilers vectorise it at -O2.
    constexpr size_t kBlock = 32;
    for (; at + kBlock <= out.size(); at += kBlock) {
      std::byte block[kBlock];
      for (size_t i = 0; i < kBlock; i += sizeof(T)) {
        CombineOne<T, Function>(erased, left + at + i, right + at + i,
                                block + i);
      }
      std::memcpy(&out[at], block, kBlock);
    }
  }
  for (; at < out.size(); at += sizeof(T)) {
    CombineOne<T, Function>(erased, left + at, right + at, &out[at]);
  }
}

template <typename T, typename Function>
void CombineWholeArrays(const void* erased, const std::byte* left,
                        const std::byte* right, ByteSpan out) {
  const size_t count = out.size() / sizeof(T);
  (*static_cast<const Function*>(erased))(
      std::span<const T>(ElementsAt<T>(left), count),
      std::span<const T>(ElementsAt<T>(right), count),
      std::span<T>(reinterpret_cast<T*>(out.data()), count));
}

// Returns the kernel of a reduction of T. Its number is kNone if there is none.
template <typename T>
constexpr Kernel KernelOf(Reduction name) {
  if (name != Reduction::kSum) return {name, NumberOf<T>()};
  if (std::is_same_v<T, bool>) return {Reduction::kBitwiseOr, Number::kUint8};
  return {name, NumberOf<RealOf<T>>()};
}

template <typename T, typename Function>
void CombineBuiltIn(const void* /*function*/, const std::byte* left,
                    const std::byte* right, ByteSpan out) {
  constexpr Kernel kKernel = KernelOf<T>(kReductionOf<Function>);
  if constexpr (kKernel.number == Number::kNone) {
    CombineElements<T, Function>(nullptr, left, right, out);
  } else if (out.size() == sizeof(T)) [[likely]] {
    // The latency of a small collective includes this.
    CombineOne<T, Function>(nullptr, left, right, out.data());
  } else {
    CombineArrays(kKernel, left, right, out, CombineElements<T, Function>);
  }
}

template <typename T>
void WidenElements(const std::byte* elements, std::byte* partials,
                   size_t count) {
  WidenHalves(NumberOf<T>(), elements, partials, count);
}

template <typename T, bool kDivide>
void FinishElements(const std::byte* partials, std::byte* elements,
                    size_t count, int ranks) {
  using Real = RealOf<T>;
  const size_t reals = std::is_same_v<T, Real> ? count : 2 * count;
  if constexpr (NumberOf<Real>() != Number::kNone) {
    DivideAndRound(NumberOf<Real>(), partials, elements, reals,
                   kDivide ? ranks : 1);
  } else {
    for (size_t i = 0; i < reals; ++i) {
      Real result = ElementsAt<Real>(partials)[i] / static_cast<Real>(ranks);
      StoreResult(result, elements + i * sizeof(Real));
    }
  }
}

// A logical reduction of a single operand gives 0 or 1 too.
template <typename T>
void FinishLogical(const std::byte* partials, std::byte* elements, size_t count,
                   int /*ranks*/) {
  for (size_t i = 0; i < count; ++i) {
    T result = static_cast<T>(ElementsAt<T>(partials)[i] != T{});
    StoreResult(result, elements + i * sizeof(T));
  }
}

// Returns the reducer called kName, which combines as Function does.
template <typename T, typename Function, Reduction kName>
Reducer BuiltInReducer() {
  constexpr bool kDivide = kName == Reduction::kMean;
  Reducer reducer = {kName, CombineBuiltIn<T, Function>};
  if constexpr (Half<T> && (kDivide || kName == Reduction::kSum ||
                            kName == Reduction::kProduct)) {
    static constexpr Accumulator kInFloats = {sizeof(float), WidenElements<T>,
                                              CombineBuiltIn<float, Function>,
                                              FinishElements<T, kDivide>};
    reducer.accumulator = &kInFloats;
  } else if constexpr (kDivide) {
    static constexpr Accumulator kInElements = {sizeof(T), nullptr,
                                                CombineBuiltIn<T, Function>,
                                                FinishElements<T, kDivide>};
    reducer.accumulator = &kInElements;
  } else if constexpr (kName >= Reduction::kLogicalAnd &&
                       kName <= Reduction::kLogicalXor &&
                       !std::is_same_v<T, bool>) {
    static constexpr Accumulator kInTruthValues = {
        sizeof(T), nullptr, CombineBuiltIn<T, Function>, FinishLogical<T>};
    reducer.accumulator = &kInTruthValues;
  }
  return reducer;
}

}  // namespace pcomm::collective_internal

#endif  // PCOMM_REDUCTION_COMBINE_H_
