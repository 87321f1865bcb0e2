#include "pcomm/codec/internal/residuals.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>

#include "pcomm/codec/element_type.h"
#include "pcomm/codec/internal/bytes.h"
#include "pcomm/codec/internal/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pcomm/codec/internal/residuals.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "pcomm/codec/internal/extrapolate-inl.h"
#include "pcomm/codec/internal/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace pcomm::codec::internal::HWY_NAMESPACE {
namespace {

// A message passes through each stage in blocks that stay in the L1 cache.
constexpr size_t kBlockBytes = 2048;

// The kernels for elements of the size of the unsigned type U.
template <typename U>
class Packer {
 public:
  static std::optional<size_t> Pack(const Prediction& prediction, Bytes message,
                                    uint8_t* widths, MutableBytes out) {
    alignas(kCacheLineBytes) uint8_t buffer[kBlockBytes];
    alignas(kCacheLineBytes) uint8_t residuals[kBlockBytes];
    alignas(kCacheLineBytes) uint8_t rows[kBlockBytes + kRowBytes];
    std::memset(rows, 0, kRowBytes);
    size_t bit = 0;
    size_t written = 0;
    for (size_t at = 0; at < message.size(); at += kBlockBytes) {
      const size_t bytes = std::min(kBlockBytes, message.size() - at);
      const size_t groups = DivideRoundingUp(bytes, kRowBytes);
      const uint8_t* predicted =
          Extrapolate<U>(prediction, at, groups * kRowBytes, buffer);
      const uint8_t* actual = &message[at];
      if (bytes % kRowBytes != 0) {
        // Fills the last group with its own prediction, which costs no bits.
        std::memcpy(residuals, predicted, groups * kRowBytes);
        std::memcpy(residuals, actual, bytes);
        actual = residuals;
      }
      Subtract(actual, predicted, groups, residuals, widths);
      bit = Append(residuals, widths, groups, bit, rows);
      widths += groups;

      const size_t full_bytes = bit / kBits * kRowBytes;
      if (full_bytes > out.size() - written) return std::nullopt;
      std::copy_n(rows, full_bytes, out.data() + written);
      std::memmove(rows, rows + full_bytes, kRowBytes);
      written += full_bytes;
      bit %= kBits;
    }
    // The last row keeps only the bytes of each word that are in use.
    if (PackedBytes(bit) > out.size() - written) return std::nullopt;
    const size_t used = PackedBytes(bit) / kGroupElements;
    for (size_t k = 0; k < kGroupElements; ++k) {
      std::copy_n(rows + k * sizeof(U), used, out.data() + written + k * used);
    }
    return written + PackedBytes(bit);
  }

  static void Unpack(const Prediction& prediction, const uint8_t* widths,
                     Bytes packed, MutableBytes message) {
    alignas(kCacheLineBytes) uint8_t buffer[kBlockBytes];
    // Extract looks up to two rows past the bits it needs, so near the end of
    // `packed` it reads from a copy that has the last row widened, then zeros.
    alignas(kCacheLineBytes) uint8_t last_rows[kBlockBytes + 3 * kRowBytes];
    const uint8_t* rows = packed.data();
    bool copied = false;
    size_t bit = 0;
    for (size_t at = 0; at < message.size(); at += kBlockBytes) {
      const size_t bytes = std::min(kBlockBytes, message.size() - at);
      const size_t groups = DivideRoundingUp(bytes, kRowBytes);
      if (!copied) {
        const Bytes rest = packed.subspan(bit / kBits * kRowBytes);
        if (rest.size() < kBlockBytes + kRowBytes) {
          Widen(rest, last_rows);
          rows = last_rows;
          bit %= kBits;
          copied = true;
        }
      }
      const uint8_t* predicted =
          Extrapolate<U>(prediction, at, groups * kRowBytes, buffer);
      const bool whole = bytes % kRowBytes == 0;
      bit = Extract(rows, widths, groups, bit, predicted,
                    whole ? &message[at] : buffer);
      if (!whole) std::memcpy(&message[at], buffer, bytes);
      widths += groups;
    }
  }

 private:
  using Tag = hn::CappedTag<U, kGroupElements>;
  static constexpr size_t kBits = 8 * sizeof(U);
  // The size of a group of elements, and of a row of packed words.
  static constexpr size_t kRowBytes = kGroupElements * sizeof(U);
  static constexpr size_t kVectorBytes = hn::MaxLanes(Tag()) * sizeof(U);

  // Looked up, since a vector can be filled from memory at no cost.
  struct Tables {
    // By width: the bits that a residual keeps, and what makes it unsigned.
    U mask[kBits + 1] = {};
    U bias[kBits + 1] = {};
    // By bit of a word: its number, and how many lie above it.
    U shift[kBits] = {};
    U rest[kBits] = {};
  };
  static constexpr Tables kTables = [] {
    Tables tables;
    for (size_t i = 0; i < kBits; ++i) {
      tables.bias[i + 1] = U{1} << i;
      tables.mask[i + 1] = tables.mask[i] | tables.bias[i + 1];
      tables.shift[i] = i;
      tables.rest[i] = kBits - 1 - i;
    }
    return tables;
  }();

  // A group's width is the least that holds its residuals as signed numbers.
  static void Subtract(const uint8_t* actual, const uint8_t* predicted,
                       size_t groups, uint8_t* residuals, uint8_t* widths) {
    const Tag d;
    for (size_t group = 0; group < groups; ++group) {
      auto any = hn::Zero(d);
      HWY_UNROLL(8)
      for (size_t k = 0; k < kRowBytes; k += kVectorBytes) {
        const size_t at = group * kRowBytes + k;
        const auto error =
            hn::Sub(LoadBytes(d, actual + at), LoadBytes(d, predicted + at));
        StoreBytes(error, d, residuals + at);
        // The sign bit is the highest that differs from the one below it.
        any = hn::Or(any, hn::Xor(error, hn::Add(error, error)));
      }
      widths[group] = std::bit_width(OrOfLanes(d, any));
    }
  }

  template <typename D>
  static HWY_INLINE U OrOfLanes([[maybe_unused]] D d, hn::Vec<D> v) {
#if HWY_TARGET != HWY_SCALAR
    if constexpr (hn::MaxLanes(D()) > 1) {
      const hn::Half<D> half;
      return OrOfLanes(half,
                       hn::Or(hn::LowerHalf(half, v), hn::UpperHalf(half, v)));
    }
#endif
    return hn::GetLane(v);
  }

  // Writes the groups from `bit` on, and returns the bit after them. The row
  // that holds `bit` is zero above it, before and after. Widths vary too much
  // to branch on, so each group also writes its overflow, often none.
  static size_t Append(const uint8_t* residuals, const uint8_t* widths,
                       size_t groups, size_t bit, uint8_t* HWY_RESTRICT rows) {
    const Tag d;
    for (size_t group = 0; group < groups; ++group) {
      uint8_t* row = rows + bit / kBits * kRowBytes;
      const auto shift = hn::Set(d, kTables.shift[bit % kBits]);
      const auto rest = hn::Set(d, kTables.rest[bit % kBits]);
      const size_t width = widths[group];
      const auto bias = hn::Set(d, kTables.bias[width]);
      HWY_UNROLL(8)
      for (size_t k = 0; k < kRowBytes; k += kVectorBytes) {
        const auto v =
            hn::Add(LoadBytes(d, residuals + group * kRowBytes + k), bias);
        StoreBytes(hn::Or(LoadBytes(d, row + k), hn::Shl(v, shift)), d,
                   row + k);
        StoreBytes(hn::Shr(hn::ShiftRight<1>(v), rest), d, row + kRowBytes + k);
      }
      bit += width;
    }
    return bit;
  }

  // Undoes Append and Subtract, and returns the bit after the groups.
  static size_t Extract(const uint8_t* rows, const uint8_t* widths,
                        size_t groups, size_t bit, const uint8_t* predicted,
                        uint8_t* actual) {
    const Tag d;
    HWY_UNROLL(4)
    for (size_t group = 0; group < groups; ++group) {
      const uint8_t* row = rows + bit / kBits * kRowBytes;
      const auto shift = hn::Set(d, kTables.shift[bit % kBits]);
      const auto rest = hn::Set(d, kTables.rest[bit % kBits]);
      const size_t width = widths[group];
      const auto bias = hn::Set(d, kTables.bias[width]);
      const auto mask = hn::Set(d, kTables.mask[width]);
      HWY_UNROLL(8)
      for (size_t k = 0; k < kRowBytes; k += kVectorBytes) {
        const auto low = hn::Shr(LoadBytes(d, row + k), shift);
        const auto next = LoadBytes(d, row + kRowBytes + k);
        const auto high = hn::Shl(hn::Add(next, next), rest);
        const auto error = hn::Sub(hn::And(hn::Or(low, high), mask), bias);
        const size_t at = group * kRowBytes + k;
        StoreBytes(hn::Add(LoadBytes(d, predicted + at), error), d,
                   actual + at);
      }
      bit += width;
    }
    return bit;
  }

  static void Widen(Bytes packed, uint8_t* rows) {
    const size_t used = packed.size() % kRowBytes / kGroupElements;
    const size_t full_bytes = packed.size() / kRowBytes * kRowBytes;
    std::copy_n(packed.data(), full_bytes, rows);
    std::memset(rows + full_bytes, 0, 2 * kRowBytes);
    for (size_t k = 0; k < kGroupElements; ++k) {
      std::copy_n(packed.data() + full_bytes + k * used, used,
                  rows + full_bytes + k * sizeof(U));
    }
  }
};

std::optional<size_t> PackKernel(const Prediction& prediction, Bytes message,
                                 uint8_t* widths, MutableBytes out) {
  switch (ElementBytes(prediction.type)) {
    case 1:
      return Packer<uint8_t>::Pack(prediction, message, widths, out);
    case 2:
      return Packer<uint16_t>::Pack(prediction, message, widths, out);
    case 4:
      return Packer<uint32_t>::Pack(prediction, message, widths, out);
    default:
      return Packer<uint64_t>::Pack(prediction, message, widths, out);
  }
}

void UnpackKernel(const Prediction& prediction, const uint8_t* widths,
                  Bytes packed, MutableBytes message) {
  switch (ElementBytes(prediction.type)) {
    case 1:
      return Packer<uint8_t>::Unpack(prediction, widths, packed, message);
    case 2:
      return Packer<uint16_t>::Unpack(prediction, widths, packed, message);
    case 4:
      return Packer<uint32_t>::Unpack(prediction, widths, packed, message);
    default:
      return Packer<uint64_t>::Unpack(prediction, widths, packed, message);
  }
}

}  // namespace
}  // namespace pcomm::codec::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pcomm::codec::internal {

HWY_EXPORT(PackKernel);
HWY_EXPORT(UnpackKernel);

std::optional<size_t> PackResiduals(const Prediction& prediction, Bytes message,
                                    uint8_t* widths, MutableBytes out) {
  return HWY_DYNAMIC_DISPATCH(PackKernel)(prediction, message, widths, out);
}

void UnpackResiduals(const Prediction& prediction, const uint8_t* widths,
                     Bytes packed, MutableBytes message) {
  HWY_DYNAMIC_DISPATCH(UnpackKernel)(prediction, widths, packed, message);
}

}  // namespace pcomm::codec::internal
#endif
