#include "pcomm/channel/compression/packer.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/channel/compression/pack_layout.h"

namespace pcomm::internal {

absl::StatusOr<Packer> Packer::Create(const PackLayout& layout,
                                      std::byte* memory) {
  PCOMM_ASSIGN_OR_RETURN(std::vector<codec::Encoder> encoders,
                         layout.NewCoders<codec::Encoder>());
  return Packer(layout, memory, std::move(encoders));
}

Packer::Stretch Packer::Pack(uint32_t slot, PackHead head,
                             absl::FunctionRef<void(Stretch)> ship) {
  const std::span<std::byte> pack = layout_.PackIn(memory_, slot);
  const PackParts parts = layout_.PartsIn(memory_, slot, head);
  head.checksum = parts.ChecksumWith(head);
  std::memcpy(pack.data(), &head, sizeof head);
  size_t filled = sizeof head;
  for (const std::span<std::byte> plain : parts.plain) {
    std::ranges::copy(plain, pack.subspan(filled).begin());
    filled += plain.size();
  }
  size_t shipped = 0;
  const auto take_unshipped = [&] {
    const size_t start = std::exchange(shipped, filled);
    return Stretch{static_cast<size_t>(pack.data() - memory_) + start,
                   filled - start};
  };
  std::span<const std::byte> rest = parts.coded;
  for (auto encoder = encoders_.begin(); !rest.empty(); ++encoder) {
    const auto piece = rest.first(std::min(rest.size(), layout_.piece_size()));
    rest = rest.subspan(piece.size());
    // The layout rules a failure out. The receiver would find the frame
    // missing.
    filled += encoder->Encode(piece, pack.subspan(filled)).value_or(0);
    if (!rest.empty()) ship(take_unshipped());
  }
  return take_unshipped();
}

}  // namespace pcomm::internal
