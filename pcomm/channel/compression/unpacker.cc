#include "pcomm/channel/compression/unpacker.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/channel/compression/pack_layout.h"
#include "pcomm/ring/layout.h"
#include "pcomm/ring/ring.h"

namespace pcomm::internal {
namespace {

// Only a message that is not packed overwrites this in its slot.
constexpr uint64_t kErasedCount = ~uint64_t{0};

}  // namespace

absl::StatusOr<Unpacker> Unpacker::Create(const PackLayout& layout,
                                          std::byte* memory) {
  PCOMM_ASSIGN_OR_RETURN(std::vector<codec::Decoder> decoders,
                         layout.NewCoders<codec::Decoder>());
  Unpacker unpacker(layout, memory, std::move(decoders));
  for (uint32_t slot = 0; slot < layout.ring().depth; ++slot) {
    unpacker.EraseCount(slot);
  }
  return unpacker;
}

void Unpacker::EraseCount(uint32_t slot) {
  SharedWord(memory_ + layout_.ring().SlotOffset(slot) + RingLayout::kCount)
      .store(kErasedCount, std::memory_order_relaxed);
}

bool Unpacker::IsPacked(const Arrival& arrival) {
  EraseCount(arrival.slot);
  return arrival.count == kErasedCount || layout_.coding().packs_always();
}

absl::StatusOr<Unpacker::Unpacked> Unpacker::Unpack(uint32_t slot,
                                                    uint64_t sequence) {
  const std::span<const std::byte> pack = layout_.PackIn(memory_, slot);
  PackHead head;
  std::memcpy(&head, pack.data(), sizeof head);
  if (head.sequence != sequence || head.count > layout_.ring().capacity) {
    return absl::DataLossError(
        absl::StrCat("it claims to be number ", head.sequence, ", of ",
                     head.count, " elements, but number ", sequence,
                     " is due, of at most ", layout_.ring().capacity));
  }
  const PackParts parts = layout_.PartsIn(memory_, slot, head);
  std::span<const std::byte> unread = pack.subspan(sizeof head);
  for (const std::span<std::byte> plain : parts.plain) {
    std::ranges::copy(unread.first(plain.size()), plain.begin());
    unread = unread.subspan(plain.size());
  }
  if (parts.ChecksumWith(head) != head.checksum) {
    return absl::DataLossError("its checksum is wrong");
  }
  std::span<std::byte> rest = parts.coded;
  for (auto decoder = decoders_.begin(); !rest.empty(); ++decoder) {
    const auto piece = rest.first(std::min(rest.size(), layout_.piece_size()));
    PCOMM_ASSIGN_OR_RETURN(const codec::FrameInfo info,
                           codec::InspectFrame(unread));
    if (info.frame_bytes > unread.size() ||
        info.message_bytes != piece.size()) {
      return absl::DataLossError("a frame has the wrong size");
    }
    PCOMM_RETURN_IF_ERROR(
        decoder->Decode(unread.first(info.frame_bytes), piece).status());
    unread = unread.subspan(info.frame_bytes);
    rest = rest.subspan(piece.size());
  }
  return Unpacked{head.count, pack.size() - unread.size(), parts.coded.size()};
}

}  // namespace pcomm::internal
