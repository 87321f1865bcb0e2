// The memory of simulated carriers.

#ifndef PCOMM_TESTING_SIM_SIM_MEMORY_H_
#define PCOMM_TESTING_SIM_SIM_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "pcomm/memory/pool.h"

namespace pcomm::internal {

// Like a mapping, its memory lasts as long as anyone has a share of it.
class SimSegment final : public Segment {
 public:
  static absl::StatusOr<std::unique_ptr<Segment>> Allocate(size_t size);

  SimSegment(std::span<std::byte> bytes, std::shared_ptr<void> owner)
      : bytes_(bytes), owner_(std::move(owner)) {}

  std::span<std::byte> bytes() const override { return bytes_; }
  const std::shared_ptr<void>& owner() const { return owner_; }

 private:
  std::span<std::byte> bytes_;
  std::shared_ptr<void> owner_;
};

// What an exposure stands for.
struct SimTarget {
  static SimTarget Of(const Slice& slice, uint64_t token);

  // A card can read registered pages after their process has freed them. A copy
  // stands in for those.
  void PinIfBorrowed();

  std::span<std::byte> bytes;
  std::weak_ptr<void> owner;
  uint64_t token = 0;
  bool withdrawn = false;
  std::shared_ptr<std::vector<std::byte>> pinned = nullptr;
};

}  // namespace pcomm::internal

#endif  // PCOMM_TESTING_SIM_SIM_MEMORY_H_
