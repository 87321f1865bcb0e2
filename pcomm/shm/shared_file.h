// A shared file is memory that ranks share by passing a descriptor. It has no
// name, so nothing is left behind, and its size is sealed, so that no access
// can raise SIGBUS.

#ifndef PCOMM_SHM_SHARED_FILE_H_
#define PCOMM_SHM_SHARED_FILE_H_

#include <cstddef>
#include <span>
#include <utility>

#include "absl/status/statusor.h"
#include "pcomm/base/descriptor.h"

namespace pcomm::internal {

// Owns a mapping of a whole shared file, or nothing.
class Mapping {
 public:
  // Refuses a file that could shrink.
  static absl::StatusOr<Mapping> Of(const Descriptor& file);

  Mapping() = default;
  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping();

  std::span<std::byte> bytes() const { return bytes_; }

 private:
  explicit Mapping(std::span<std::byte> bytes) : bytes_(bytes) {}

  std::span<std::byte> bytes_;
};

struct SharedFile {
  // Returns a zeroed file that has no pages yet.
  static absl::StatusOr<SharedFile> Create(size_t size);
  // Returns a file on the huge pages that the administrator has reserved, and
  // fails if too few are left. `size` must be a multiple of their size.
  static absl::StatusOr<SharedFile> CreateOnHugePages(size_t size);

  // These have the contracts of their namesakes in Segment. Release returns
  // false if the kernel refuses.
  absl::Status Commit(size_t offset, size_t size) const;
  bool Release(size_t offset, size_t size) const;

  Descriptor descriptor;
  Mapping mapping;
};

}  // namespace pcomm::internal

#endif  // PCOMM_SHM_SHARED_FILE_H_
