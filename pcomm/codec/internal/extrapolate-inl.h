// Computes the formulas of model.h, compiled once for each Highway target.

#if defined(PCOMM_CODEC_INTERNAL_EXTRAPOLATE_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef PCOMM_CODEC_INTERNAL_EXTRAPOLATE_INL_H_
#undef PCOMM_CODEC_INTERNAL_EXTRAPOLATE_INL_H_
#else
#define PCOMM_CODEC_INTERNAL_EXTRAPOLATE_INL_H_
#endif

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "hwy/highway.h"
#include "pcomm/codec/internal/bytes.h"
#include "pcomm/codec/internal/model.h"
#include "pcomm/codec/internal/residuals.h"
#include "pcomm/codec/internal/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace pcomm::codec::internal::HWY_NAMESPACE {

// No longer than the padding of the earlier messages.
template <typename T>
using LineTag = hn::CappedTag<T, kCacheLineBytes / sizeof(T)>;

// Every product and sum is rounded on its own. A fused multiply-add would be
// faster, but not every processor has one.
template <typename T, size_t kOrder = kMaxFloatOrder>
void ExtrapolateFloats(const Prediction& prediction, size_t offset,
                       size_t bytes, uint8_t* HWY_RESTRICT out) {
  if constexpr (kOrder > 2) {
    if (prediction.model.order < kOrder) {
      return ExtrapolateFloats<T, kOrder - 1>(prediction, offset, bytes, out);
    }
  }
  const LineTag<T> d;
  hn::Vec<LineTag<T>> c[kOrder];
  const uint8_t* x[kOrder];
  HWY_UNROLL(8)
  for (size_t j = 0; j < kOrder; ++j) {
    c[j] = hn::Set(d, Read<T>(prediction.model.coefficients.data(), j));
    x[j] = prediction.past[j] + offset;
  }
  for (size_t at = 0; at < bytes; at += hn::Lanes(d) * sizeof(T)) {
    const auto x1 = LoadBytes(d, x[0] + at);
    auto sum = hn::Mul(c[0], x1);
    HWY_UNROLL(8)
    for (size_t j = 1; j < kOrder; ++j) {
      sum = hn::Add(sum, hn::Mul(c[j], hn::Sub(x1, LoadBytes(d, x[j] + at))));
    }
    sum = hn::Add(x1, sum);
    const auto keep =
        hn::Or(hn::Eq(x1, LoadBytes(d, x[1] + at)), hn::IsNaN(sum));
    StoreBytes(hn::IfThenElse(keep, x1, sum), d, out + at);
  }
}

template <typename U>
void ExtrapolateIntegers(const Prediction& prediction, size_t offset,
                         size_t bytes, uint8_t* HWY_RESTRICT out) {
  const LineTag<U> d;
  const Past past = prediction.past;
  for (size_t at = 0; at < bytes; at += hn::Lanes(d) * sizeof(U)) {
    auto base = LoadBytes(d, past[0] + offset + at);
    auto step = hn::Sub(base, LoadBytes(d, past[1] + offset + at));
    if (prediction.model.order == 3) {
      base = LoadBytes(d, past[2] + offset + at);
      step = hn::Add(step, hn::Add(step, step));
    }
    StoreBytes(hn::Add(base, step), d, out + at);
  }
}

// Predicts `bytes` of whole groups from `offset` on. Returns where they are:
// in `buffer`, which is filled to the end of a cache line, or in the history.
// U is the unsigned type of an element's size.
template <typename U>
const uint8_t* Extrapolate(const Prediction& prediction, size_t offset,
                           size_t bytes, uint8_t* buffer) {
  if (prediction.model.order == 1) return prediction.past[0] + offset;
  if (prediction.model.order == 0) {
    std::memset(buffer, 0, bytes);
  } else if (!IsPredictedAsFloat(prediction.type)) {
    ExtrapolateIntegers<U>(prediction, offset, bytes, buffer);
  } else if constexpr (sizeof(U) >= sizeof(float)) {
    ExtrapolateFloats<hwy::MakeFloat<U>>(prediction, offset, bytes, buffer);
  }
  return buffer;
}

}  // namespace pcomm::codec::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // PCOMM_CODEC_INTERNAL_EXTRAPOLATE_INL_H_
