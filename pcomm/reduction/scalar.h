// This file defines the arithmetic of the built-in reductions on one pair of
// elements. The vector kernels must give the same bits.

#ifndef PCOMM_REDUCTION_SCALAR_H_
#define PCOMM_REDUCTION_SCALAR_H_

#include <bit>
#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "pcomm/reduction/half.h"

namespace pcomm::collective_internal {

using internal::Half;

template <typename T>
struct RealPart {
  using Type = T;
};
template <std::floating_point T>
struct RealPart<std::complex<T>> {
  using Type = T;
};

// Names the type of a complex number's parts, and any other type itself.
template <typename T>
using RealOf = typename RealPart<T>::Type;

template <typename T>
concept Fractional = Half<T> || std::is_floating_point_v<RealOf<T>>;

template <typename T>
concept Addable = requires(const T& a) { static_cast<T>(a + a); };

template <typename T>
concept Multipliable = requires(const T& a) { static_cast<T>(a * a); };

template <typename T>
concept Ordered = requires(const T& a) { static_cast<bool>(a < a); };

template <typename T>
concept BitField = std::is_integral_v<T> || std::is_same_v<T, std::byte>;

template <typename T>
constexpr T Add(const T& a, const T& b) {
  if constexpr (Half<T>) {
    return internal::Narrow<T>(internal::Widen(a) + internal::Widen(b));
  } else if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
    using Unsigned = std::make_unsigned_t<T>;
    return static_cast<T>(static_cast<Unsigned>(a) + static_cast<Unsigned>(b));
  } else {
    return static_cast<T>(a + b);
  }
}

template <typename T>
constexpr T Multiply(const T& a, const T& b) {
  if constexpr (Half<T>) {
    return internal::Narrow<T>(internal::Widen(a) * internal::Widen(b));
  } else if constexpr (std::is_same_v<T, bool>) {
    return a && b;
  } else if constexpr (std::is_integral_v<T>) {
    // A narrower unsigned type would be promoted to int, which can overflow.
    using Unsigned = std::common_type_t<std::make_unsigned_t<T>, unsigned>;
    return static_cast<T>(static_cast<Unsigned>(a) * static_cast<Unsigned>(b));
  } else {
    return static_cast<T>(a * b);
  }
}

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

template <Extreme kExtreme, Half T>
constexpr bool Beats(const T& a, const T& b) {
  return Beats<kExtreme>(internal::Widen(a), internal::Widen(b));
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

// Picks as PickByBits does. To convert to float would change a signalling NaN.
template <Extreme kExtreme, internal::HalfFormat kFormat>
constexpr uint16_t PickHalf(uint16_t a, uint16_t b) {
  constexpr bool kMin = kExtreme == Extreme::kMin;
  const bool a_is_nan = (a & 0x7fff) > internal::InfinityOf(kFormat);
  const bool b_is_nan = (b & 0x7fff) > internal::InfinityOf(kFormat);
  if (a_is_nan && b_is_nan) {
    return static_cast<uint16_t>((a | b) ^ ((a ^ b) & (kMin ? 0 : 0x8000)));
  }
  if (a_is_nan || b_is_nan) return a_is_nan ? a : b;
  // Signed integers have the numbers' order, unless both are negative.
  const bool a_is_less = (static_cast<int16_t>(a) < static_cast<int16_t>(b)) !=
                         ((a & b) >= 0x8000);
  return a_is_less == kMin ? a : b;
}

template <Extreme kExtreme, typename T>
constexpr T Pick(const T& a, const T& b) {
  if constexpr (Half<T>) {
    return std::bit_cast<T>(PickHalf<kExtreme, internal::kHalfFormatOf<T>>(
        std::bit_cast<uint16_t>(a), std::bit_cast<uint16_t>(b)));
  } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
    return PickByBits<kExtreme>(a, b);
  } else {
    if constexpr (std::is_floating_point_v<T>) {
      // To keep either NaN would let the order of the operands show.
      if (IsNan(a) && IsNan(b)) return std::numeric_limits<T>::quiet_NaN();
    }
    return Beats<kExtreme>(b, a) ? b : a;
  }
}

}  // namespace pcomm::collective_internal

#endif  // PCOMM_REDUCTION_SCALAR_H_
