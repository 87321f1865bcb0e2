// A frame is one encoded message. Frames know their own length, so a stream can
// be stored by writing them one after another:
//
//   while (!stored.empty()) {
//     absl::StatusOr<FrameInfo> info = pcomm::codec::InspectFrame(stored);
//     if (!info.ok()) return info.status();
//     auto frame = stored.first(std::min(info->frame_bytes, stored.size()));
//     absl::StatusOr<size_t> bytes = decoder.Decode(frame, message);
//     if (!bytes.ok()) return bytes.status();
//     stored = stored.subspan(frame.size());
//   }
//
// docs/codec_format.md gives the format.

#ifndef PCOMM_CODEC_FRAME_H_
#define PCOMM_CODEC_FRAME_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "pcomm/codec/options.h"

namespace pcomm::codec {

inline constexpr size_t kFrameHeaderBytes = 28;

// No frame for a message of this length is longer, whatever the mode and data.
constexpr size_t MaxFrameBytes(size_t message_bytes) {
  return kFrameHeaderBytes + message_bytes;
}

struct FrameInfo {
  // Includes the header.
  size_t frame_bytes = 0;
  size_t message_bytes = 0;
  // Counts the encoder's frames from zero, across key frames.
  uint64_t sequence = 0;
  uint32_t stream_id = 0;
  ElementType type = ElementType::kBytes;
  // Whether decoding can start at this frame.
  bool key = false;
};

// Reads the header in the first kFrameHeaderBytes of `bytes`. The answer is the
// frame's claim; only decoding verifies it. Fails with DataLoss if this is no
// header, and with Unimplemented if it has a later format version.
absl::StatusOr<FrameInfo> InspectFrame(std::span<const std::byte> bytes);

}  // namespace pcomm::codec

#endif  // PCOMM_CODEC_FRAME_H_
