// A transfer moves a rank's data to or from its view of a file.
//
// Where the ranks' runs interleave finely, a collective transfer has two
// phases. It goes through the file in rounds, in each of which every rank is
// the aggregator of one block:
//
//   file         | 0 1 2 0 1 2 | 0 1 2 0 1 2 | 0 1 2 0 1 2 |    whose runs
//   aggregator       rank 0        rank 1        rank 2
//
// Each rank sends each aggregator its runs in that block. For a write their
// bytes go along, and for a read the aggregator sends them back. So only one
// rank reads or writes a block, and does so in one piece.

#ifndef PCOMM_MPI_IO_TRANSFER_H_
#define PCOMM_MPI_IO_TRANSFER_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "pcomm/mpi/comm.h"
#include "pcomm/mpi/data.h"
#include "pcomm/mpi/io/posix_file.h"
#include "pcomm/mpi/io/view.h"

namespace pcomm::mpi_internal::io {

struct Transfer {
  int64_t size() const { return static_cast<int64_t>(data.size); }

  const PosixFile& file;
  const View& view;
  Direction direction;
  bool is_atomic;
  bool sieves_writes;
  // The data has the file's representation, and its place in the view's stream
  // lies within a file.
  Data data = {};
  int64_t position = 0;
};

// Both return how many bytes of this rank's data they have moved.
absl::StatusOr<size_t> RunAlone(const Transfer& transfer);

// No rank begins before all have called this, and no write returns before all
// have written. Programs count on that, although the standard does not say so.
absl::StatusOr<size_t> RunTogether(Comm& comm, const Transfer& transfer);

}  // namespace pcomm::mpi_internal::io

#endif  // PCOMM_MPI_IO_TRANSFER_H_
