// Float16 and BFloat16 hold 16-bit floating-point numbers, with any compiler.
//
//   std::vector<pcomm::BFloat16> gradient(size, pcomm::BFloat16(0.5F));
//   pcomm::AllReduce(world, gradient, gradient, pcomm::Mean());
//   float first = gradient[0];
//
// They convert to float exactly, and that is how they compute and compare. A
// float is rounded to the nearest value, ties to even, and a NaN stays a NaN.
// std::bit_cast converts them to and from uint16_t.
//
// The compiler's _Float16 and __bf16, which are std::float16_t and
// std::bfloat16_t in C++23, work wherever these do. One rank may use _Float16
// where another uses Float16, and __bf16 where another uses BFloat16.

#ifndef PCOMM_FLOAT16_H_
#define PCOMM_FLOAT16_H_

#include <cstdint>

#include "pcomm/reduction/half.h"

namespace pcomm {

// This is IEEE 754's binary16, with 11 significant bits and values to 65,504.
class Float16 {
 public:
  constexpr Float16() = default;
  constexpr explicit Float16(float value)
      : bits_(internal::NarrowToBits<internal::HalfFormat::kFloat16>(value)) {}

  constexpr operator float() const {  // NOLINT(google-explicit-constructor)
    return internal::WidenBits<internal::HalfFormat::kFloat16>(bits_);
  }

 private:
  uint16_t bits_ = 0;
};

// This is the upper half of a float, with its range and 8 significant bits.
class BFloat16 {
 public:
  constexpr BFloat16() = default;
  constexpr explicit BFloat16(float value)
      : bits_(internal::NarrowToBits<internal::HalfFormat::kBFloat16>(value)) {}

  constexpr operator float() const {  // NOLINT(google-explicit-constructor)
    return internal::WidenBits<internal::HalfFormat::kBFloat16>(bits_);
  }

 private:
  uint16_t bits_ = 0;
};

namespace internal {

template <>
inline constexpr HalfFormat kHalfFormatOf<Float16> = HalfFormat::kFloat16;
template <>
inline constexpr HalfFormat kHalfFormatOf<BFloat16> = HalfFormat::kBFloat16;

}  // namespace internal
}  // namespace pcomm

#endif  // PCOMM_FLOAT16_H_
