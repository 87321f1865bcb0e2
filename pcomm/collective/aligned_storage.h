#ifndef PCOMM_COLLECTIVE_ALIGNED_STORAGE_H_
#define PCOMM_COLLECTIVE_ALIGNED_STORAGE_H_

#include <cstddef>
#include <memory>
#include <new>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/collective/erased.h"

namespace pcomm::collective_internal {

// Owns memory that is aligned for any element, and that only grows.
class AlignedStorage {
 public:
  static constexpr size_t kAlignment = 64;

  // Returns the size after which the next array is aligned too.
  static size_t Padded(size_t size) {
    return (size + kAlignment - 1) / kAlignment * kAlignment;
  }

  // Returns `size` bytes with unspecified contents. Earlier results become
  // invalid.
  absl::StatusOr<ByteSpan> Provide(size_t size) {
    if (size > size_) {
      size_ = 0;
      memory_.reset(static_cast<std::byte*>(
          ::operator new(size, std::align_val_t{kAlignment}, std::nothrow)));
      if (memory_ == nullptr) {
        return absl::ResourceExhaustedError(
            absl::StrCat("cannot allocate ", size, " bytes"));
      }
      size_ = size;
    }
    return ByteSpan(memory_.get(), size);
  }

  std::byte* data() const { return memory_.get(); }

 private:
  struct Free {
    void operator()(std::byte* memory) const {
      ::operator delete(memory, std::align_val_t{kAlignment});
    }
  };

  std::unique_ptr<std::byte, Free> memory_;
  size_t size_ = 0;
};

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_ALIGNED_STORAGE_H_
