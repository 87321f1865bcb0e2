// This file knows the two 16-bit floating-point formats, and which types have
// them. It converts with integer instructions, so that the result depends
// neither on the rounding mode nor on the compiler's run-time library.

#ifndef PCOMM_REDUCTION_HALF_H_
#define PCOMM_REDUCTION_HALF_H_

#include <bit>
#include <cstdint>

namespace pcomm::internal {

enum class HalfFormat : uint8_t { kNone, kFloat16, kBFloat16 };

// pcomm/float16.h adds its own types to the compiler's.
template <typename T>
inline constexpr HalfFormat kHalfFormatOf = HalfFormat::kNone;

// g++ 12 defines the macro on Arm too, where only C has the type.
#if defined(__FLT16_MAX__) && \
    (defined(__clang__) || __GNUC__ >= 13 || defined(__SSE2__))
#define PCOMM_INTERNAL_HAS_FLOAT16 1
template <>
inline constexpr HalfFormat kHalfFormatOf<_Float16> = HalfFormat::kFloat16;
#endif

// clang has no macro that tells where __bf16 is arithmetic.
#if defined(__BFLT16_MAX__) || (defined(__clang__) && __clang_major__ >= 17 && \
                                (defined(__SSE2__) || defined(__aarch64__)))
#define PCOMM_INTERNAL_HAS_BFLOAT16 1
template <>
inline constexpr HalfFormat kHalfFormatOf<__bf16> = HalfFormat::kBFloat16;
#endif

template <typename T>
concept Half = kHalfFormatOf<T> != HalfFormat::kNone;

// A number whose bits, the sign aside, are greater than these is a NaN.
constexpr uint16_t InfinityOf(HalfFormat format) {
  return format == HalfFormat::kFloat16 ? 0x7c00 : 0x7f80;
}

// Returns bits / 2^shift, rounded to the nearest integer, and ties to even.
constexpr uint32_t ShiftAndRound(uint32_t bits, uint32_t shift) {
  return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

// Is exact. A float16 NaN becomes quiet, as it does in processors.
template <HalfFormat kFormat>
constexpr float WidenBits(uint16_t half) {
  const uint32_t bits = half;
  if constexpr (kFormat == HalfFormat::kBFloat16) {
    return std::bit_cast<float>(bits << 16);
  } else {
    const uint32_t magnitude = bits & 0x7fff;
    uint32_t wide = (magnitude << 13) + ((127 - 15) << 23);
    if (magnitude >= InfinityOf(kFormat)) {
      wide |= magnitude == InfinityOf(kFormat) ? 0x7f800000 : 0x7fc00000;
    } else if (magnitude < 0x400) {
      wide = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
    }
    return std::bit_cast<float>((bits & 0x8000) << 16 | wide);
  }
}

// Rounds to the nearest number, and ties to even. A NaN becomes quiet, and
// keeps its sign and the top of its payload.
template <HalfFormat kFormat>
constexpr uint16_t NarrowToBits(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = bits & 0x7fffffff;
  const bool is_nan = magnitude > 0x7f800000;
  if constexpr (kFormat == HalfFormat::kBFloat16) {
    return static_cast<uint16_t>(is_nan ? bits >> 16 | 0x40
                                        : ShiftAndRound(bits, 16));
  } else {
    const uint32_t exponent = magnitude >> 23;
    uint32_t narrow = 0;
    if (is_nan) {
      narrow = 0x7e00 | (magnitude >> 13 & 0x1ff);
    } else if (exponent >= 127 + 16) {
      narrow = InfinityOf(kFormat);
    } else if (exponent >= 127 - 14) {
      // A carry out of the fraction raises the exponent, up to infinity.
      narrow = ShiftAndRound(magnitude - ((127 - 15) << 23), 13);
    } else if (exponent >= 127 - 25) {
      narrow = ShiftAndRound((magnitude & 0x7fffff) | 0x800000, 126 - exponent);
    }
    return static_cast<uint16_t>((bits >> 16 & 0x8000) | narrow);
  }
}

template <Half T>
constexpr float Widen(const T& value) {
  return WidenBits<kHalfFormatOf<T>>(std::bit_cast<uint16_t>(value));
}

template <Half T>
constexpr T Narrow(float value) {
  return std::bit_cast<T>(NarrowToBits<kHalfFormatOf<T>>(value));
}

}  // namespace pcomm::internal

#endif  // PCOMM_REDUCTION_HALF_H_
