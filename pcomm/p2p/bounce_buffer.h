#ifndef PCOMM_P2P_BOUNCE_BUFFER_H_
#define PCOMM_P2P_BOUNCE_BUFFER_H_

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include "pcomm/base/envelope.h"
#include "pcomm/memory/storage.h"
#include "pcomm/ring/layout.h"
#include "pcomm/ring/port.h"
#include "pcomm/ring/stand_in.h"

namespace pcomm::internal {

// A bounce buffer holds a tagged message in the library's own memory. It has
// the form of a slot with an Envelope for its header, so that it can be handed
// to the program as a Message.
class BounceBuffer final : public MessageStandIn {
 public:
  static constexpr size_t kPayloadOffset = kCacheLine;

  // Makes a small one on the heap.
  explicit BounceBuffer(size_t size)
      : heap_(new Line[1 + RoundUp(size, kCacheLine) / kCacheLine]) {
    PointAt(heap_[0].bytes, kPayloadOffset);
  }

  // Makes a small one that holds these bytes.
  explicit BounceBuffer(std::span<const std::byte> bytes)
      : BounceBuffer(bytes.size()) {
    std::ranges::copy(bytes, payload());
  }

  // Makes one in `storage`, whose payload starts at kPayloadOffset.
  explicit BounceBuffer(std::shared_ptr<Storage> storage)
      : storage_(std::move(storage)) {
    PointAt(storage_->bytes().data(), kPayloadOffset);
  }

  std::byte* payload() const { return reader_.slot(0) + kPayloadOffset; }

  // Returns null for a small one.
  const std::shared_ptr<Storage>& storage() const { return storage_; }

  // The result owns the buffer from here on.
  template <typename Keeper>
  static Delivery Deliver(std::unique_ptr<BounceBuffer> buffer,
                          const Envelope& envelope,
                          const std::shared_ptr<Keeper>& keeper) {
    new (buffer->reader_.slot(0) + RingLayout::HeaderOffset(alignof(Envelope)))
        Envelope(envelope);
    if (buffer->storage_ != nullptr) buffer->keeper_ = keeper;
    return {buffer.release(), kStandInSlot, envelope.count};
  }

  void Return() override {
    if (keeper_ != nullptr) keeper_->Release(std::move(storage_));
    delete this;
  }

 private:
  struct alignas(kCacheLine) Line {
    std::byte bytes[kCacheLine];
  };

  std::shared_ptr<StorageKeeper> keeper_;
  std::unique_ptr<Line[]> heap_;
  std::shared_ptr<Storage> storage_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_BOUNCE_BUFFER_H_
