// The shared file pointer is eight bytes in a file of their own, which a rank
// locks to move them. So it needs no help from the other ranks, on any host.
// That file loses its name as soon as all ranks have opened it, and so goes
// away however the job ends.

#ifndef PCOMM_MPI_IO_SHARED_POINTER_H_
#define PCOMM_MPI_IO_SHARED_POINTER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/mpi/comm.h"
#include "pcomm/mpi/io/posix_file.h"

namespace pcomm::mpi_internal::io {

class SharedPointer {
 public:
  // Makes the new value of the old one. It may run without the face's lock.
  using Step = std::function<absl::StatusOr<int64_t>(int64_t)>;

  // Makes the pointer, at zero, for the file in that folder. It is collective.
  // If the ranks can share no file, only Move will fail.
  absl::Status Open(Comm& comm, const std::string& folder);
  void Close() { file_.reset(); }

  absl::StatusOr<int64_t> Get();

  // Both return the old value.
  absl::StatusOr<int64_t> Move(const Step& step);

  // Every rank calls this with the same step, which is taken once. All must be
  // known to have ended their earlier moves.
  absl::StatusOr<int64_t> MoveTogether(Comm& comm, const Step& step);

 private:
  absl::Status OpenIn(Comm& comm, const std::string& folder);
  absl::StatusOr<int64_t> Update(const Step& step);

  // Without the file, each rank keeps the value itself.
  std::unique_ptr<PosixFile> file_;
  int64_t value_ = 0;
  absl::Status why_no_file_;
};

}  // namespace pcomm::mpi_internal::io

#endif  // PCOMM_MPI_IO_SHARED_POINTER_H_
