// CRC32C at the speed of the predictor.
//
// Abseil uses the processor's CRC instructions only if it was compiled for
// them, which packaged and default builds are not. Its tables then take longer
// than all the rest of the codec. So a long input is first folded into a short
// one with the same CRC, and Abseil finishes that.

#ifndef PCOMM_CODEC_INTERNAL_CRC_H_
#define PCOMM_CODEC_INTERNAL_CRC_H_

#include <cstdint>

#include "pcomm/codec/internal/bytes.h"

namespace pcomm::codec::internal {

// Returns what absl::ExtendCrc32c does. Unless `copy` is null, also copies
// `bytes` there, which takes less time in one pass than in two.
uint32_t ExtendCrc(uint32_t crc, Bytes bytes, uint8_t* copy = nullptr);

}  // namespace pcomm::codec::internal

#endif  // PCOMM_CODEC_INTERNAL_CRC_H_
