// These are the system calls on a file. Their errors have MPI's classes and
// name the file. Nothing here needs the face's lock.

#ifndef PCOMM_MPI_IO_POSIX_FILE_H_
#define PCOMM_MPI_IO_POSIX_FILE_H_

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/descriptor.h"

namespace pcomm::mpi_internal::io {

enum class Direction { kRead, kWrite };

// No byte of a file lies at this offset or beyond it.
inline constexpr int64_t kOffsetLimit = int64_t{1} << 62;

// A range is bytes that follow each other in a file.
struct Range {
  int64_t end() const { return offset + size; }

  int64_t offset = 0;
  int64_t size = 0;
};

// Returns the failure in `errno` of an attempt to `action` ("open") that file.
absl::Status FileError(std::string_view action, std::string_view path);

absl::Status Unlink(const std::string& path);

class PosixFile {
 public:
  // Takes the arguments of open(2). A file that is only to be written is also
  // opened for reading, where its permissions allow that.
  static absl::StatusOr<std::unique_ptr<PosixFile>> Open(
      const std::string& path, int flags, mode_t permissions);

  bool can_read() const { return can_read_; }
  bool can_lock() const { return can_lock_; }

  // Returns how many bytes it has read, which are fewer only at the file's end.
  absl::StatusOr<size_t> Read(int64_t offset, std::span<std::byte> into) const;
  absl::Status Write(int64_t offset, std::span<const std::byte> from) const;

  absl::StatusOr<int64_t> Size() const;
  absl::Status Resize(int64_t size) const;
  absl::Status Preallocate(int64_t size) const;
  absl::Status Sync() const;
  absl::Status Close();

  // Runs `work` while no other thread or process has locked a part of the range
  // for a conflicting access. `work` must not wait for another rank.
  absl::Status WithLock(Range range, Direction direction,
                        const std::function<absl::Status()>& work) const;

 private:
  PosixFile() = default;

  absl::Status Lock(Range range, Direction direction) const;

  // The kernel would end a process that grows a file past `ulimit -f`.
  absl::Status CheckSizeLimit(int64_t size) const;

  std::string path_;
  internal::Descriptor descriptor_;
  bool can_read_ = false;
  bool can_lock_ = false;
  uint64_t size_limit_ = UINT64_MAX;
  // The kernel's locks belong to the descriptor, which all threads share.
  mutable std::mutex lock_mutex_;
};

}  // namespace pcomm::mpi_internal::io

#endif  // PCOMM_MPI_IO_POSIX_FILE_H_
