// A storage is memory that the library keeps alive: a block of a pool, or what
// a caller has handed over. Regions and large received messages lie in one.

#ifndef PCOMM_MEMORY_STORAGE_H_
#define PCOMM_MEMORY_STORAGE_H_

#include <atomic>
#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include "absl/status/statusor.h"
#include "pcomm/memory/budget.h"
#include "pcomm/memory/pool.h"

namespace pcomm::internal {

// The last reference to a storage must go under the job's lock, unless the
// storage is the caller's memory and no carrier has registered it.
class Storage {
 public:
  // Takes the first `size` bytes of a block.
  Storage(std::shared_ptr<Block> block, size_t size, Budget::Charge charge)
      : bytes_(block->data(), size),
        owner_(block),
        charge_(std::move(charge)),
        block_(std::move(block)) {}

  // Takes memory from elsewhere, which `owner` keeps alive.
  Storage(std::span<std::byte> bytes, std::shared_ptr<void> owner,
          Budget::Charge charge = {})
      : bytes_(bytes), owner_(std::move(owner)), charge_(std::move(charge)) {}

  // Returns zeroed memory from the heap, aligned to a cache line, or
  // ResourceExhausted. Its pages are committed as they are first touched.
  static absl::StatusOr<std::shared_ptr<Storage>> OnHeap(
      size_t size, Budget::Charge charge = {});

  std::span<std::byte> bytes() const { return bytes_; }
  const std::shared_ptr<void>& owner() const { return owner_; }

  // Returns null unless the storage is from a pool.
  const std::shared_ptr<Block>& block() const { return block_; }

  // A carrier that can register foreign memory keeps its block here, so that it
  // registers the storage only once.
  std::shared_ptr<Block>& registered() { return registered_; }

  // Says that a rank which no longer belongs to the job may still read or write
  // these bytes, so that the program must not get them back.
  void MarkCompromised() {
    compromised_.store(true, std::memory_order_relaxed);
  }

  // This needs no lock.
  bool compromised() const {
    return compromised_.load(std::memory_order_relaxed);
  }

 private:
  std::span<std::byte> bytes_;
  std::shared_ptr<void> owner_;
  Budget::Charge charge_;
  std::shared_ptr<Block> block_;
  std::shared_ptr<Block> registered_;
  std::atomic<bool> compromised_ = false;
};

// Lets a thread that does not hold the job's lock drop a storage.
class StorageKeeper {
 public:
  virtual void Release(std::shared_ptr<Storage> storage) = 0;

 protected:
  ~StorageKeeper() = default;
};

}  // namespace pcomm::internal

#endif  // PCOMM_MEMORY_STORAGE_H_
