#ifndef PCOMM_CHANNEL_RING_MEMORY_H_
#define PCOMM_CHANNEL_RING_MEMORY_H_

#include <cstddef>
#include <memory>
#include <optional>

#include "pcomm/carrier/carrier.h"
#include "pcomm/channel/compression/coding.h"
#include "pcomm/channel/compression/pack_layout.h"
#include "pcomm/memory/budget.h"
#include "pcomm/memory/pool.h"
#include "pcomm/ring/layout.h"

namespace pcomm::internal {

// Says what one end of a ring needs, on one carrier.
class RingFootprint {
 public:
  explicit RingFootprint(const RingLayout& layout)
      : ring_size_(layout.size()) {}

  RingFootprint(const RingLayout& layout, const Coding& coding,
                const Carrier& carrier)
      : RingFootprint(layout) {
    if (coding.may_pack() && !carrier.shares_memory()) {
      packs_.emplace(layout, coding);
    }
  }

  // Returns nothing if all messages go as they are.
  const std::optional<PackLayout>& packs() const { return packs_; }

  size_t block_size() const {
    return packs_ ? packs_->block_size() : ring_size_;
  }

  // Returns what the budget is charged.
  size_t cost() const {
    constexpr size_t kBookkeeping = 1024;
    return kBookkeeping + block_size() + (packs_ ? packs_->CodecMemory() : 0);
  }

 private:
  size_t ring_size_;
  std::optional<PackLayout> packs_;
};

// Holds the memory of a sender's ring, from before the ring is opened. A large
// block is committed in between, without the job's lock.
struct RingMemory {
  RingLayout layout;
  Budget::Charge charge;
  std::shared_ptr<Block> block;
};

}  // namespace pcomm::internal

#endif  // PCOMM_CHANNEL_RING_MEMORY_H_
