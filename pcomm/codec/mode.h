#ifndef PCOMM_CODEC_MODE_H_
#define PCOMM_CODEC_MODE_H_

#include <cstdint>

namespace pcomm::codec {

// How an encoder compresses. Every mode is lossless, and sends a message raw
// if it would not shrink.
enum class Mode : uint8_t {
  // Picks for each message among the predictor, zstd, lz4 and raw.
  kAuto = 0,
  // Adds the frame's integrity checks and nothing else.
  kRaw = 1,
  // The library on each message alone; zstd runs at level 1.
  kLz4 = 2,
  kZstd = 3,
  // XOR with the previous message, a byte shuffle, then the library.
  kDeltaLz4 = 4,
  kDeltaZstd = 5,
  // Extrapolates each element from the last messages and sends the error.
  // For kBytes and kFloat16, which have no predictor, the same as kAuto.
  kPredict = 6,
};

}  // namespace pcomm::codec

#endif  // PCOMM_CODEC_MODE_H_
