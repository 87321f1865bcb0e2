// These functions let a carrier, and through it a peer, reach a storage. They
// need the job's lock.

#ifndef PCOMM_CARRIER_STORAGE_ACCESS_H_
#define PCOMM_CARRIER_STORAGE_ACCESS_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "absl/status/statusor.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/memory/budget.h"
#include "pcomm/memory/buffer.h"
#include "pcomm/memory/pool.h"
#include "pcomm/memory/storage.h"

namespace pcomm::internal {

// Returns zeroed memory from the carrier's pool. A large storage's block still
// has to be committed.
inline absl::StatusOr<std::shared_ptr<Storage>> AllocateStorage(
    Carrier& carrier, Budget& budget, size_t size) {
  PCOMM_ASSIGN_OR_RETURN(Budget::Charge charge, budget.ChargeFor(size));
  PCOMM_ASSIGN_OR_RETURN(std::shared_ptr<Block> block, carrier.Allocate(size));
  return std::make_shared<Storage>(std::move(block), size, std::move(charge));
}

// Returns nothing for a buffer that is borrowed, empty, or out of the carrier's
// reach. Its bytes can then still be copied through a ring.
inline std::optional<Slice> SliceOf(const Buffer& buffer, Carrier& carrier) {
  if (buffer.is_borrowed() || buffer.size == 0) return std::nullopt;
  Storage& storage = *buffer.storage;
  std::shared_ptr<Block> block = storage.block();
  if (block == nullptr || &block->pool() != &carrier.pool()) {
    if (carrier.shares_memory()) return std::nullopt;
    if (storage.registered() == nullptr) {
      storage.registered() =
          carrier.Adopt(storage.bytes(), storage.owner()).value_or(nullptr);
    }
    block = storage.registered();
  }
  if (block == nullptr) return std::nullopt;
  return Slice{std::move(block),
               static_cast<size_t>(buffer.data - storage.bytes().data()),
               buffer.size};
}

// Returns a contiguous buffer in a form that SliceOf takes, for gets. Borrowed
// memory stays registered only as long as the result lives. No registration is
// cached, so none can outlast a munmap.
inline Buffer Registrable(const Buffer& buffer) {
  if (!buffer.is_borrowed()) return buffer;
  return Buffer::In(
      std::make_shared<Storage>(std::span(buffer.data, buffer.size), nullptr),
      0, buffer.size);
}

// Opens a buffer to a peer. The result is empty if that cannot be done.
inline Registered RegisterFor(int peer, const Buffer& buffer,
                              Carrier& carrier) {
  const std::optional<Slice> slice = SliceOf(buffer, carrier);
  if (!slice) return {};
  return carrier.Register(peer, *slice, /*token=*/0).value_or(Registered());
}

}  // namespace pcomm::internal

#endif  // PCOMM_CARRIER_STORAGE_ACCESS_H_
