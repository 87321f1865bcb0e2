#include "pcomm/codec/internal/widths.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>

#include "pcomm/codec/internal/bytes.h"

namespace pcomm::codec::internal {
namespace {

// The loops over a block have a fixed length and no branches, so that compilers
// vectorise them. The last block is padded with zeros.
constexpr size_t kBlockWidths = 32;
constexpr size_t kCodeBytes = kBlockWidths / 2;
using Block = std::array<uint8_t, kBlockWidths>;

// A block starts with its base, or with kZeroRun plus the number of further
// blocks that are all zero like itself.
constexpr uint8_t kZeroRun = 0x80;
constexpr uint8_t kLongestZeroRun = 0xFF;

// Code 0 is width zero, and kEscape a width in a byte of its own. The others
// are added to the base, which puts the block's mean at kMeanCode.
constexpr uint8_t kEscape = 15;
constexpr unsigned kMeanCode = 7;

}  // namespace

std::optional<size_t> EncodeWidths(Bytes widths, MutableBytes out) {
  size_t size = 0;
  bool in_run = false;
  for (size_t at = 0; at < widths.size(); at += kBlockWidths) {
    Block block = {};
    if (widths.size() - at >= kBlockWidths) {
      std::memcpy(block.data(), &widths[at], kBlockWidths);
    } else {
      Copy(widths.subspan(at), block.data());
    }
    uint16_t sum = 0;
    uint8_t nonzero = 0;
    for (const uint8_t width : block) {
      sum += width;
      nonzero += width != 0;
    }
    if (nonzero == 0) {
      if (in_run && out[size - 1] != kLongestZeroRun) {
        ++out[size - 1];
      } else {
        if (size == out.size()) return std::nullopt;
        out[size++] = kZeroRun;
      }
      in_run = true;
      continue;
    }
    in_run = false;

    const uint8_t base =
        std::max<unsigned>(sum / nonzero, kMeanCode) - kMeanCode;
    Block codes;
    uint8_t escapes = 0;
    for (size_t i = 0; i < kBlockWidths; ++i) {
      // Widths at or below the base wrap around, and so escape too.
      const uint8_t above = block[i] - base - 1;
      const uint8_t code = std::min<uint8_t>(above, kEscape - 1) + 1;
      codes[i] = block[i] == 0 ? 0 : code;
      escapes += codes[i] == kEscape;
    }
    if (out.size() - size < 1 + kCodeBytes + escapes) return std::nullopt;
    out[size++] = base;
    std::array<uint8_t, kCodeBytes> pairs;
    for (size_t i = 0; i < kCodeBytes; ++i) {
      pairs[i] = codes[i] | codes[kCodeBytes + i] << 4;
    }
    std::memcpy(&out[size], pairs.data(), kCodeBytes);
    size += kCodeBytes;
    for (size_t i = 0; escapes > 0; ++i) {
      const bool escaped = codes[i] == kEscape;
      out[size] = block[i];
      size += escaped;
      escapes -= escaped;
    }
  }
  return size;
}

std::optional<size_t> DecodeWidths(Bytes coded, size_t max_width,
                                   MutableBytes widths) {
  size_t total = 0;
  size_t next = 0;
  while (!widths.empty()) {
    if (next == coded.size()) return std::nullopt;
    const uint8_t base = coded[next++];
    if (base >= kZeroRun) {
      const size_t skipped = (base - kZeroRun) * kBlockWidths;
      if (skipped >= widths.size()) return std::nullopt;
      const size_t zeros = std::min(skipped + kBlockWidths, widths.size());
      std::memset(widths.data(), 0, zeros);
      widths = widths.subspan(zeros);
      continue;
    }

    if (coded.size() - next < kCodeBytes) return std::nullopt;
    Block codes;
    for (size_t i = 0; i < kCodeBytes; ++i) {
      codes[i] = coded[next + i] & 0xF;
      codes[kCodeBytes + i] = coded[next + i] >> 4;
    }
    next += kCodeBytes;
    Block block;
    uint8_t escapes = 0;
    for (size_t i = 0; i < kBlockWidths; ++i) {
      block[i] = codes[i] == 0 ? 0 : base + codes[i];
      escapes += codes[i] == kEscape;
    }
    if (coded.size() - next < escapes) return std::nullopt;
    for (size_t i = 0; escapes > 0; ++i) {
      if (codes[i] != kEscape) continue;
      block[i] = coded[next++];
      --escapes;
    }

    const size_t count = std::min(kBlockWidths, widths.size());
    if (count == kBlockWidths) {
      std::memcpy(widths.data(), block.data(), kBlockWidths);
    } else {
      std::memcpy(widths.data(), block.data(), count);
      std::memset(&block[count], 0, kBlockWidths - count);
    }
    widths = widths.subspan(count);
    uint16_t sum = 0;
    uint8_t widest = 0;
    for (const uint8_t width : block) {
      sum += width;
      widest = std::max(widest, width);
    }
    if (widest > max_width) return std::nullopt;
    total += sum;
  }
  if (next != coded.size()) return std::nullopt;
  return total;
}

}  // namespace pcomm::codec::internal
