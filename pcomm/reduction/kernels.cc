#include "pcomm/reduction/kernels.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "pcomm/codec/internal/simd_targets.h"
#include "pcomm/reduction/half.h"
#include "pcomm/reduction/reducer.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pcomm/reduction/kernels.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace pcomm::collective_internal::HWY_NAMESPACE {
namespace {

// The portable targets have no kernels, because the compiler does better with
// the callers' own loops. 32-bit NEON has none, because it does not round as
// scalar instructions do.
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128 || !HWY_HAVE_FLOAT64

CombineFunction FindKernel(Kernel /*kernel*/) { return nullptr; }

bool WidenKernel(Number /*number*/, const std::byte* /*halves*/,
                 std::byte* /*floats*/, size_t /*count*/) {
  return false;
}

bool DivideKernel(Number /*number*/, const std::byte* /*in*/,
                  std::byte* /*out*/, size_t /*count*/, int /*divisor*/) {
  return false;
}

#else

namespace hn = hwy::HWY_NAMESPACE;
using internal::HalfFormat;
using enum Reduction;

// A layout says how numbers lie in memory, and in which lanes they compute.
template <typename T>
struct Plain {
  using Tag = hn::CappedTag<T, kLeastKernelBytes / sizeof(T)>;
  static constexpr size_t kSize = sizeof(T);

  static HWY_INLINE hn::Vec<Tag> Load(const std::byte* from, size_t index) {
    return hn::LoadU(Tag(), reinterpret_cast<const T*>(from) + index);
  }
  static HWY_INLINE void Store(hn::Vec<Tag> v, std::byte* to, size_t index) {
    hn::StoreU(v, Tag(), reinterpret_cast<T*>(to) + index);
  }
};

// Highway's own conversion to bfloat16 differs between targets and versions.
template <HalfFormat kFormat>
struct Widened {
  using Tag = Plain<float>::Tag;
  using Bits = hn::Rebind<uint16_t, Tag>;
  using Halves = hn::Rebind<hwy::float16_t, Tag>;
  using Words = hn::RebindToUnsigned<Tag>;
  static constexpr size_t kSize = sizeof(uint16_t);

  static HWY_INLINE hn::Vec<Tag> Load(const std::byte* from, size_t index) {
    const auto bits =
        hn::LoadU(Bits(), reinterpret_cast<const uint16_t*>(from) + index);
    if constexpr (kFormat == HalfFormat::kFloat16) {
      return hn::PromoteTo(Tag(), hn::BitCast(Halves(), bits));
    } else {
      return hn::BitCast(Tag(),
                         hn::ShiftLeft<16>(hn::PromoteTo(Words(), bits)));
    }
  }
  static HWY_INLINE void Store(hn::Vec<Tag> v, std::byte* to, size_t index) {
    hn::StoreU(Narrow(v), Bits(), reinterpret_cast<uint16_t*>(to) + index);
  }
  static HWY_INLINE hn::Vec<Bits> Narrow(hn::Vec<Tag> v) {
    if constexpr (kFormat == HalfFormat::kFloat16) {
      return hn::BitCast(Bits(), hn::DemoteTo(Halves(), v));
    } else {
      const Words d;
      const auto bits = hn::BitCast(d, v);
      const auto top = hn::ShiftRight<16>(bits);
      const auto bias =
          hn::Add(hn::Set(d, 0x7fff), hn::And(top, hn::Set(d, 1)));
      const auto narrow = hn::IfThenElse(
          hn::RebindMask(d, hn::IsNaN(v)), hn::Or(top, hn::Set(d, 0x40)),
          hn::ShiftRight<16>(hn::Add(bits, bias)));
      return hn::DemoteTo(Bits(),
                          hn::BitCast(hn::RebindToSigned<Tag>(), narrow));
    }
  }
};

// Returns the bits that either has, except that a maximum is negative only if
// both are.
template <Reduction kName, typename V>
HWY_INLINE V Merge(V one, V other) {
  if constexpr (kName == kMin) {
    return hn::Or(one, other);
  } else {
    return hn::Xor(hn::Or(one, other),
                   hn::And(hn::Xor(one, other), hn::SignBit(hn::DFromV<V>())));
  }
}

// This follows PickByBits.
template <Reduction kName, typename V>
HWY_INLINE V PickFloats(V a, V b) {
  const V x = hn::IfThenElse(hn::IsNaN(b), b, a);
  const V y = hn::IfThenElse(hn::IsNaN(a), a, b);
  const auto x_wins = kName == kMin ? hn::Lt(x, y) : hn::Lt(y, x);
  const auto y_wins = kName == kMin ? hn::Lt(y, x) : hn::Lt(x, y);
  return Merge<kName>(hn::IfThenElse(x_wins, x, y),
                      hn::IfThenElse(y_wins, y, x));
}

// This follows PickHalf, in lanes of int16_t.
template <Reduction kName, HalfFormat kFormat, typename V>
HWY_INLINE V PickHalves(V a, V b) {
  const hn::DFromV<V> d;
  const V magnitude = hn::Set(d, 0x7fff);
  const V infinity = hn::Set(d, internal::InfinityOf(kFormat));
  const auto a_is_nan = hn::Gt(hn::And(a, magnitude), infinity);
  const auto b_is_nan = hn::Gt(hn::And(b, magnitude), infinity);
  const V nan = Merge<kName>(hn::IfThenElse(b_is_nan, b, a),
                             hn::IfThenElse(a_is_nan, a, b));
  const auto a_is_less =
      hn::Xor(hn::Lt(a, b), hn::Lt(hn::And(a, b), hn::Zero(d)));
  const V number = kName == kMin ? hn::IfThenElse(a_is_less, a, b)
                                 : hn::IfThenElse(a_is_less, b, a);
  return hn::IfThenElse(hn::Or(a_is_nan, b_is_nan), nan, number);
}

// kFormat is given if the lanes are the bits of 16-bit floating-point numbers.
template <Reduction kName, HalfFormat kFormat, typename V>
HWY_INLINE V Apply(V a, V b) {
  if constexpr (kName == kSum) {
    return hn::Add(a, b);
  } else if constexpr (kName == kProduct) {
    return hn::Mul(a, b);
  } else if constexpr (kFormat != HalfFormat::kNone) {
    return PickHalves<kName, kFormat>(a, b);
  } else if constexpr (hwy::IsFloat<hn::TFromV<V> >()) {
    return PickFloats<kName>(a, b);
  } else if constexpr (kName == kMin) {
    return hn::Min(a, b);
  } else if constexpr (kName == kMax) {
    return hn::Max(a, b);
  } else if constexpr (kName == kBitwiseAnd) {
    return hn::And(a, b);
  } else if constexpr (kName == kBitwiseOr) {
    return hn::Or(a, b);
  } else if constexpr (kName == kBitwiseXor) {
    return hn::Xor(a, b);
  } else {
    const hn::DFromV<V> d;
    const auto not_a = hn::Eq(a, hn::Zero(d));
    const auto not_b = hn::Eq(b, hn::Zero(d));
    const V one = hn::Set(d, 1);
    if (kName == kLogicalAnd)
      return hn::IfThenZeroElse(hn::Or(not_a, not_b), one);
    if (kName == kLogicalOr)
      return hn::IfThenZeroElse(hn::And(not_a, not_b), one);
    return hn::IfThenElseZero(hn::Xor(not_a, not_b), one);
  }
}

// Each loop here ends with a vector that may overlap the one before it, and so
// needs no scalar tail. That vector is computed first, because the output may
// be an input.
template <Reduction kName, typename Layout,
          HalfFormat kFormat = HalfFormat::kNone>
void Combine(const void* /*function*/, const std::byte* left,
             const std::byte* right, ByteSpan out) {
  const size_t lanes = hn::Lanes(typename Layout::Tag());
  const size_t last = out.size() / Layout::kSize - lanes;
  const auto end = Apply<kName, kFormat>(Layout::Load(left, last),
                                         Layout::Load(right, last));
  std::byte* const to = out.data();
  for (size_t i = 0; i < last; i += lanes) {
    Layout::Store(
        Apply<kName, kFormat>(Layout::Load(left, i), Layout::Load(right, i)),
        to, i);
  }
  Layout::Store(end, to, last);
}

template <typename From, typename To, bool kDivide>
void Convert(const std::byte* in, std::byte* out, size_t count, int divisor) {
  const typename From::Tag d;
  const auto by =
      hn::Set(d, static_cast<hn::TFromD<typename From::Tag> >(divisor));
  const size_t last = count - hn::Lanes(d);
  const auto end = From::Load(in, last);
  for (size_t i = 0; i < last; i += hn::Lanes(d)) {
    const auto v = From::Load(in, i);
    To::Store(kDivide ? hn::Div(v, by) : v, out, i);
  }
  To::Store(kDivide ? hn::Div(end, by) : end, out, last);
}

template <Reduction kName>
constexpr bool kPicks = kName == kMin || kName == kMax;

// Only comparisons tell signed integers from unsigned ones.
template <Reduction kName, typename Signed>
using SignedLayout = Plain<
    std::conditional_t<kPicks<kName>, Signed, std::make_unsigned_t<Signed> > >;

template <Reduction kName>
CombineFunction FindForIntegers(Number number) {
  switch (number) {
    case Number::kInt8:
      return Combine<kName, SignedLayout<kName, int8_t> >;
    case Number::kInt16:
      return Combine<kName, SignedLayout<kName, int16_t> >;
    case Number::kInt32:
      return Combine<kName, SignedLayout<kName, int32_t> >;
    case Number::kInt64:
      return Combine<kName, SignedLayout<kName, int64_t> >;
    case Number::kUint8:
      return Combine<kName, Plain<uint8_t> >;
    case Number::kUint16:
      return Combine<kName, Plain<uint16_t> >;
    case Number::kUint32:
      return Combine<kName, Plain<uint32_t> >;
    case Number::kUint64:
      return Combine<kName, Plain<uint64_t> >;
    default:
      return nullptr;
  }
}

template <Reduction kName, HalfFormat kFormat>
CombineFunction FindForHalves() {
  if constexpr (kPicks<kName>) {
    return Combine<kName, Plain<int16_t>, kFormat>;
  } else {
    return Combine<kName, Widened<kFormat> >;
  }
}

template <Reduction kName>
CombineFunction FindForNumbers(Number number) {
  switch (number) {
    case Number::kFloat16:
      return FindForHalves<kName, HalfFormat::kFloat16>();
    case Number::kBFloat16:
      return FindForHalves<kName, HalfFormat::kBFloat16>();
    case Number::kFloat32:
      return Combine<kName, Plain<float> >;
    case Number::kFloat64:
      return Combine<kName, Plain<double> >;
    default:
      return FindForIntegers<kName>(number);
  }
}

CombineFunction FindKernel(Kernel kernel) {
  switch (kernel.reduction) {
    case kSum:
      return FindForNumbers<kSum>(kernel.number);
    case kProduct:
      return FindForNumbers<kProduct>(kernel.number);
    case kMin:
      return FindForNumbers<kMin>(kernel.number);
    case kMax:
      return FindForNumbers<kMax>(kernel.number);
    case kLogicalAnd:
      return FindForIntegers<kLogicalAnd>(kernel.number);
    case kLogicalOr:
      return FindForIntegers<kLogicalOr>(kernel.number);
    case kLogicalXor:
      return FindForIntegers<kLogicalXor>(kernel.number);
    case kBitwiseAnd:
      return Combine<kBitwiseAnd, Plain<uint8_t> >;
    case kBitwiseOr:
      return Combine<kBitwiseOr, Plain<uint8_t> >;
    case kBitwiseXor:
      return Combine<kBitwiseXor, Plain<uint8_t> >;
    default:
      return nullptr;
  }
}

bool WidenKernel(Number number, const std::byte* halves, std::byte* floats,
                 size_t count) {
  if (number == Number::kFloat16) {
    Convert<Widened<HalfFormat::kFloat16>, Plain<float>, false>(halves, floats,
                                                                count, 1);
  } else {
    Convert<Widened<HalfFormat::kBFloat16>, Plain<float>, false>(halves, floats,
                                                                 count, 1);
  }
  return true;
}

template <typename From, typename To>
bool Divide(const std::byte* in, std::byte* out, size_t count, int divisor) {
  if (divisor == 1) {
    Convert<From, To, false>(in, out, count, divisor);
  } else {
    Convert<From, To, true>(in, out, count, divisor);
  }
  return true;
}

bool DivideKernel(Number number, const std::byte* in, std::byte* out,
                  size_t count, int divisor) {
  switch (number) {
    case Number::kFloat16:
      return Divide<Plain<float>, Widened<HalfFormat::kFloat16> >(
          in, out, count, divisor);
    case Number::kBFloat16:
      return Divide<Plain<float>, Widened<HalfFormat::kBFloat16> >(
          in, out, count, divisor);
    case Number::kFloat32:
      return Divide<Plain<float>, Plain<float> >(in, out, count, divisor);
    default:
      return Divide<Plain<double>, Plain<double> >(in, out, count, divisor);
  }
}

#endif

}  // namespace
}  // namespace pcomm::collective_internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pcomm::collective_internal {
namespace {

using internal::HalfFormat;

HWY_EXPORT(FindKernel);
HWY_EXPORT(WidenKernel);
HWY_EXPORT(DivideKernel);

// Conversions compute in floats or doubles, so this many fill any vector.
constexpr size_t kLeastKernelCount = kLeastKernelBytes / sizeof(float);

template <typename From, typename Function>
void Transform(const std::byte* in, std::byte* out, size_t count,
               Function function) {
  for (size_t i = 0; i < count; ++i) {
    From value;
    std::memcpy(&value, in + i * sizeof(value), sizeof(value));
    const auto result = function(value);
    std::memcpy(out + i * sizeof(result), &result, sizeof(result));
  }
}

template <HalfFormat kFormat>
void WidenPortably(const std::byte* in, std::byte* out, size_t count) {
  Transform<uint16_t>(in, out, count, [](uint16_t bits) {
    return internal::WidenBits<kFormat>(bits);
  });
}

template <typename T, HalfFormat kFormat = HalfFormat::kNone>
void DividePortably(const std::byte* in, std::byte* out, size_t count,
                    int divisor) {
  Transform<T>(in, out, count, [divisor](T value) {
    if (divisor != 1) value /= static_cast<T>(divisor);
    if constexpr (kFormat == HalfFormat::kNone) {
      return value;
    } else {
      return internal::NarrowToBits<kFormat>(value);
    }
  });
}

}  // namespace

void CombineArrays(Kernel kernel, const std::byte* left, const std::byte* right,
                   ByteSpan out, CombineFunction portable) {
  if (out.size() < kLeastKernelBytes)
    return portable(nullptr, left, right, out);
  const CombineFunction found = HWY_DYNAMIC_DISPATCH(FindKernel)(kernel);
  (found != nullptr ? found : portable)(nullptr, left, right, out);
}

void WidenHalves(Number number, const std::byte* halves, std::byte* floats,
                 size_t count) {
  if (count >= kLeastKernelCount &&
      HWY_DYNAMIC_DISPATCH(WidenKernel)(number, halves, floats, count)) {
    return;
  }
  if (number == Number::kFloat16) {
    WidenPortably<HalfFormat::kFloat16>(halves, floats, count);
  } else {
    WidenPortably<HalfFormat::kBFloat16>(halves, floats, count);
  }
}

void DivideAndRound(Number number, const std::byte* in, std::byte* out,
                    size_t count, int divisor) {
  if (count >= kLeastKernelCount &&
      HWY_DYNAMIC_DISPATCH(DivideKernel)(number, in, out, count, divisor)) {
    return;
  }
  switch (number) {
    case Number::kFloat16:
      return DividePortably<float, HalfFormat::kFloat16>(in, out, count,
                                                         divisor);
    case Number::kBFloat16:
      return DividePortably<float, HalfFormat::kBFloat16>(in, out, count,
                                                          divisor);
    case Number::kFloat32:
      return DividePortably<float>(in, out, count, divisor);
    default:
      return DividePortably<double>(in, out, count, divisor);
  }
}

}  // namespace pcomm::collective_internal
#endif
