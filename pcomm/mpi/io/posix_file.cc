#include "pcomm/mpi/io/posix_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "mpi.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/errors.h"

namespace pcomm::mpi_internal::io {
namespace {

int ClassOfErrno(int error) {
  switch (error) {
    case EACCES:
    case EPERM:
      return MPI_ERR_ACCESS;
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOTDIR:
      return MPI_ERR_BAD_FILE;
    case EEXIST:
      return MPI_ERR_FILE_EXISTS;
    case EBUSY:
    case ETXTBSY:
      return MPI_ERR_FILE_IN_USE;
    case ENOMEM:
      return MPI_ERR_NO_MEM;
    case ENOSPC:
      return MPI_ERR_NO_SPACE;
    case ENOENT:
      return MPI_ERR_NO_SUCH_FILE;
    case EDQUOT:
      return MPI_ERR_QUOTA;
    case EROFS:
      return MPI_ERR_READ_ONLY;
    default:
      return MPI_ERR_IO;
  }
}

// Repeats a system call while signals interrupt it.
template <typename SystemCall>
auto Uninterrupted(SystemCall call) {
  for (;;) {
    const auto result = call();
    if (result >= 0 || errno != EINTR) return result;
  }
}

struct flock LockOn(Range range, int type) {
  struct flock lock = {};
  lock.l_type = static_cast<int16_t>(type);
  lock.l_whence = SEEK_SET;
  lock.l_start = range.offset;
  lock.l_len = range.size;
  return lock;
}

}  // namespace

absl::Status FileError(std::string_view action, std::string_view path) {
  // An error's text is short, and must keep room for the cause.
  constexpr size_t kLongestPath = 300;
  const int error = errno;
  const std::string attempt = absl::StrCat(
      action, " ",
      internal::Quoted(
          path.size() <= kLongestPath
              ? std::string(path)
              : absl::StrCat("...", path.substr(path.size() - kLongestPath))));
  errno = error;
  return NewError(ClassOfErrno(error),
                  internal::SystemError(attempt).message());
}

absl::Status Unlink(const std::string& path) {
  return unlink(path.c_str()) == 0 ? absl::OkStatus()
                                   : FileError("delete", path);
}

absl::StatusOr<std::unique_ptr<PosixFile>> PosixFile::Open(
    const std::string& path, int flags, mode_t permissions) {
  // Opening a named pipe would wait for its other end.
  struct stat facts = {};
  if (stat(path.c_str(), &facts) == 0 &&
      (S_ISDIR(facts.st_mode) || S_ISFIFO(facts.st_mode))) {
    errno = S_ISDIR(facts.st_mode) ? EISDIR : ESPIPE;
    return FileError("open", path);
  }
  const auto open_for = [&](int access) {
    return Uninterrupted([&] {
      return open(path.c_str(), (flags & ~O_ACCMODE) | access | O_CLOEXEC,
                  permissions);
    });
  };
  const int access = flags & O_ACCMODE;
  std::unique_ptr<PosixFile> file(new PosixFile());
  file->path_ = path;
  int descriptor = open_for(access == O_WRONLY ? O_RDWR : access);
  file->can_read_ = descriptor >= 0;
  if (descriptor < 0 && access == O_WRONLY && errno == EACCES)
    descriptor = open_for(O_WRONLY);
  if (descriptor < 0) return FileError("open", path);
  file->descriptor_ = internal::Descriptor(descriptor);
  struct flock probe = LockOn({0, 1}, F_RDLCK);
  file->can_lock_ = fcntl(descriptor, F_OFD_GETLK, &probe) == 0;
  if (rlimit limit = {}; getrlimit(RLIMIT_FSIZE, &limit) == 0)
    file->size_limit_ = limit.rlim_cur;
  return file;
}

absl::StatusOr<size_t> PosixFile::Read(int64_t offset,
                                       std::span<std::byte> into) const {
  size_t done = 0;
  while (done < into.size()) {
    const ssize_t step = Uninterrupted([&] {
      return pread(descriptor_.get(), into.data() + done, into.size() - done,
                   offset + static_cast<int64_t>(done));
    });
    if (step < 0) return FileError("read", path_);
    if (step == 0) break;
    done += step;
  }
  return done;
}

absl::Status PosixFile::Write(int64_t offset,
                              std::span<const std::byte> from) const {
  PCOMM_RETURN_IF_ERROR(CheckSizeLimit(offset + std::ssize(from)));
  while (!from.empty()) {
    const ssize_t step = Uninterrupted([&] {
      return pwrite(descriptor_.get(), from.data(), from.size(), offset);
    });
    if (step == 0) errno = ENOSPC;
    if (step <= 0) return FileError("write", path_);
    from = from.subspan(step);
    offset += step;
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> PosixFile::Size() const {
  const int64_t size = lseek(descriptor_.get(), 0, SEEK_END);
  if (size < 0) return FileError("find the size of", path_);
  return size;
}

absl::Status PosixFile::Resize(int64_t size) const {
  PCOMM_RETURN_IF_ERROR(CheckSizeLimit(size));
  if (Uninterrupted([&] { return ftruncate(descriptor_.get(), size); }) == 0)
    return absl::OkStatus();
  return FileError("resize", path_);
}

absl::Status PosixFile::Preallocate(int64_t size) const {
  if (size == 0) return absl::OkStatus();
  PCOMM_RETURN_IF_ERROR(CheckSizeLimit(size));
  const int result = Uninterrupted([&] {
    errno = posix_fallocate(descriptor_.get(), 0, size);
    return -errno;
  });
  return result == 0 ? absl::OkStatus() : FileError("preallocate", path_);
}

absl::Status PosixFile::Sync() const {
  // A device such as /dev/null has nothing to store, and says so by EINVAL.
  if (Uninterrupted([&] { return fsync(descriptor_.get()); }) == 0 ||
      errno == EINVAL)
    return absl::OkStatus();
  return FileError("sync", path_);
}

absl::Status PosixFile::Close() {
  // A network file system reports the failure of a delayed write when any
  // descriptor of the file is closed.
  const internal::Descriptor descriptor = std::move(descriptor_);
  const int copy = fcntl(descriptor.get(), F_DUPFD_CLOEXEC, 0);
  if (copy < 0 || close(copy) == 0 || errno == EINTR) return absl::OkStatus();
  return FileError("close", path_);
}

absl::Status PosixFile::WithLock(
    Range range, Direction direction,
    const std::function<absl::Status()>& work) const {
  const std::scoped_lock among_threads(lock_mutex_);
  PCOMM_RETURN_IF_ERROR(Lock(range, direction));
  absl::Status status = work();
  struct flock unlock = LockOn(range, F_UNLCK);
  if (fcntl(descriptor_.get(), F_OFD_SETLK, &unlock) != 0)
    status.Update(FileError("unlock", path_));
  return status;
}

absl::Status PosixFile::Lock(Range range, Direction direction) const {
  const int descriptor = descriptor_.get();
  struct flock lock =
      LockOn(range, direction == Direction::kRead ? F_RDLCK : F_WRLCK);
  if (fcntl(descriptor, F_OFD_SETLK, &lock) == 0) return absl::OkStatus();
  if (struct flock obstacle = lock;
      fcntl(descriptor, F_OFD_GETLK, &obstacle) == 0 &&
      obstacle.l_type != F_UNLCK && obstacle.l_pid == getpid()) {
    return Error(MPI_ERR_FILE_IN_USE, "the program itself has locked ",
                 internal::Quoted(path_));
  }
  if (Uninterrupted([&] { return fcntl(descriptor, F_OFD_SETLKW, &lock); }) ==
      0)
    return absl::OkStatus();
  return FileError("lock", path_);
}

absl::Status PosixFile::CheckSizeLimit(int64_t size) const {
  if (std::cmp_less_equal(size, size_limit_)) return absl::OkStatus();
  return Error(MPI_ERR_IO, internal::Quoted(path_), " cannot grow to ", size,
               " bytes; raise `ulimit -f`");
}

}  // namespace pcomm::mpi_internal::io
