#include "pcomm/mpi/io/agreement.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/errors.h"

namespace pcomm::mpi_internal::io {
namespace {

struct Vote {
  int64_t error_class;
  int64_t value;
};

// Returns every rank's vote, unless one of them has an error.
absl::StatusOr<std::vector<Vote>> Poll(Comm& comm, const absl::Status& own,
                                       int64_t value) {
  PCOMM_ASSIGN_OR_RETURN(
      std::vector<Vote> votes,
      GatherEach(comm, Vote{own.ok() ? MPI_SUCCESS : ClassOf(own), value}));
  for (int rank = 0; rank < comm.size; ++rank) {
    if (votes[rank].error_class == MPI_SUCCESS) continue;
    std::string text(own.message());
    PCOMM_RETURN_IF_ERROR(BroadcastText(comm, rank, text));
    PCOMM_RETURN_IF_ERROR(own);
    return Error(static_cast<int>(votes[rank].error_class), "on rank ", rank,
                 ": ", text);
  }
  return votes;
}

}  // namespace

absl::Status BroadcastText(Comm& comm, int root, std::string& text) {
  std::vector<int> characters(text.begin(), text.end());
  PCOMM_RETURN_IF_ERROR(BroadcastList(comm, root, characters));
  text.assign(characters.begin(), characters.end());
  return absl::OkStatus();
}

absl::Status Agree(Comm& comm, const absl::Status& own) {
  return Poll(comm, own, 0).status();
}

absl::Status AgreeOn(Comm& comm, const absl::Status& own, int64_t value,
                     std::string_view what) {
  PCOMM_ASSIGN_OR_RETURN(const std::vector<Vote> votes, Poll(comm, own, value));
  for (int rank = 1; rank < comm.size; ++rank) {
    if (votes[rank].value != votes[0].value)
      return Error(MPI_ERR_NOT_SAME, "ranks 0 and ", rank, " differ in ", what);
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> FromFirstRank(Comm& comm,
                                      const absl::StatusOr<int64_t>& own) {
  PCOMM_ASSIGN_OR_RETURN(const std::vector<Vote> votes,
                         Poll(comm, own.status(), own.value_or(0)));
  return votes[0].value;
}

}  // namespace pcomm::mpi_internal::io
