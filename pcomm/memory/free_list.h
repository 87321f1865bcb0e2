#ifndef PCOMM_MEMORY_FREE_LIST_H_
#define PCOMM_MEMORY_FREE_LIST_H_

#include <cstddef>
#include <new>
#include <vector>

#include "absl/base/config.h"

namespace pcomm::internal {

// Keeps freed blocks of one size, so that a steady stream of short-lived
// objects allocates nothing. It is not thread-safe.
class FreeList {
 public:
  FreeList() = default;
  FreeList(const FreeList&) = delete;
  FreeList& operator=(const FreeList&) = delete;
  ~FreeList() {
    for (void* const block : blocks_) ::operator delete(block);
  }

  // `size` must be the same in every call.
  void* Take(size_t size) {
    if (blocks_.empty()) return ::operator new(size);
    void* const block = blocks_.back();
    blocks_.pop_back();
    return block;
  }

  void Give(void* block) {
    if (blocks_.size() == kMostBlocks) return ::operator delete(block);
    blocks_.push_back(block);
  }

 private:
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
  // A block that is kept would hide a use after its object's end.
  static constexpr size_t kMostBlocks = 0;
#else
  static constexpr size_t kMostBlocks = 1024;
#endif

  std::vector<void*> blocks_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_MEMORY_FREE_LIST_H_
