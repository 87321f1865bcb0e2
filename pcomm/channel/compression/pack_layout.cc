#include "pcomm/channel/compression/pack_layout.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "pcomm/channel/compression/coding.h"
#include "pcomm/codec/frame.h"
#include "pcomm/codec/internal/bytes.h"
#include "pcomm/codec/internal/crc.h"
#include "pcomm/ring/layout.h"

namespace pcomm::internal {
namespace {

// Each piece costs a packet, and a library's workspace at both ends.
constexpr size_t kSmallestPiece = 256 << 10;
constexpr size_t kPiecesWanted = 8;

constexpr size_t kHeaderStart = RingLayout::HeaderOffset(1);

}  // namespace

uint32_t PackParts::ChecksumWith(const PackHead& head) const {
  const auto fields =
      std::as_bytes(std::span(&head, 1)).first(offsetof(PackHead, checksum));
  uint32_t crc = 0;
  for (const std::span<const std::byte> bytes :
       {fields, std::as_bytes(plain[0]), std::as_bytes(plain[1])}) {
    crc = codec::internal::ExtendCrc(crc, codec::internal::AsBytes(bytes));
  }
  return crc;
}

PackLayout::PackLayout(const RingLayout& ring, const Coding& coding)
    : ring_(ring), coding_(coding) {
  const size_t first = std::min<size_t>(coding.first, ring.capacity);
  const size_t count =
      coding.compression == codec::Mode::kRaw
          ? 0
          : std::min<size_t>(coding.count, ring.capacity - first);
  range_start_ = first * ring.element_size;
  range_size_ = count * ring.element_size;
  piece_size_ = std::clamp(
      RoundUp(range_size_, kPiecesWanted * kCacheLine) / kPiecesWanted,
      kSmallestPiece, codec::kMessageBytesLimit);
  pieces_ = RoundUp(range_size_, piece_size_) / piece_size_;
  stride_ = RoundUp(
      sizeof(PackHead) + ring.stride + pieces_ * codec::kFrameHeaderBytes,
      kCacheLine);
}

codec::Options PackLayout::OptionsOf(size_t piece) const {
  return {.type = coding_.type,
          .mode = coding_.compression,
          .max_message_bytes =
              std::min(piece_size_, range_size_ - piece * piece_size_),
          .max_history_bytes = coding_.max_history_bytes / pieces_,
          .stream_id = static_cast<uint32_t>(piece)};
}

size_t PackLayout::CodecMemory() const {
  size_t bytes = 0;
  for (size_t piece = 0; piece < pieces_; ++piece) {
    const codec::Options options = OptionsOf(piece);
    bytes += codec::HistoryBytes(options) + options.max_message_bytes;
  }
  return bytes;
}

PackParts PackLayout::PartsIn(std::byte* memory, uint32_t slot,
                              const PackHead& head) const {
  const size_t header_size = ring_.payload - kHeaderStart;
  const std::span<std::byte> all(memory + ring_.SlotOffset(slot) + kHeaderStart,
                                 header_size + head.count * ring_.element_size);
  const size_t start = std::min(header_size + range_start_, all.size());
  size_t size =
      head.has_frames != 0 ? std::min(range_size_, all.size() - start) : 0;
  // A message of bytes may end within a number.
  size -= size % codec::ElementBytes(coding_.type);
  return {{all.first(start), all.subspan(start + size)},
          all.subspan(start, size)};
}

}  // namespace pcomm::internal
