// Whatever comes and goes, blocks are zeroed, aligned and apart, and memory
// that is no longer used goes back.

#include <unistd.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>

#include "absl/log/check.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/memory/heap_segment.h"
#include "pcomm/memory/pool.h"
#include "pcomm/ring/layout.h"
#include "testing/fuzz/input.h"

namespace pcomm::internal {
namespace {

bool IsFilledWith(const Block& block, size_t value) {
  return block.data()[0] == static_cast<std::byte>(value) &&
         std::memcmp(block.data(), block.data() + 1, block.size() - 1) == 0;
}

void Fuzz(FuzzInput input) {
  FakeMachine machine;
  const bool pinned = input.Coin();
  const auto factory =
      [&](size_t size) -> absl::StatusOr<std::unique_ptr<Segment>> {
    if (machine.short_of_memory && input.Coin()) {
      return absl::ResourceExhaustedError("");
    }
    return std::make_unique<HeapSegment>(size, machine, pinned);
  };
  Pool pool(factory, pinned ? Pool::SegmentFactory(factory) : nullptr);
  // Each block is filled with its place, from 1, so that an overlap shows.
  std::array<std::shared_ptr<Block>, 16> blocks;
  const auto free = [&](size_t place) {
    CHECK(blocks[place] == nullptr || IsFilledWith(*blocks[place], place + 1));
    blocks[place] = nullptr;
  };
  const auto check_held = [&] {
    size_t most = Pool::kCacheSize;
    for (const std::shared_ptr<Block>& block : blocks) {
      if (block == nullptr) continue;
      most += pinned ? block->segment().bytes().size()
                     : block->size() + 2 * static_cast<size_t>(getpagesize());
    }
    CHECK(pool.NeedsScrub() || machine.held <= most);
  };
  // The limit keeps each input quick.
  for (size_t total = 0; input.size() > 0 && total < 6 * Pool::kCacheSize;) {
    check_held();
    if (input.Coin()) pool.ScrubSome();
    const auto place = input.Between<size_t>(0, blocks.size() - 1);
    if (blocks[place] != nullptr) {
      free(place);
      continue;
    }
    const int shift = input.Between(0, 17);
    const size_t size = (size_t{input.Any<uint8_t>()} << shift) + shift;
    total += size;
    machine.short_of_memory = input.Between(0, 7) == 7;
    blocks[place] = pool.Allocate(size).value_or(nullptr);
    if (blocks[place] == nullptr) {
      CHECK(machine.short_of_memory);
      continue;
    }
    Block& block = *blocks[place];
    CHECK(block.committed() || size > Pool::kLargestSmallBlock);
    const absl::Status committed =
        input.Coin() ? block.CommitSome() : block.CommitAll();
    CHECK(committed.ok() || machine.short_of_memory);
    CHECK_GE(block.size(), size);
    CHECK_EQ(block.offset() % kCacheLine, size_t{0});
    CHECK(IsFilledWith(block, 0));
    std::memset(block.data(), static_cast<int>(place + 1), block.size());
  }
  for (size_t place = 0; place < blocks.size(); ++place) free(place);
  while (pool.NeedsScrub()) pool.ScrubSome();
  check_held();
  CHECK_EQ(machine.segments == 0, pool.segment_bytes() == 0);
}

}  // namespace
}  // namespace pcomm::internal

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  pcomm::internal::Fuzz({data, size});
  return 0;
}
