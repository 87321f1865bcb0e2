#include "pcomm/codec/internal/crc.h"

#include <cstddef>
#include <cstdint>

#include "absl/crc/crc32c.h"
#include "pcomm/codec/internal/bytes.h"
#include "pcomm/codec/internal/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pcomm/codec/internal/crc.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "pcomm/codec/internal/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace pcomm::codec::internal::HWY_NAMESPACE {
namespace {

uint32_t ExtendWithAbseil(uint32_t crc, Bytes bytes) {
  return static_cast<uint32_t>(absl::ExtendCrc32c(
      absl::crc32c_t{crc}, {AsChars(bytes.data()), bytes.size()}));
}

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128

uint32_t CrcKernel(uint32_t crc, Bytes bytes, uint8_t* copy) {
  if (copy != nullptr) Copy(bytes, copy);
  return ExtendWithAbseil(crc, bytes);
}

#else

// Only AVX-512 multiplies more than 16 bytes in one instruction.
constexpr size_t kVectorBytes = HWY_TARGET == HWY_AVX3_DL ? 64 : 16;
using Tag = hn::FixedTag<uint64_t, kVectorBytes / sizeof(uint64_t)>;

// Enough independent sums to hide the multiplier's latency.
constexpr size_t kSums = HWY_TARGET == HWY_AVX3_DL ? 4 : 8;
constexpr size_t kStride = kSums * kVectorBytes;

// x to the `power`, modulo the CRC32C polynomial, highest term in bit 0.
constexpr uint64_t PowerOfX(size_t power) {
  uint32_t value = 0x80000000;
  while (power-- > 0) value = value >> 1 ^ (value & 1) * 0x82F63B78;
  return value;
}

// Adds `earlier` into the bytes kDistance after it. Multiplying by x for each
// bit of the way leaves the CRC as it was.
template <size_t kDistance, typename V>
HWY_INLINE V Fold(V earlier, V later) {
  // A reflected product of 64 by 32 bits has a factor of x^33 already.
  constexpr uint64_t kFirstHalf = PowerOfX(8 * kDistance + 64 - 33);
  constexpr uint64_t kSecondHalf = PowerOfX(8 * kDistance - 33);
  const V factors =
      hn::Dup128VecFromValues(hn::DFromV<V>(), kFirstHalf, kSecondHalf);
  return hn::Xor3(hn::CLMulLower(earlier, factors),
                  hn::CLMulUpper(earlier, factors), later);
}

// Folds whole strides into one vector.
HWY_INLINE hn::Vec<Tag> FoldStrides(uint32_t crc, Bytes bytes, uint8_t* copy) {
  const Tag d;
  hn::Vec<Tag> sums[kSums];
  HWY_UNROLL(8)
  for (size_t i = 0; i < kSums; ++i) {
    sums[i] = LoadBytes(d, &bytes[i * kVectorBytes]);
    if (copy != nullptr) StoreBytes(sums[i], d, copy + i * kVectorBytes);
  }
  // The CRC so far enters through the first four bytes.
  sums[0] =
      hn::Xor(sums[0], hn::IfThenElseZero(hn::FirstN(d, 1), hn::Set(d, ~crc)));
  for (size_t at = kStride; at < bytes.size(); at += kStride) {
    HWY_UNROLL(8)
    for (size_t i = 0; i < kSums; ++i) {
      const auto next = LoadBytes(d, &bytes[at + i * kVectorBytes]);
      if (copy != nullptr) StoreBytes(next, d, copy + at + i * kVectorBytes);
      sums[i] = Fold<kStride>(sums[i], next);
    }
  }
  HWY_UNROLL(8)
  for (size_t i = 1; i < kSums; ++i) {
    sums[0] = Fold<kVectorBytes>(sums[0], sums[i]);
  }
  return sums[0];
}

uint32_t CrcKernel(uint32_t crc, Bytes bytes, uint8_t* copy) {
  const size_t whole = bytes.size() / kStride * kStride;
  const Bytes tail = bytes.subspan(whole);
  if (copy != nullptr) Copy(tail, copy + whole);
  if (whole == 0) return ExtendWithAbseil(crc, tail);

  uint8_t rest[kVectorBytes + kStride];
  StoreBytes(FoldStrides(crc, bytes.first(whole), copy), Tag(), rest);
  Copy(tail, rest + kVectorBytes);
  const size_t size = kVectorBytes + tail.size();
  const hn::Full128<uint64_t> d;
  auto sum = LoadBytes(d, rest);
  size_t at = 0;
  for (; at + 32 <= size; at += 16) {
    sum = Fold<16>(sum, LoadBytes(d, rest + at + 16));
  }
  StoreBytes(sum, d, rest + at);
  return ExtendWithAbseil(~uint32_t{0}, {rest + at, size - at});
}

#endif

}  // namespace
}  // namespace pcomm::codec::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pcomm::codec::internal {

HWY_EXPORT(CrcKernel);

uint32_t ExtendCrc(uint32_t crc, Bytes bytes, uint8_t* copy) {
  return HWY_DYNAMIC_DISPATCH(CrcKernel)(crc, bytes, copy);
}

}  // namespace pcomm::codec::internal
#endif
