// A reduction says how the elements of different ranks are combined.
//
//   pcomm::AllReduce(world, residual, pcomm::Sum());
//   pcomm::AllReduce(world, pcomm::Located<double>{speed, cell}, pcomm::Max());
//   pcomm::AllReduce(world, flags, [](int a, int b) { return a | b; });
//
// A function of your own takes two elements and returns one. It must be
// associative and commutative, rounding aside, and must not call pcomm.

#ifndef PCOMM_REDUCTIONS_H_
#define PCOMM_REDUCTIONS_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include "pcomm/collective/erased.h"

namespace pcomm {

template <typename Function, typename T>
concept ReductionOf =
    std::is_invocable_r_v<T, const Function&, const T&, const T&>;

// Pairs a value with where it is: a rank, an index, or any number. Of equal
// values, Min and Max both keep the one with the lowest location.
template <typename T>
struct Located {
  T value = {};
  int64_t location = 0;

  bool operator==(const Located&) const = default;
};

// Integers wrap around.
struct Sum {
  template <typename T>
  constexpr T operator()(const T& a, const T& b) const {
    if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
      using Unsigned = std::make_unsigned_t<T>;
      return static_cast<T>(static_cast<Unsigned>(a) +
                            static_cast<Unsigned>(b));
    } else {
      return static_cast<T>(a + b);
    }
  }
};

namespace collective_internal {

enum class Extreme { kMin, kMax };

// std::isnan is not constexpr before C++23.
template <typename T>
constexpr bool IsNan(T value) {
  return value != value;  // NOLINT(misc-redundant-expression)
}

// Returns whether `a` is strictly better than `b`, in the order that Min and
// Max describe.
template <Extreme kExtreme, typename T>
constexpr bool Beats(const T& a, const T& b) {
  if constexpr (std::is_floating_point_v<T>) {
    if (IsNan(a) || IsNan(b)) return !IsNan(b);
    if (a == 0 && b == 0) {
      // As an integer, -0 is negative.
      return Beats<kExtreme>(std::bit_cast<int32_t>(static_cast<float>(a)),
                             std::bit_cast<int32_t>(static_cast<float>(b)));
    }
  }
  return static_cast<bool>(kExtreme == Extreme::kMin ? a < b : b < a);
}

// Picks among floats or doubles without a branch, so that loops are vectorised.
template <Extreme kExtreme, typename T>
constexpr T PickByBits(T a, T b) {
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  constexpr bool kMin = kExtreme == Extreme::kMin;
  // A single NaN takes the place of the other operand.
  const T x = IsNan(b) ? b : a;
  const T y = IsNan(a) ? a : b;
  // These two differ only for zeros of both signs, and for two NaNs.
  const auto one = std::bit_cast<Bits>((kMin ? x < y : y < x) ? x : y);
  const auto other = std::bit_cast<Bits>((kMin ? y < x : x < y) ? y : x);
  const Bits sign_to_clear = kMin ? 0 : std::bit_cast<Bits>(-T{0});
  return std::bit_cast<T>((one | other) ^ ((one ^ other) & sign_to_clear));
}

template <Extreme kExtreme, typename T>
constexpr T Pick(const T& a, const T& b) {
  if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
    return PickByBits<kExtreme>(a, b);
  } else {
    if constexpr (std::is_floating_point_v<T>) {
      // To keep either NaN would let the order of the operands show.
      if (IsNan(a) && IsNan(b)) return std::numeric_limits<T>::quiet_NaN();
    }
    return Beats<kExtreme>(b, a) ? b : a;
  }
}

template <Extreme kExtreme, typename T>
constexpr Located<T> PickLocated(const Located<T>& a, const Located<T>& b) {
  if (Beats<kExtreme>(a.value, b.value)) return a;
  return Beats<kExtreme>(b.value, a.value) || b.location < a.location ? b : a;
}

}  // namespace collective_internal

// Min and Max take any type that has <. Among floating-point numbers a NaN wins
// in both, and -0 is less than +0, so the order of the operands does not change
// the result. For Located, all NaNs count as equal.
struct Min {
  template <typename T>
  constexpr T operator()(const T& a, const T& b) const {
    return collective_internal::Pick<collective_internal::Extreme::kMin>(a, b);
  }
  template <typename T>
  constexpr Located<T> operator()(const Located<T>& a,
                                  const Located<T>& b) const {
    return collective_internal::PickLocated<collective_internal::Extreme::kMin>(
        a, b);
  }
};

struct Max {
  template <typename T>
  constexpr T operator()(const T& a, const T& b) const {
    return collective_internal::Pick<collective_internal::Extreme::kMax>(a, b);
  }
  template <typename T>
  constexpr Located<T> operator()(const Located<T>& a,
                                  const Located<T>& b) const {
    return collective_internal::PickLocated<collective_internal::Extreme::kMax>(
        a, b);
  }
};

namespace collective_internal {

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

// `function` must outlive the result.
template <typename T, typename Function>
Reducer ReducerOf(const Function& function) {
  static_assert(sizeof(T) <= kLargestReducedElement,
                "pcomm reduces elements of up to 32 KiB");
  return {std::is_same_v<Function, Sum>   ? Reduction::kSum
          : std::is_same_v<Function, Min> ? Reduction::kMin
          : std::is_same_v<Function, Max> ? Reduction::kMax
                                          : Reduction::kCustom,
          CombineElements<T, Function>, static_cast<const void*>(&function)};
}

}  // namespace collective_internal
}  // namespace pcomm

#endif  // PCOMM_REDUCTIONS_H_
