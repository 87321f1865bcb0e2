// Uses MPI and the typed interface on one engine. tools/deployments builds it
// against an installation.

#include <cstdio>

#include "mpi.h"
#include "pcomm/mpi/group.h"
#include "pcomm/pcomm.h"

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  absl::StatusOr<pcomm::Group> world = pcomm::GroupOf(MPI_COMM_WORLD);
  const absl::StatusOr<int> ranks =
      world.ok() ? pcomm::AllReduce(*world, 1, pcomm::Sum()) : world.status();
  if (!ranks.ok()) {
    std::fprintf(stderr, "%s\n", ranks.status().ToString().c_str());
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  std::printf("%d ranks in the typed group\n", ranks.value_or(0));
  return MPI_Finalize();
}
