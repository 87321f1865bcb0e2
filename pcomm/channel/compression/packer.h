#ifndef PCOMM_CHANNEL_COMPRESSION_PACKER_H_
#define PCOMM_CHANNEL_COMPRESSION_PACKER_H_

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "pcomm/channel/compression/pack_layout.h"
#include "pcomm/codec/encoder.h"

namespace pcomm::internal {

// Turns the messages of one ring into packs.
class Packer {
 public:
  // A part of the block.
  struct Stretch {
    size_t offset;
    size_t size;
  };

  // `memory` is the block.
  static absl::StatusOr<Packer> Create(const PackLayout& layout,
                                       std::byte* memory);

  const PackLayout& layout() const { return layout_; }

  // Packs the message in `slot`; `head` lacks only its checksum. The pack comes
  // in adjacent stretches: each but the last goes to `ship` once it is ready.
  Stretch Pack(uint32_t slot, PackHead head,
               absl::FunctionRef<void(Stretch)> ship);

 private:
  Packer(const PackLayout& layout, std::byte* memory,
         std::vector<codec::Encoder> encoders)
      : layout_(layout), memory_(memory), encoders_(std::move(encoders)) {}

  PackLayout layout_;
  std::byte* memory_;
  std::vector<codec::Encoder> encoders_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_CHANNEL_COMPRESSION_PACKER_H_
