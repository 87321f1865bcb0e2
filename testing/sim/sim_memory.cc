#include "testing/sim/sim_memory.h"

#include <sys/mman.h>

#include "pcomm/base/errors.h"

namespace pcomm::internal {

absl::StatusOr<std::unique_ptr<Segment>> SimSegment::Allocate(size_t size) {
  // Pages that no rank touches cost nothing, which lets a thousand ranks fit.
  void* const start = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return SystemError("map simulated memory");
  return std::make_unique<SimSegment>(
      std::span(static_cast<std::byte*>(start), size),
      std::shared_ptr<void>(start, [size](void* at) { munmap(at, size); }));
}

SimTarget SimTarget::Of(const Slice& slice, uint64_t token) {
  // Every block that reaches a carrier is from its own pool.
  const auto& segment = static_cast<const SimSegment&>(slice.block->segment());
  return {slice.bytes(), segment.owner(), token};
}

void SimTarget::PinIfBorrowed() {
  if (!owner.expired()) return;
  pinned = std::make_shared<std::vector<std::byte>>(bytes.begin(), bytes.end());
  bytes = *pinned;
  owner = pinned;
}

}  // namespace pcomm::internal
