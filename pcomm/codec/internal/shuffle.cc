#include "pcomm/codec/internal/shuffle.h"

#include <cstddef>
#include <cstdint>

#include "pcomm/codec/internal/bytes.h"
#include "pcomm/codec/internal/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pcomm/codec/internal/shuffle.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace pcomm::codec::internal::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

#if HWY_TARGET != HWY_SCALAR
using Tag = hn::ScalableTag<uint8_t>;
using Vector = hn::Vec<Tag>;

// Separating even bytes from odd ones log2(kSize) times turns kSize vectors of
// elements into one vector of each plane. Interleaving as often undoes it.
template <size_t kSize, bool kSeparate, size_t kRounds = hwy::CeilLog2(kSize)>
HWY_INLINE void Transpose(Vector (&v)[kSize]) {
  if constexpr (kRounds > 0) {
    constexpr size_t kHalf = kSize / 2;
    const Tag d;
    Vector next[kSize];
    HWY_UNROLL(4)
    for (size_t i = 0; i < kHalf; ++i) {
      if constexpr (kSeparate) {
        next[i] = hn::ConcatEven(d, v[2 * i + 1], v[2 * i]);
        next[kHalf + i] = hn::ConcatOdd(d, v[2 * i + 1], v[2 * i]);
      } else {
        next[2 * i] = hn::InterleaveWholeLower(d, v[i], v[kHalf + i]);
        next[2 * i + 1] = hn::InterleaveWholeUpper(d, v[i], v[kHalf + i]);
      }
    }
    HWY_UNROLL(8)
    for (size_t i = 0; i < kSize; ++i) v[i] = next[i];
    Transpose<kSize, kSeparate, kRounds - 1>(v);
  }
}
#endif

template <size_t kSize>
void ToPlanes(Bytes message, const uint8_t* previous, uint8_t* planes) {
  const size_t count = message.size() / kSize;
  size_t i = 0;
#if HWY_TARGET != HWY_SCALAR
  const Tag d;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) {
    Vector v[kSize];
    HWY_UNROLL(8)
    for (size_t k = 0; k < kSize; ++k) {
      const size_t at = i * kSize + k * hn::Lanes(d);
      v[k] = hn::LoadU(d, &message[at]);
      if (previous != nullptr) {
        v[k] = hn::Xor(v[k], hn::LoadU(d, previous + at));
      }
    }
    Transpose<kSize, /*kSeparate=*/true>(v);
    HWY_UNROLL(8)
    for (size_t k = 0; k < kSize; ++k) {
      hn::StoreU(v[k], d, planes + k * count + i);
    }
  }
#endif
  for (size_t at = i * kSize; at < message.size(); ++at) {
    planes[at % kSize * count + at / kSize] =
        message[at] ^ (previous != nullptr ? previous[at] : 0);
  }
}

template <size_t kSize>
void FromPlanes(Bytes planes, const uint8_t* previous, uint8_t* message) {
  const size_t count = planes.size() / kSize;
  size_t i = 0;
#if HWY_TARGET != HWY_SCALAR
  const Tag d;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) {
    Vector v[kSize];
    HWY_UNROLL(8)
    for (size_t k = 0; k < kSize; ++k) {
      v[k] = hn::LoadU(d, &planes[k * count + i]);
    }
    Transpose<kSize, /*kSeparate=*/false>(v);
    HWY_UNROLL(8)
    for (size_t k = 0; k < kSize; ++k) {
      const size_t at = i * kSize + k * hn::Lanes(d);
      if (previous != nullptr) {
        v[k] = hn::Xor(v[k], hn::LoadU(d, previous + at));
      }
      hn::StoreU(v[k], d, message + at);
    }
  }
#endif
  for (size_t at = i * kSize; at < planes.size(); ++at) {
    message[at] = planes[at % kSize * count + at / kSize] ^
                  (previous != nullptr ? previous[at] : 0);
  }
}

void ShuffleKernel(size_t element_bytes, Bytes message, const uint8_t* previous,
                   uint8_t* planes) {
  if (element_bytes == 1) return ToPlanes<1>(message, previous, planes);
  if (element_bytes == 2) return ToPlanes<2>(message, previous, planes);
  if (element_bytes == 4) return ToPlanes<4>(message, previous, planes);
  return ToPlanes<8>(message, previous, planes);
}

void UnshuffleKernel(size_t element_bytes, Bytes planes,
                     const uint8_t* previous, uint8_t* message) {
  if (element_bytes == 1) return FromPlanes<1>(planes, previous, message);
  if (element_bytes == 2) return FromPlanes<2>(planes, previous, message);
  if (element_bytes == 4) return FromPlanes<4>(planes, previous, message);
  return FromPlanes<8>(planes, previous, message);
}

}  // namespace
}  // namespace pcomm::codec::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pcomm::codec::internal {

HWY_EXPORT(ShuffleKernel);
HWY_EXPORT(UnshuffleKernel);

void Shuffle(size_t element_bytes, Bytes message, const uint8_t* previous,
             uint8_t* planes) {
  HWY_DYNAMIC_DISPATCH(ShuffleKernel)(element_bytes, message, previous, planes);
}

void Unshuffle(size_t element_bytes, Bytes planes, const uint8_t* previous,
               uint8_t* message) {
  HWY_DYNAMIC_DISPATCH(UnshuffleKernel)(element_bytes, planes, previous,
                                        message);
}

}  // namespace pcomm::codec::internal
#endif
