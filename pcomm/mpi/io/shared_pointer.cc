#include "pcomm/mpi/io/shared_pointer.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/group.h"
#include "pcomm/mpi/io/agreement.h"

namespace pcomm::mpi_internal::io {
namespace {

std::string TemporaryFolder() {
  const char* const folder = std::getenv("TMPDIR");
  return folder != nullptr && *folder != '\0' ? folder : "/tmp";
}

// Completes the name, which ends in XXXXXX.
absl::Status CreateUnique(std::string& path) {
  const internal::Descriptor created(mkostemp(path.data(), O_CLOEXEC));
  return created.valid() ? absl::OkStatus() : FileError("create", path);
}

absl::StatusOr<std::unique_ptr<PosixFile>> OpenToLock(const std::string& path) {
  PCOMM_ASSIGN_OR_RETURN(auto file, PosixFile::Open(path, O_RDWR, 0));
  if (file->can_lock()) return file;
  return Error(MPI_ERR_IO, "the file system of ", internal::Quoted(path),
               " has no locks");
}

}  // namespace

absl::Status SharedPointer::Open(Comm& comm, const std::string& folder) {
  if (comm.size == 1) return absl::OkStatus();
  PCOMM_ASSIGN_OR_RETURN(const std::vector<int> hosts,
                         HostsOf(comm.core.get()));
  std::array folders = {folder, TemporaryFolder()};
  // Within a host, the temporary folder is the faster and the more private.
  if (std::ranges::count(hosts, hosts.front()) == comm.size)
    std::ranges::reverse(folders);
  why_no_file_ = OpenIn(comm, folders[0]);
  if (!why_no_file_.ok() && OpenIn(comm, folders[1]).ok()) why_no_file_ = {};
  return absl::OkStatus();
}

absl::Status SharedPointer::OpenIn(Comm& comm, const std::string& folder) {
  std::string path = folder + "/.pcomm-pointer-XXXXXX";
  absl::Status status = comm.rank == 0 ? CreateUnique(path) : absl::OkStatus();
  const bool has_created = comm.rank == 0 && status.ok();
  status.Update(BroadcastText(comm, 0, path));
  absl::StatusOr<std::unique_ptr<PosixFile>> file = OpenToLock(path);
  status.Update(file.status());
  status = Agree(comm, status);
  if (has_created) unlink(path.c_str());
  if (status.ok()) file_ = *std::move(file);
  return status;
}

absl::StatusOr<int64_t> SharedPointer::Get() {
  return Update([](int64_t value) { return value; });
}

absl::StatusOr<int64_t> SharedPointer::Move(const Step& step) {
  if (why_no_file_.ok()) return Update(step);
  return Error(MPI_ERR_UNSUPPORTED_OPERATION,
               "the ranks have no place for a shared file pointer; set TMPDIR "
               "to a folder that they share: ",
               why_no_file_.message());
}

absl::StatusOr<int64_t> SharedPointer::MoveTogether(Comm& comm,
                                                    const Step& step) {
  return FromFirstRank(comm,
                       comm.rank == 0 || file_ == nullptr ? Update(step) : 0);
}

absl::StatusOr<int64_t> SharedPointer::Update(const Step& step) {
  if (file_ == nullptr) {
    PCOMM_ASSIGN_OR_RETURN(const int64_t next, step(value_));
    return std::exchange(value_, next);
  }
  int64_t old = 0;  // The file is empty at first.
  const auto update = [&]() -> absl::Status {
    PCOMM_RETURN_IF_ERROR(
        file_->Read(0, std::as_writable_bytes(std::span(&old, 1))).status());
    PCOMM_ASSIGN_OR_RETURN(const int64_t next, step(old));
    if (next == old) return absl::OkStatus();
    return file_->Write(0, std::as_bytes(std::span(&next, 1)));
  };
  PCOMM_RETURN_IF_ERROR(Unlocked([&] {
    return file_->WithLock({0, sizeof old}, Direction::kWrite, update);
  }));
  return old;
}

}  // namespace pcomm::mpi_internal::io
