// Vector loads and stores at any address, compiled once for each Highway
// target. They go through bytes, which may alias anything and need no
// alignment. The caller makes sure that a whole vector lies within its buffer.

#if defined(PCOMM_CODEC_INTERNAL_SIMD_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PCOMM_CODEC_INTERNAL_SIMD_INL_H_
#undef PCOMM_CODEC_INTERNAL_SIMD_INL_H_
#else
#define PCOMM_CODEC_INTERNAL_SIMD_INL_H_
#endif

#include <cstdint>

#include "hwy/highway.h"
#include "pcomm/codec/internal/bytes.h"

HWY_BEFORE_NAMESPACE();
namespace pcomm::codec::internal::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <typename D>
HWY_INLINE hn::Vec<D> LoadBytes(D d, const uint8_t* from) {
#if HWY_TARGET == HWY_SCALAR
  return hn::Set(d, Read<hn::TFromD<D>>(from));
#else
  return hn::BitCast(d, hn::LoadU(hn::Repartition<uint8_t, D>(), from));
#endif
}

template <typename D>
HWY_INLINE void StoreBytes(hn::Vec<D> v, D /*d*/, uint8_t* to) {
#if HWY_TARGET == HWY_SCALAR
  Write(hn::GetLane(v), to);
#else
  const hn::Repartition<uint8_t, D> bytes;
  hn::StoreU(hn::BitCast(bytes, v), bytes, to);
#endif
}

}  // namespace pcomm::codec::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // PCOMM_CODEC_INTERNAL_SIMD_INL_H_
