// Any bytes, as a channel's coding and then as its packs.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "absl/log/check.h"
#include "absl/status/statusor.h"
#include "pcomm/channel/compression/coding.h"
#include "pcomm/channel/compression/pack_layout.h"
#include "pcomm/channel/compression/unpacker.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/ring/layout.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace pcomm::internal;  // NOLINT(google-build-using-namespace)
  constexpr size_t kSetUpBytes = 7;
  if (size < kSetUpBytes) return 0;
  const TypeShape element = {"element", 1U + data[0] % 16, 1};
  const Coding coding = {static_cast<pcomm::codec::Mode>(data[1] % 8),
                         /*checksum=*/1,
                         static_cast<pcomm::codec::ElementType>(data[2] % 9),
                         data[3],
                         data[4],
                         size_t{data[5]} << 8};
  if (!CheckCoding(element, coding).ok()) return 0;
  const RingLayout ring =
      RingLayout::For({element.size, element.alignment}, {}, data[6], 1)
          .value();
  const PackLayout layout(ring, coding);
  std::vector<std::byte> block(layout.block_size());
  absl::StatusOr<Unpacker> unpacker = Unpacker::Create(layout, block.data());
  if (!unpacker.ok()) return 0;

  const std::span<std::byte> pack = layout.PackIn(block.data(), 0);
  std::memcpy(pack.data(), data + kSetUpBytes,
              std::min(size - kSetUpBytes, pack.size()));
  // No fuzzer would guess the checksum, which hides the frames behind it.
  PackHead head;
  std::memcpy(&head, pack.data(), sizeof head);
  head.count %= 2 * ring.capacity + 1;
  if (head.count <= ring.capacity) {
    PackParts parts = layout.PartsIn(block.data(), 0, head);
    parts.plain = {pack.subspan(sizeof head, parts.plain[0].size()),
                   pack.subspan(sizeof head + parts.plain[0].size(),
                                parts.plain[1].size())};
    head.checksum = parts.ChecksumWith(head);
  }
  std::memcpy(pack.data(), &head, sizeof head);

  if (const auto unpacked = unpacker->Unpack(0, head.sequence); unpacked.ok()) {
    CHECK_LE(unpacked->count, ring.capacity);
    CHECK_LE(unpacked->pack_size, pack.size());
  }
  return 0;
}
