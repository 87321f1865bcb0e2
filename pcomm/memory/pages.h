// The segments of both carriers get their pages through these calls.

#ifndef PCOMM_MEMORY_PAGES_H_
#define PCOMM_MEMORY_PAGES_H_

#include <sys/mman.h>

#include <cstddef>
#include <span>

#include "pcomm/memory/pool.h"

namespace pcomm::internal {

// Faults in the pages of a range that starts at a page boundary. It returns
// false and sets errno on failure, which is EINVAL before Linux 5.14.
inline bool PopulatePages(std::span<std::byte> bytes) {
  constexpr int kPopulateWrite = 23;  // Older headers lack MADV_POPULATE_WRITE.
  return madvise(bytes.data(), bytes.size(), kPopulateWrite) == 0;
}

// Asks for transparent huge pages in a mapping that is large enough for them.
class HugePageAdvice {
 public:
  explicit HugePageAdvice(std::span<std::byte> mapping) {
    if (mapping.size() < Pool::kHugePage) return;
    advised_ = mapping;
    madvise(mapping.data(), mapping.size(), MADV_HUGEPAGE);
  }

  // Call this before making a hole, or the kernel fills the hole again to form
  // a huge page.
  void Withdraw() {
    if (advised_.empty()) return;
    madvise(advised_.data(), advised_.size(), MADV_NOHUGEPAGE);
    advised_ = {};
  }

 private:
  std::span<std::byte> advised_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_MEMORY_PAGES_H_
