// A plan says what one rank means to do in a collective call. Each function
// below makes the plan of a family of them, and fails for arguments that the
// collective itself would refuse.

#ifndef PCOMM_MPI_CHECK_PLAN_H_
#define PCOMM_MPI_CHECK_PLAN_H_

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/mpi/arguments.h"
#include "pcomm/mpi/blocks.h"
#include "pcomm/mpi/check/claim.h"
#include "pcomm/mpi/check/signature.h"
#include "pcomm/mpi/comm.h"

namespace pcomm::mpi_internal::check {

struct Plan {
  Comm* comm;

  // All ranks must agree on these. The root is as the program has passed it.
  std::optional<int> root = std::nullopt;
  std::string option = {};
  Signature operand = {};

  // These have what this rank sends to and expects from a rank of the core's
  // group.
  std::vector<std::pair<int, Signature>> sent = {};
  std::vector<std::pair<int, Signature>> expected = {};

  std::vector<std::pair<TypedData, Claim::Use>> buffers = {};
  Caller caller = CurrentCaller();
};

// This is for a call that moves no data of the program.
absl::StatusOr<Plan> Meeting(Comm& comm);
absl::StatusOr<Plan> Meeting(MPI_Comm comm);
absl::StatusOr<Plan> MeetingOfFile(MPI_File file);

absl::StatusOr<Plan> Broadcasting(Comm& comm, const Blocks& buffer, int root);
absl::StatusOr<Plan> Gathering(Comm& comm, const Blocks& in, const Blocks& out,
                               int root);
absl::StatusOr<Plan> Scattering(Comm& comm, const Blocks& in, const Blocks& out,
                                int root);

enum class Sending { kOneBlock, kBlockForEach };
absl::StatusOr<Plan> Trading(Comm& comm, const Blocks& in, const Blocks& out,
                             Sending sending);
absl::StatusOr<Plan> TradingWithNeighbours(Comm& comm, const Blocks& in,
                                           const Blocks& out, Sending sending);

struct Operands {
  const void* sendbuf;
  const void* recvbuf;
  MPI_Datatype datatype;
  MPI_Op op;
};

absl::StatusOr<Plan> Reducing(Comm& comm, const Operands& operands,
                              MPI_Count count,
                              std::optional<int> root = std::nullopt);
absl::StatusOr<Plan> ScanningExclusively(Comm& comm, const Operands& operands,
                                         MPI_Count count);
absl::StatusOr<Plan> ReducingAndScattering(Comm& comm, const Operands& operands,
                                           MPI_Count count);
absl::StatusOr<Plan> ReducingAndScattering(Comm& comm, const Operands& operands,
                                           Integers counts);

}  // namespace pcomm::mpi_internal::check

#endif  // PCOMM_MPI_CHECK_PLAN_H_
