#ifndef PCOMM_COLLECTIVE_BUFFER_H_
#define PCOMM_COLLECTIVE_BUFFER_H_

#include <cstddef>
#include <memory>
#include <new>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/collective/erased.h"

namespace pcomm::collective_internal {

// Memory that is aligned for any element, and that only grows.
class Buffer {
 public:
  // The contents are unspecified, and earlier results no longer valid.
  absl::StatusOr<Bytes> Provide(size_t size) {
    if (size > size_) {
      size_ = 0;
      memory_.reset(static_cast<std::byte*>(
          ::operator new(size, kAlignment, std::nothrow)));
      if (memory_ == nullptr) {
        return absl::ResourceExhaustedError(
            absl::StrCat("cannot allocate ", size, " bytes"));
      }
      size_ = size;
    }
    return Bytes(memory_.get(), size);
  }

 private:
  static constexpr std::align_val_t kAlignment{64};

  struct Free {
    void operator()(std::byte* memory) const {
      ::operator delete(memory, kAlignment);
    }
  };

  std::unique_ptr<std::byte, Free> memory_;
  size_t size_ = 0;
};

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_BUFFER_H_
