// Whatever comes and goes, blocks are zeroed, aligned and apart, and memory
// that is no longer used goes back.

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>

#include "absl/log/check.h"
#include "pcomm/carrier/heap_segment.h"
#include "pcomm/carrier/pool.h"
#include "pcomm/ring/layout.h"
#include "testing/fuzz/input.h"

namespace pcomm::internal {
namespace {

bool IsFilledWith(const Block& block, size_t value) {
  return block.data()[0] == static_cast<std::byte>(value) &&
         std::memcmp(block.data(), block.data() + 1, block.size() - 1) == 0;
}

void Fuzz(FuzzInput input) {
  int living = 0;
  bool short_of_memory = false;
  Pool pool([&](size_t size) -> absl::StatusOr<std::unique_ptr<Segment>> {
    short_of_memory = input.Coin();
    if (short_of_memory) return absl::ResourceExhaustedError("");
    return std::make_unique<HeapSegment>(size, living);
  });
  // Each is filled with its place, from 1, so that an overlap shows.
  std::array<std::shared_ptr<Block>, 16> blocks;
  const auto free = [&](size_t place) {
    CHECK(blocks[place] == nullptr || IsFilledWith(*blocks[place], place + 1));
    blocks[place] = nullptr;
  };
  while (input.size() > 0) {
    const auto place = input.Between<size_t>(0, blocks.size() - 1);
    if (blocks[place] != nullptr) {
      free(place);
      continue;
    }
    const int shift = input.Between(0, 11);
    const size_t size = size_t{input.Any<uint8_t>()} << shift;
    short_of_memory = false;
    blocks[place] = pool.Allocate(size).value_or(nullptr);
    CHECK_EQ(blocks[place] == nullptr, short_of_memory);
    if (short_of_memory) continue;
    const Block& block = *blocks[place];
    CHECK_GE(block.size(), size);
    CHECK_EQ(block.offset() % kCacheLine, size_t{0});
    CHECK(IsFilledWith(block, 0));
    std::memset(block.data(), static_cast<int>(place + 1), block.size());
  }
  for (size_t place = 0; place < blocks.size(); ++place) free(place);
  CHECK_LE(living, 1);
  CHECK_EQ(living == 0, pool.segment_bytes() == 0);
}

}  // namespace
}  // namespace pcomm::internal

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  pcomm::internal::Fuzz({data, size});
  return 0;
}
