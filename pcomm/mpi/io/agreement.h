// These keep the ranks of a collective call on a file together, so that all of
// them fail if one does. All of them block.

#ifndef PCOMM_MPI_IO_AGREEMENT_H_
#define PCOMM_MPI_IO_AGREEMENT_H_

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/collective_call.h"
#include "pcomm/mpi/comm.h"

namespace pcomm::mpi_internal::io {

// Returns every rank's value.
template <typename T>
absl::StatusOr<std::vector<T>> GatherEach(Comm& comm, const T& own) {
  static_assert(sizeof own % sizeof(int) == 0);
  std::vector<int> words(sizeof own / sizeof(int));
  std::memcpy(words.data(), &own, sizeof own);
  PCOMM_ASSIGN_OR_RETURN(words, GatherFromAll(comm, words));
  std::vector<T> all(comm.size);
  std::memcpy(static_cast<void*>(all.data()), words.data(),
              all.size() * sizeof own);
  return all;
}

absl::Status BroadcastText(Comm& comm, int root, std::string& text);

// Returns this rank's error, or else that of the first rank that has one. No
// rank returns before all have called it.
absl::Status Agree(Comm& comm, const absl::Status& own);

// Also fails unless all ranks pass the same value, which is their `what`.
absl::Status AgreeOn(Comm& comm, const absl::Status& own, int64_t value,
                     std::string_view what);

// Does what Agree does, and returns the value of rank 0.
absl::StatusOr<int64_t> FromFirstRank(Comm& comm,
                                      const absl::StatusOr<int64_t>& own);

}  // namespace pcomm::mpi_internal::io

#endif  // PCOMM_MPI_IO_AGREEMENT_H_
