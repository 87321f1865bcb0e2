// The owner of the codec's large allocation, which may fail without throwing.

#ifndef PCOMM_CODEC_INTERNAL_BUFFER_H_
#define PCOMM_CODEC_INTERNAL_BUFFER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/codec/internal/bytes.h"

namespace pcomm::codec::internal {

// Owns memory that starts on a cache line and stays put when the owner moves.
// It is not initialised, so its pages take no memory until they are used.
class Buffer {
 public:
  static absl::StatusOr<Buffer> Create(size_t size) {
    void* data = ::operator new(size, kAlignment, std::nothrow);
    if (data == nullptr) {
      return absl::ResourceExhaustedError(
          absl::StrCat("cannot allocate ", size, " bytes for the codec"));
    }
    return Buffer(static_cast<uint8_t*>(data), size);
  }

  MutableBytes span() { return {data_.get(), size_}; }

 private:
  static constexpr std::align_val_t kAlignment{kCacheLineBytes};
  struct Free {
    void operator()(uint8_t* data) const {
      ::operator delete(data, kAlignment);
    }
  };

  Buffer(uint8_t* data, size_t size) : data_(data), size_(size) {}

  std::unique_ptr<uint8_t, Free> data_;
  size_t size_;
};

}  // namespace pcomm::codec::internal

#endif  // PCOMM_CODEC_INTERNAL_BUFFER_H_
