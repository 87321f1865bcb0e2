// Data sieving moves many short runs with few system calls. It reads all that
// they span, and for a write it fills the runs in and writes all of it back.
//
// That would undo another writer's change to a gap. So every write locks the
// range that it touches, whether it has gaps or not.

#ifndef PCOMM_MPI_IO_SIEVE_H_
#define PCOMM_MPI_IO_SIEVE_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/datatype/cursor.h"
#include "pcomm/mpi/data.h"
#include "pcomm/mpi/io/posix_file.h"

namespace pcomm::mpi_internal::io {

// Copying so many bytes costs about as much as the system calls for one run.
inline constexpr int64_t kFineGrain = int64_t{16} << 10;

// Says how writers keep out of each other's way.
enum class Exclusion {
  kNone,  // No write is sieved, and none takes a lock.
  kByEachWrite,
  kByCaller,  // The caller has locked all the runs.
};

// Moves the bytes of some data to or from the runs that it is given. It must
// not have the face's lock.
class Sieve {
 public:
  Sieve(const PosixFile& file, Direction direction, const Data& data,
        Exclusion exclusion);

  // Returns false once an error or the file's end has stopped the transfer.
  bool Add(Range run);

  // Returns how many bytes of the data it has moved.
  absl::StatusOr<size_t> Finish();

 private:
  // Moves the runs of the batch, and empties it.
  void Flush();

  absl::Status MoveInPlace(Range run);
  absl::Status ReadThroughBuffer(Range span, std::span<const Range> runs);
  absl::Status WriteThroughBuffer(Range span, std::span<const Range> runs);
  absl::Status MoveBatch(Range span);

  std::span<std::byte> BufferFor(Range span);

  const PosixFile& file_;
  const Direction direction_;
  const Data& data_;
  const Exclusion exclusion_;
  const bool spans_gaps_;
  internal::Cursor cursor_;
  std::vector<Range> batch_;
  std::vector<std::byte> buffer_;
  bool has_stopped_ = false;
  absl::Status error_;
};

}  // namespace pcomm::mpi_internal::io

#endif  // PCOMM_MPI_IO_SIEVE_H_
