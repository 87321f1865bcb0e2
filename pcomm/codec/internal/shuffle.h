// The byte shuffle: every element's first byte, then every second byte, and so
// on. It brings the bytes that vary little together, where lz4 and zstd see it.

#ifndef PCOMM_CODEC_INTERNAL_SHUFFLE_H_
#define PCOMM_CODEC_INTERNAL_SHUFFLE_H_

#include <cstddef>
#include <cstdint>

#include "pcomm/codec/internal/bytes.h"

namespace pcomm::codec::internal {

// `element_bytes` is 1, 2, 4 or 8 and divides the length, which all the arrays
// share. Unless `previous` is null, the message is XORed with it.
void Shuffle(size_t element_bytes, Bytes message, const uint8_t* previous,
             uint8_t* planes);
void Unshuffle(size_t element_bytes, Bytes planes, const uint8_t* previous,
               uint8_t* message);

}  // namespace pcomm::codec::internal

#endif  // PCOMM_CODEC_INTERNAL_SHUFFLE_H_
