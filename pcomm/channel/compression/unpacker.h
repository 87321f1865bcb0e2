#ifndef PCOMM_CHANNEL_COMPRESSION_UNPACKER_H_
#define PCOMM_CHANNEL_COMPRESSION_UNPACKER_H_

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "pcomm/channel/compression/pack_layout.h"
#include "pcomm/codec/decoder.h"
#include "pcomm/ring/ring.h"

namespace pcomm::internal {

// Turns the packs of one ring back into messages, each in its slot.
class Unpacker {
 public:
  struct Unpacked {
    size_t count;
    size_t pack_size;
    size_t decoded;  // In bytes.
  };

  // `memory` is the block, which the sender must not yet know of.
  static absl::StatusOr<Unpacker> Create(const PackLayout& layout,
                                         std::byte* memory);

  // Whether the message came as a pack. Ask once for each.
  bool IsPacked(const Arrival& arrival);

  // Fails unless the pack is whole, and holds the message with this number.
  absl::StatusOr<Unpacked> Unpack(uint32_t slot, uint64_t sequence);

 private:
  Unpacker(const PackLayout& layout, std::byte* memory,
           std::vector<codec::Decoder> decoders)
      : layout_(layout), memory_(memory), decoders_(std::move(decoders)) {}

  void EraseCount(uint32_t slot);

  PackLayout layout_;
  std::byte* memory_;
  std::vector<codec::Decoder> decoders_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_CHANNEL_COMPRESSION_UNPACKER_H_
