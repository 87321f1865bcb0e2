#include "pcomm/p2p/storage.h"

#include "pcomm/base/status_macros.h"

namespace pcomm::internal {

absl::StatusOr<std::shared_ptr<Storage>> Storage::Allocate(Carrier& carrier,
                                                           Budget& budget,
                                                           size_t size) {
  PCOMM_ASSIGN_OR_RETURN(Budget::Charge charge, budget.ChargeFor(size));
  PCOMM_ASSIGN_OR_RETURN(std::shared_ptr<Block> block, carrier.Allocate(size));
  while (carrier.pool().NeedsScrub()) carrier.pool().ScrubSome();
  PCOMM_RETURN_IF_ERROR(block->CommitAll());
  auto storage =
      std::make_shared<Storage>(std::span(block->data(), size), block);
  storage->charge_ = std::move(charge);
  storage->home_ = &carrier;
  storage->block_ = std::move(block);
  return storage;
}

std::shared_ptr<Block> Storage::BlockFor(Carrier& carrier) {
  if (&carrier == home_) return block_;
  if (carrier.shares_memory()) return nullptr;
  // Memory that cannot be registered can still be copied through a ring.
  if (adopted_ == nullptr) {
    adopted_ = carrier.Adopt(bytes_, owner_).value_or(nullptr);
  }
  return adopted_;
}

void Storage::SetAside(const Registration& opening) {
  if (block_ != nullptr && !opening.mediated()) block_->SetAside();
}

std::optional<Slice> Part::SliceFor(Carrier& carrier) const {
  if (storage == nullptr || size == 0) return std::nullopt;
  std::shared_ptr<Block> block = storage->BlockFor(carrier);
  if (block == nullptr) return std::nullopt;
  return Slice{std::move(block), offset, size};
}

}  // namespace pcomm::internal
