// The memory behind regions. It is made, used and freed under the job's lock.

#ifndef PCOMM_P2P_STORAGE_H_
#define PCOMM_P2P_STORAGE_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "absl/status/statusor.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/datatype/datatype.h"
#include "pcomm/memory/budget.h"

namespace pcomm::internal {

class Storage {
 public:
  // Zeroed, from the pool of `carrier`.
  static absl::StatusOr<std::shared_ptr<Storage>> Allocate(Carrier& carrier,
                                                           Budget& budget,
                                                           size_t size);

  // Over the user's memory, which `owner` keeps alive.
  Storage(std::span<std::byte> bytes, std::shared_ptr<void> owner)
      : bytes_(bytes), owner_(std::move(owner)) {}

  std::span<std::byte> bytes() const { return bytes_; }

  // Null unless it is from a pool.
  const std::shared_ptr<Block>& block() const { return block_; }
  const std::shared_ptr<void>& owner() const { return owner_; }

  // Null if `carrier` cannot reach the memory. It is registered on first use
  // only.
  std::shared_ptr<Block> BlockFor(Carrier& carrier);

  // For memory that a peer may still use through `opening`: it is not handed
  // out
  // again, unless closing the opening keeps the peer out.
  void SetAside(const Registration& opening);

 private:
  std::span<std::byte> bytes_;
  std::shared_ptr<void> owner_;
  Budget::Charge charge_;
  const Carrier* home_ = nullptr;
  std::shared_ptr<Block> block_;    // In the pool of `home_`.
  std::shared_ptr<Block> adopted_;  // By the one carrier that can adopt memory.
};

// Some of a storage, or nothing.
struct Part {
  Bytes bytes() const { return {storage->bytes().data() + offset, size}; }

  // Empty for no storage, or one that `carrier` cannot reach.
  std::optional<Slice> SliceFor(Carrier& carrier) const;

  std::shared_ptr<Storage> storage = nullptr;
  size_t offset = 0;
  size_t size = 0;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_STORAGE_H_
