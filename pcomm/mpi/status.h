#ifndef PCOMM_MPI_STATUS_H_
#define PCOMM_MPI_STATUS_H_

#include <cstdint>
#include <cstring>

#include "absl/status/status.h"
#include "mpi.h"
#include "pcomm/mpi/errors.h"

namespace pcomm::mpi_internal {

// Says how an operation has ended. By default it is the standard's empty
// status.
struct Outcome {
  int source = MPI_ANY_SOURCE;
  int tag = MPI_ANY_TAG;
  uint64_t bytes = 0;
  bool is_cancelled = false;
  absl::Status error = {};
};

// A status has one private word, with the bytes above the bit that says whether
// it was cancelled.
inline void SetPrivateWord(MPI_Status& status, uint64_t bytes,
                           bool is_cancelled) {
  const uint64_t word = bytes << 1 | (is_cancelled ? 1 : 0);
  std::memcpy(status.pcomm_private, &word, sizeof word);
}

// Sets all but MPI_ERROR, unless the status is to be ignored.
inline void SetStatus(const Outcome& outcome, MPI_Status* status) {
  if (status == MPI_STATUS_IGNORE) return;
  status->MPI_SOURCE = outcome.source;
  status->MPI_TAG = outcome.tag;
  SetPrivateWord(*status, outcome.bytes, outcome.is_cancelled);
}

Outcome OutcomeIn(const MPI_Status& status);

// Fails for a null pointer, where that does not mean MPI_STATUS_IGNORE.
inline absl::Status CheckStatus(const MPI_Status* status) {
  return status == MPI_STATUS_IGNORE ? absl::OkStatus()
                                     : CheckArray(status, 1, "the status");
}

}  // namespace pcomm::mpi_internal

#endif  // PCOMM_MPI_STATUS_H_
