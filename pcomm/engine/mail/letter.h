#ifndef PCOMM_ENGINE_MAIL_LETTER_H_
#define PCOMM_ENGINE_MAIL_LETTER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <utility>

#include "pcomm/base/envelope.h"
#include "pcomm/base/mutex.h"
#include "pcomm/engine/mail/storage.h"
#include "pcomm/engine/stand_in.h"
#include "pcomm/ring/port.h"

namespace pcomm::internal {

// A tagged message in the library's own memory, with an Envelope for its
// header.
class Letter final : public MessageStandIn {
 public:
  static constexpr size_t kPayloadOffset = kCacheLine;

  // On the heap.
  explicit Letter(size_t size)
      : heap_(new Line[1 + RoundUp(size, kCacheLine) / kCacheLine]) {
    PointAt(heap_[0].bytes, kPayloadOffset);
  }
  // In `storage`, which has kPayloadOffset bytes more than the payload.
  explicit Letter(std::shared_ptr<Storage> storage)
      : storage_(std::move(storage)) {
    PointAt(storage_->bytes().data(), kPayloadOffset);
  }

  std::byte* payload() const { return reader_.slot(0) + kPayloadOffset; }

  // The Delivery owns the letter from here on. `lock` is the job's, and keeps
  // its engine alive.
  static Delivery Deliver(std::unique_ptr<Letter> letter,
                          const Envelope& envelope,
                          const std::shared_ptr<Mutex>& lock) {
    new (letter->reader_.slot(0) + RingLayout::HeaderOffset(alignof(Envelope)))
        Envelope(envelope);
    if (letter->storage_ != nullptr) letter->lock_ = lock;
    return {letter.release(), kStandInSlot, envelope.count};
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

#endif  // PCOMM_ENGINE_MAIL_LETTER_H_
