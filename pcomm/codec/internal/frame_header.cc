#include "pcomm/codec/internal/frame_header.h"

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/codec/frame.h"
#include "pcomm/codec/internal/bytes.h"
#include "pcomm/codec/internal/crc.h"
#include "pcomm/codec/internal/predictor.h"
#include "pcomm/codec/options.h"

namespace pcomm::codec::internal {
namespace {

constexpr uint16_t kMagic = 0xC0DC;
constexpr uint8_t kVersion = 1;
constexpr uint8_t kKeyFlag = 0x80;

constexpr size_t kVersionAt = 2;
constexpr size_t kMethodAt = 3;
// One byte of type, then seven of sequence number.
constexpr size_t kTypeAndSequenceAt = 4;
constexpr size_t kStreamIdAt = 12;
constexpr size_t kMessageBytesAt = 16;
constexpr size_t kPayloadBytesAt = 20;
constexpr size_t kChecksumAt = 24;
static_assert(kChecksumAt + sizeof(uint32_t) == kFrameHeaderBytes);

Method MethodOf(Bytes frame) {
  return static_cast<Method>(frame[kMethodAt] & ~kKeyFlag);
}

bool PayloadFits(Method method, size_t payload_bytes, size_t message_bytes) {
  if (method == Method::kRaw) return payload_bytes == message_bytes;
  return payload_bytes < message_bytes &&
         (payload_bytes == 0) == (method == Method::kRepeat);
}

template <typename... Parts>
absl::Status Damaged(const Parts&... parts) {
  return absl::DataLossError(absl::StrCat("damaged frame header: ", parts...));
}

}  // namespace

absl::StatusOr<FrameHeader> ParseHeader(Bytes frame) {
  if (frame.size() < kFrameHeaderBytes) {
    return absl::DataLossError(absl::StrCat("a frame of ", frame.size(),
                                            " bytes is shorter than the ",
                                            kFrameHeaderBytes, "-byte header"));
  }
  if (Read<uint16_t>(frame.data()) != kMagic) {
    return absl::DataLossError("not a pcomm codec frame: wrong magic number");
  }
  if (frame[kVersionAt] != kVersion) {
    return absl::UnimplementedError(
        absl::StrCat("the frame has format version ", frame[kVersionAt],
                     ", but this release reads version ", kVersion));
  }
  const size_t payload_bytes = Read<uint32_t>(&frame[kPayloadBytesAt]);
  const FrameHeader header = {
      .info = {.frame_bytes = kFrameHeaderBytes + payload_bytes,
               .message_bytes = Read<uint32_t>(&frame[kMessageBytesAt]),
               .sequence = Read<uint64_t>(&frame[kTypeAndSequenceAt]) >> 8,
               .stream_id = Read<uint32_t>(&frame[kStreamIdAt]),
               .type = static_cast<ElementType>(frame[kTypeAndSequenceAt]),
               .key = (frame[kMethodAt] & kKeyFlag) != 0},
      .method = MethodOf(frame),
      .checksum = Read<uint32_t>(&frame[kChecksumAt])};

  const size_t message_bytes = header.info.message_bytes;
  const size_t element_bytes = ElementBytes(header.info.type);
  if (header.method > Method::kDeltaZstd) {
    return Damaged("unknown method ", header.method);
  }
  if (element_bytes == 0) {
    return Damaged("unknown element type ", header.info.type);
  }
  if (message_bytes > kMessageBytesLimit) {
    return Damaged("it claims a message of ", message_bytes,
                   " bytes, but the limit is ", kMessageBytesLimit);
  }
  if (message_bytes % element_bytes != 0) {
    return Damaged(message_bytes, " bytes are no whole number of ",
                   ElementTypeName(header.info.type), " elements");
  }
  if (!PayloadFits(header.method, payload_bytes, message_bytes)) {
    return Damaged("a payload of ", payload_bytes,
                   " bytes does not suit a message of ", message_bytes);
  }
  return header;
}

void WriteHeader(const FrameInfo& info, Method method, MutableBytes frame) {
  Write(kMagic, frame.data());
  frame[kVersionAt] = kVersion;
  frame[kMethodAt] = static_cast<uint8_t>(method) | (info.key ? kKeyFlag : 0);
  Write<uint64_t>(info.sequence << 8 | static_cast<uint8_t>(info.type),
                  &frame[kTypeAndSequenceAt]);
  Write<uint32_t>(info.stream_id, &frame[kStreamIdAt]);
  Write<uint32_t>(info.message_bytes, &frame[kMessageBytesAt]);
  Write<uint32_t>(info.frame_bytes - kFrameHeaderBytes,
                  &frame[kPayloadBytesAt]);
}

void WriteChecksum(uint32_t checksum, MutableBytes frame) {
  Write(checksum, &frame[kChecksumAt]);
}

uint32_t StartChecksum(uint32_t previous_checksum, Bytes frame) {
  const uint32_t crc = ExtendCrc(previous_checksum, frame.first(kChecksumAt));
  const Method method = MethodOf(frame);
  if (method == Method::kRaw) return crc;
  const Bytes payload = frame.subspan(kFrameHeaderBytes);
  return ExtendCrc(
      crc, method == Method::kPredict ? PredictPayloadTail(payload) : payload);
}

}  // namespace pcomm::codec::internal

namespace pcomm::codec {

absl::StatusOr<FrameInfo> InspectFrame(std::span<const std::byte> bytes) {
  const absl::StatusOr<internal::FrameHeader> header =
      internal::ParseHeader(internal::AsBytes(bytes));
  if (!header.ok()) return header.status();
  return header->info;
}

}  // namespace pcomm::codec
