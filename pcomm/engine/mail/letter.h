#ifndef PCOMM_ENGINE_MAIL_LETTER_H_
#define PCOMM_ENGINE_MAIL_LETTER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <utility>

#include "pcomm/base/envelope.h"
#include "pcomm/engine/mail/storage.h"
#include "pcomm/ring/port.h"

namespace pcomm::internal {

class Engine;

// A tagged message in the library's own memory. To a Message it looks like a
// slot of a ring whose gate never opens, with an Envelope for its header.
class Letter final : public ReaderPort {
 public:
  // Tells its Delivery from a ring's.
  static constexpr uint32_t kSlot = ~uint32_t{0};
  static constexpr size_t kPayloadOffset = kCacheLine;

  // On the heap.
  explicit Letter(size_t size)
      : heap_(new Line[1 + RoundUp(size, kCacheLine) / kCacheLine]) {
    LayOut(heap_[0].bytes);
  }
  // In `storage`, which has kPayloadOffset bytes more than the payload.
  explicit Letter(std::shared_ptr<Storage> storage)
      : storage_(std::move(storage)) {
    LayOut(storage_->bytes().data());
  }

  std::byte* payload() const { return reader_.slot(0) + kPayloadOffset; }

  // The Delivery owns the letter from here on.
  static Delivery Deliver(std::unique_ptr<Letter> letter,
                          const Envelope& envelope,
                          const std::shared_ptr<Engine>& engine) {
    new (letter->reader_.slot(0) + RingLayout::HeaderOffset(alignof(Envelope)))
        Envelope(envelope);
    if (letter->storage_ != nullptr) letter->engine_ = engine;
    return {letter.release(), kSlot, envelope.count};
  }

  // Not null if a delivered letter must be destroyed under that engine's lock.
  const std::shared_ptr<Engine>& engine() const { return engine_; }

 private:
  struct alignas(kCacheLine) Line {
    std::byte bytes[kCacheLine];
  };

  void LayOut(std::byte* memory) {
    reader_ = RingReader({.payload = kPayloadOffset}, memory);
  }

  std::shared_ptr<Engine> engine_;
  std::unique_ptr<Line[]> heap_;
  std::shared_ptr<Storage> storage_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_ENGINE_MAIL_LETTER_H_
