#include "pcomm/shm/shared_file.h"

#include <fcntl.h>
#include <linux/memfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <cerrno>

#include "absl/strings/str_cat.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/memory/pages.h"

namespace pcomm::internal {
namespace {

// Growing a file past this limit raises SIGXFSZ.
absl::Status CheckFileSizeLimit(size_t size) {
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  if (size <= limit.rlim_cur) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      size, " bytes of shared memory are needed, but files are limited to ",
      limit.rlim_cur, "; raise `ulimit -f`"));
}

absl::StatusOr<SharedFile> CreateWithFlags(size_t size, unsigned flags) {
  PCOMM_RETURN_IF_ERROR(CheckFileSizeLimit(size));
  SharedFile file;
  PCOMM_ASSIGN_OR_RETURN(
      file.descriptor,
      Descriptor::FromCall(
          memfd_create("pcomm", MFD_CLOEXEC | MFD_ALLOW_SEALING | flags),
          "create shared memory"));
  if (ftruncate(file.descriptor.get(), static_cast<off_t>(size)) != 0 ||
      fcntl(file.descriptor.get(), F_ADD_SEALS,
            F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return SystemError("size and seal shared memory");
  }
  PCOMM_ASSIGN_OR_RETURN(file.mapping, Mapping::Of(file.descriptor));
  return file;
}

}  // namespace

absl::StatusOr<Mapping> Mapping::Of(const Descriptor& file) {
  const int seals = fcntl(file.get(), F_GET_SEALS);
  struct stat status{};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 ||
      fstat(file.get(), &status) != 0) {
    return absl::DataLossError("what came as shared memory is not sealed");
  }
  const auto size = static_cast<size_t>(status.st_size);
  void* const address =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (address == MAP_FAILED) {
    return SystemError(absl::StrCat("map ", size, " bytes of shared memory"));
  }
  return Mapping({static_cast<std::byte*>(address), size});
}

Mapping::~Mapping() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

absl::StatusOr<SharedFile> SharedFile::Create(size_t size) {
  return CreateWithFlags(size, 0);
}

absl::StatusOr<SharedFile> SharedFile::CreateOnHugePages(size_t size) {
  return CreateWithFlags(size, MFD_HUGETLB | MFD_HUGE_2MB);
}

absl::Status SharedFile::Commit(size_t offset, size_t size) const {
  // Pages must come through the mapping to follow its huge page advice.
  if (PopulatePages(mapping.bytes().subspan(offset, size))) {
    return absl::OkStatus();
  }
  while (fallocate(descriptor.get(), 0, static_cast<off_t>(offset),
                   static_cast<off_t>(size)) != 0) {
    if (errno != EINTR) {
      return SystemError(
          absl::StrCat("commit ", size, " bytes of shared memory"));
    }
  }
  return absl::OkStatus();
}

bool SharedFile::Release(size_t offset, size_t size) const {
  // This does what MADV_REMOVE does, and also works after mlockall.
  return fallocate(descriptor.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                   static_cast<off_t>(offset), static_cast<off_t>(size)) == 0;
}

}  // namespace pcomm::internal
