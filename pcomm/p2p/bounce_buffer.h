#ifndef PCOMM_P2P_BOUNCE_BUFFER_H_
#define PCOMM_P2P_BOUNCE_BUFFER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <utility>

#include "pcomm/base/envelope.h"
#include "pcomm/base/mutex.h"
#include "pcomm/p2p/storage.h"
#include "pcomm/ring/port.h"
#include "pcomm/ring/stand_in.h"

namespace pcomm::internal {

// A tagged message in the library's own memory, with an Envelope for its
// header.
class BounceBuffer final : public MessageStandIn {
 public:
  static constexpr size_t kPayloadOffset = kCacheLine;

  // On the heap.
  explicit BounceBuffer(size_t size)
      : heap_(new Line[1 + RoundUp(size, kCacheLine) / kCacheLine]) {
    PointAt(heap_[0].bytes, kPayloadOffset);
  }
  // In `storage`, which has kPayloadOffset bytes more than the payload.
  explicit BounceBuffer(std::shared_ptr<Storage> storage)
      : storage_(std::move(storage)) {
    PointAt(storage_->bytes().data(), kPayloadOffset);
  }

  std::byte* payload() const { return reader_.slot(0) + kPayloadOffset; }

  // The Delivery owns the letter from here on. `lock` is the job's, and keeps
  // its engine alive.
  static Delivery Deliver(std::unique_ptr<BounceBuffer> bounce_buffer,
                          const Envelope& envelope,
                          const std::shared_ptr<Mutex>& lock) {
    new (bounce_buffer->reader_.slot(0) +
         RingLayout::HeaderOffset(alignof(Envelope))) Envelope(envelope);
    if (bounce_buffer->storage_ != nullptr) bounce_buffer->lock_ = lock;
    return {bounce_buffer.release(), kStandInSlot, envelope.count};
  }

  void Return() override {
    const std::shared_ptr<Mutex> lock = std::move(lock_);
    if (lock == nullptr) return delete this;
    if (ForkDepth() != fork_depth_) return;
    const MutexLock held(*lock);
    delete this;
  }

 private:
  struct alignas(kCacheLine) Line {
    std::byte bytes[kCacheLine];
  };

  std::shared_ptr<Mutex> lock_;  // If `storage_` needs it.
  uint64_t fork_depth_ = ForkDepth();
  std::unique_ptr<Line[]> heap_;
  std::shared_ptr<Storage> storage_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_BOUNCE_BUFFER_H_
