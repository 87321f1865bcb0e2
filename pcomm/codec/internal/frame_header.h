// The layout of a frame's header, and its checksum.

#ifndef PCOMM_CODEC_INTERNAL_FRAME_HEADER_H_
#define PCOMM_CODEC_INTERNAL_FRAME_HEADER_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "pcomm/codec/frame.h"
#include "pcomm/codec/internal/bytes.h"

namespace pcomm::codec::internal {

// How a payload is coded. Frames store these numbers.
enum class Method : uint8_t {
  kRaw = 0,
  kRepeat = 1,
  kPredict = 2,
  kLz4 = 3,
  kZstd = 4,
  kShuffleLz4 = 5,
  kShuffleZstd = 6,
  kDeltaLz4 = 7,
  kDeltaZstd = 8,
};

constexpr bool IsDelta(Method method) {
  return method == Method::kDeltaLz4 || method == Method::kDeltaZstd;
}

struct FrameHeader {
  FrameInfo info;
  Method method = Method::kRaw;
  uint32_t checksum = 0;
};

// Accepts only a header whose fields are known and agree with one another.
absl::StatusOr<FrameHeader> ParseHeader(Bytes frame);

// Write the header at the front of `frame`: first the rest, then the checksum.
void WriteHeader(const FrameInfo& info, Method method, MutableBytes frame);
void WriteChecksum(uint32_t checksum, MutableBytes frame);

// The checksum of a well-formed frame up to the decoded message, which
// completes it. It continues the previous frame's, so a frame fits only after
// its own predecessors. It also covers the payload wherever damage need not
// show in the message: a wrong model could pass here and spoil a later frame.
uint32_t StartChecksum(uint32_t previous_checksum, Bytes frame);

}  // namespace pcomm::codec::internal

#endif  // PCOMM_CODEC_INTERNAL_FRAME_HEADER_H_
