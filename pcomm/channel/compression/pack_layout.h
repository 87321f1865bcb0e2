// Where a channel's packs lie, and what is in them.
//
// A pack is a message as it crosses the wire if it is compressed or has a
// checksum. Behind the ring, both ends have room for one pack per slot:
//
//   PackHead
//   the slot's header, and the elements before the compressed range
//   the elements after that range
//   a codec frame for each piece of the range
//
// Each piece is a codec stream of its own, so that one can travel while the
// next is encoded. Other messages go straight into their slots.

#ifndef PCOMM_CHANNEL_COMPRESSION_PACK_LAYOUT_H_
#define PCOMM_CHANNEL_COMPRESSION_PACK_LAYOUT_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/channel/compression/coding.h"
#include "pcomm/codec/options.h"
#include "pcomm/ring/layout.h"

namespace pcomm::internal {

struct PackHead {
  uint64_t sequence = 0;
  uint64_t count = 0;
  uint32_t has_frames = 0;
  // CRC32C of the fields above and the bytes that no frame covers.
  uint32_t checksum = 0;
};

// A slot's bytes, from its header on, as a pack treats them.
struct PackParts {
  std::array<std::span<std::byte>, 2> plain;
  std::span<std::byte> coded;

  uint32_t ChecksumWith(const PackHead& head) const;
};

class PackLayout {
 public:
  // `coding` must have passed CheckCoding for the ring's elements.
  PackLayout(const RingLayout& ring, const Coding& coding);

  const RingLayout& ring() const { return ring_; }
  const Coding& coding() const { return coding_; }
  size_t piece_size() const { return piece_size_; }

  // Of the ring and its packs.
  size_t block_size() const { return ring_.size() + ring_.depth * stride_; }
  // What each end's codec streams hold besides.
  size_t CodecMemory() const;

  // `memory` is the block, and `head.count` within the capacity.
  std::span<std::byte> PackIn(std::byte* memory, uint32_t slot) const {
    return {memory + ring_.size() + slot * stride_, stride_};
  }
  PackParts PartsIn(std::byte* memory, uint32_t slot,
                    const PackHead& head) const;

  // An Encoder or a Decoder for each piece.
  template <typename Coder>
  absl::StatusOr<std::vector<Coder>> NewCoders() const {
    std::vector<Coder> coders;
    for (size_t piece = 0; piece < pieces_; ++piece) {
      PCOMM_ASSIGN_OR_RETURN(Coder coder, Coder::Create(OptionsOf(piece)));
      coders.push_back(std::move(coder));
    }
    return coders;
  }

 private:
  codec::Options OptionsOf(size_t piece) const;

  RingLayout ring_;
  Coding coding_;
  size_t range_start_;  // In bytes, within the payload.
  size_t range_size_;
  size_t piece_size_;
  size_t pieces_;
  size_t stride_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_CHANNEL_COMPRESSION_PACK_LAYOUT_H_
