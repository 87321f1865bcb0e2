#include "pcomm/codec/internal/library_coder.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "lz4.h"
#include "pcomm/codec/internal/bytes.h"
#include "pcomm/codec/internal/frame_header.h"
#include "pcomm/codec/internal/shuffle.h"
#include "zstd.h"

namespace pcomm::codec::internal {
namespace {

constexpr int kZstdLevel = 1;
// Still finds repeats, but does not count bytes for a Huffman table.
constexpr int kZstdLevelForNoise = -1;

// A shorter plane does not repay a zstd frame and a Huffman table of its own.
constexpr size_t kMinSeparatePlaneBytes = 256;

bool UsesLz4(Method method) {
  return method == Method::kLz4 || method == Method::kShuffleLz4 ||
         method == Method::kDeltaLz4;
}

bool Shuffles(Method method) {
  return method != Method::kLz4 && method != Method::kZstd;
}

// 256 random bytes have 162 different values, give or take 5.
bool LooksLikeNoise(Bytes plane) {
  std::array<uint8_t, 256> seen = {};
  static_assert(kMinSeparatePlaneBytes >= seen.size());
  for (size_t i = 0; i < seen.size(); ++i) {
    seen[plane[i * plane.size() / seen.size()]] = 1;
  }
  return std::accumulate(seen.begin(), seen.end(), 0) >= 148;
}

// Sizes fit in lz4's int because of kMessageBytesLimit.
std::optional<size_t> CompressLz4(Bytes in, MutableBytes out) {
  const int bytes = LZ4_compress_default(
      AsChars(in.data()), AsChars(out.data()), static_cast<int>(in.size()),
      static_cast<int>(out.size()));
  if (bytes <= 0) return std::nullopt;
  return bytes;
}

absl::Status DecompressLz4(Bytes payload, MutableBytes out) {
  const int wanted = static_cast<int>(out.size());
  if (LZ4_decompress_safe(AsChars(payload.data()), AsChars(out.data()),
                          static_cast<int>(payload.size()), wanted) != wanted) {
    return absl::DataLossError("damaged lz4 payload");
  }
  return absl::OkStatus();
}

}  // namespace

std::optional<size_t> LibraryCoder::Compress(Method method, Bytes message,
                                             Past past, MutableBytes scratch,
                                             MutableBytes out) {
  Bytes in = message;
  if (Shuffles(method)) {
    Shuffle(element_bytes_, message, IsDelta(method) ? past[0] : nullptr,
            scratch.data());
    in = scratch.first(message.size());
  }
  if (UsesLz4(method)) return CompressLz4(in, out);
  // In noise only the exponents' plane compresses. Alone it gets a Huffman
  // table that the random planes do not dilute.
  const bool by_plane = method == Method::kShuffleZstd &&
                        in.size() >= element_bytes_ * kMinSeparatePlaneBytes;
  return CompressZstd(in, by_plane ? element_bytes_ : 1, out);
}

absl::Status LibraryCoder::Decompress(Method method, Bytes payload, Past past,
                                      MutableBytes scratch,
                                      MutableBytes message) {
  const MutableBytes out =
      Shuffles(method) ? scratch.first(message.size()) : message;
  absl::Status s = UsesLz4(method) ? DecompressLz4(payload, out)
                                   : DecompressZstd(payload, out);
  if (s.ok() && Shuffles(method)) {
    Unshuffle(element_bytes_, out, IsDelta(method) ? past[0] : nullptr,
              message.data());
  }
  return s;
}

std::optional<size_t> LibraryCoder::CompressZstd(Bytes in, size_t parts,
                                                 MutableBytes out) {
  if (compressor_ == nullptr) compressor_.reset(ZSTD_createCCtx());
  if (compressor_ == nullptr) return std::nullopt;
  const size_t part_bytes = in.size() / parts;
  size_t written = 0;
  for (size_t part = 0; part < parts; ++part) {
    const Bytes plane = in.subspan(part * part_bytes, part_bytes);
    const int level =
        parts > 1 && LooksLikeNoise(plane) ? kZstdLevelForNoise : kZstdLevel;
    const size_t bytes = ZSTD_compressCCtx(
        compressor_.get(), out.data() + written, out.size() - written,
        plane.data(), plane.size(), level);
    if (ZSTD_isError(bytes)) return std::nullopt;
    written += bytes;
  }
  return written;
}

absl::Status LibraryCoder::DecompressZstd(Bytes payload, MutableBytes out) {
  if (decompressor_ == nullptr) decompressor_.reset(ZSTD_createDCtx());
  if (decompressor_ == nullptr) {
    return absl::ResourceExhaustedError("cannot allocate a zstd context");
  }
  const size_t bytes =
      ZSTD_decompressDCtx(decompressor_.get(), out.data(), out.size(),
                          payload.data(), payload.size());
  if (bytes != out.size()) {
    return absl::DataLossError(absl::StrCat(
        "damaged zstd payload: ",
        ZSTD_isError(bytes) ? ZSTD_getErrorName(bytes) : "too short"));
  }
  return absl::OkStatus();
}

}  // namespace pcomm::codec::internal
