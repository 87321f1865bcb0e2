// Kernels apply the built-in reductions to arrays of numbers, with the widest
// vector instructions that the processor has. Their results have the bits of
// scalar.h's, except for the payload of a NaN that arithmetic gives.

#ifndef PCOMM_REDUCTION_KERNELS_H_
#define PCOMM_REDUCTION_KERNELS_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "pcomm/reduction/half.h"
#include "pcomm/reduction/reducer.h"

namespace pcomm::collective_internal {

// Shorter arrays are not worth a dispatch. No vector is longer than this.
inline constexpr size_t kLeastKernelBytes = 64;

// These are the representations that have kernels.
enum class Number : uint8_t {
  kNone,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
};

template <typename T>
constexpr Number NumberOf() {
  using enum Number;
  if (std::is_integral_v<T> || std::is_same_v<T, std::byte>) {
    if (sizeof(T) == 1) return std::is_signed_v<T> ? kInt8 : kUint8;
    if (sizeof(T) == 2) return std::is_signed_v<T> ? kInt16 : kUint16;
    if (sizeof(T) == 4) return std::is_signed_v<T> ? kInt32 : kUint32;
    if (sizeof(T) == 8) return std::is_signed_v<T> ? kInt64 : kUint64;
  }
  constexpr internal::HalfFormat kFormat = internal::kHalfFormatOf<T>;
  if (kFormat == internal::HalfFormat::kFloat16) return kFloat16;
  if (kFormat == internal::HalfFormat::kBFloat16) return kBFloat16;
  if (std::is_same_v<T, float>) return kFloat32;
  return std::is_same_v<T, double> ? kFloat64 : kNone;
}

struct Kernel {
  Reduction reduction;
  Number number;
};

// Does what `portable` does, given a null function. It calls `portable` if the
// arrays are short or the processor has no such kernel.
void CombineArrays(Kernel kernel, const std::byte* left, const std::byte* right,
                   ByteSpan out, CombineFunction portable);

// Converts 16-bit floating-point numbers to floats.
void WidenHalves(Number number, const std::byte* halves, std::byte* floats,
                 size_t count);

// Sets `out` to floating-point numbers that are `in` over `divisor`. For 16-bit
// numbers `in` holds floats. Otherwise it has the type of `out`, and may be it.
void DivideAndRound(Number number, const std::byte* in, std::byte* out,
                    size_t count, int divisor);

}  // namespace pcomm::collective_internal

#endif  // PCOMM_REDUCTION_KERNELS_H_
