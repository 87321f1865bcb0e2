#ifndef PCOMM_MEMORY_HEAP_SEGMENT_H_
#define PCOMM_MEMORY_HEAP_SEGMENT_H_

#include <unistd.h>

#include <cstddef>
#include <cstring>
#include <new>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "pcomm/memory/pool.h"
#include "pcomm/ring/layout.h"

namespace pcomm::internal {

// Tests read here what a pool's segments would cost on a real machine.
struct FakeMachine {
  int segments = 0;
  int system_calls = 0;
  size_t held = 0;  // This many bytes have pages.
  bool short_of_memory = false;
};

// This segment for tests accounts for its pages in a FakeMachine.
class HeapSegment final : public Segment {
 public:
  HeapSegment(size_t size, FakeMachine& machine, bool pinned = false)
      : bytes_(static_cast<std::byte*>(operator new(size, kAlignment)), size),
        machine_(machine),
        pinned_(pinned),
        has_page_(RoundUp(size, page_) / page_) {
    std::memset(bytes_.data(), 0, size);
    ++machine_.segments;
    ++machine_.system_calls;
  }
  HeapSegment(const HeapSegment&) = delete;
  HeapSegment& operator=(const HeapSegment&) = delete;
  ~HeapSegment() override {
    SetPages(0, bytes_.size(), false);
    operator delete(bytes_.data(), kAlignment);
    --machine_.segments;
  }

  std::span<std::byte> bytes() const override { return bytes_; }
  bool pinned() const override { return pinned_; }

  absl::Status Commit(size_t offset, size_t size) const override {
    if (machine_.short_of_memory) {
      return absl::ResourceExhaustedError("no pages");
    }
    SetPages(offset, size, true);
    return absl::OkStatus();
  }

  void Release(size_t offset, size_t size) override {
    SetPages(offset, size, false);
    // A pinned segment is useless afterwards, which a test would then notice.
    std::memset(bytes_.data() + offset, pinned_ ? 0xff : 0, size);
  }

 private:
  static constexpr std::align_val_t kAlignment{kCacheLine};

  void SetPages(size_t offset, size_t size, bool present) const {
    ++machine_.system_calls;
    for (size_t page = offset / page_; page * page_ < offset + size; ++page) {
      if (has_page_[page]) machine_.held -= page_;
      has_page_[page] = present;
      if (present) machine_.held += page_;
    }
  }

  const size_t page_ = getpagesize();
  std::span<std::byte> bytes_;
  FakeMachine& machine_;
  bool pinned_;
  mutable std::vector<bool> has_page_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_MEMORY_HEAP_SEGMENT_H_
