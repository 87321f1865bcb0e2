#ifndef PCOMM_CARRIER_HEAP_SEGMENT_H_
#define PCOMM_CARRIER_HEAP_SEGMENT_H_

#include <cstddef>
#include <cstring>
#include <new>
#include <span>

#include "pcomm/carrier/pool.h"
#include "pcomm/ring/layout.h"

namespace pcomm::internal {

// For tests: a segment that counts itself in `living`.
class HeapSegment final : public Segment {
 public:
  HeapSegment(size_t size, int& living)
      : bytes_(static_cast<std::byte*>(operator new(size, kAlignment)), size),
        living_(living) {
    std::memset(bytes_.data(), 0, size);
    ++living_;
  }
  HeapSegment(const HeapSegment&) = delete;
  HeapSegment& operator=(const HeapSegment&) = delete;
  ~HeapSegment() override {
    operator delete(bytes_.data(), kAlignment);
    --living_;
  }

  std::span<std::byte> bytes() const override { return bytes_; }

 private:
  static constexpr std::align_val_t kAlignment{kCacheLine};

  std::span<std::byte> bytes_;
  int& living_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_CARRIER_HEAP_SEGMENT_H_
