#ifndef PCOMM_CHANNEL_RING_MEMORY_H_
#define PCOMM_CHANNEL_RING_MEMORY_H_

#include <cstddef>
#include <optional>

#include "pcomm/carrier/carrier.h"
#include "pcomm/channel/compression/pack_layout.h"
#include "pcomm/datatype/message_type.h"
#include "pcomm/ring/layout.h"

namespace pcomm::internal {

// What one end of a ring needs, on one carrier.
class RingMemory {
 public:
  explicit RingMemory(const RingLayout& layout) : ring_size_(layout.size()) {}
  RingMemory(const RingLayout& layout, const Coding& coding,
             const Carrier& carrier)
      : RingMemory(layout) {
    if (coding.may_pack() && !carrier.shares_memory()) {
      packs_.emplace(layout, coding);
    }
  }

  // Empty if all messages go as they are.
  const std::optional<PackLayout>& packs() const { return packs_; }

  size_t block_size() const {
    return packs_ ? packs_->block_size() : ring_size_;
  }

  // To the budget.
  size_t cost() const {
    constexpr size_t kBookkeeping = 1024;
    return kBookkeeping + block_size() + (packs_ ? packs_->CodecMemory() : 0);
  }

 private:
  size_t ring_size_;
  std::optional<PackLayout> packs_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_CHANNEL_RING_MEMORY_H_
