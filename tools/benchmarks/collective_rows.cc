#include <mpi.h>

#include <cstddef>

#include "tools/benchmarks/collective_contests.h"
#include "tools/benchmarks/contest.h"
#include "tools/benchmarks/persistent_requests.h"
#include "tools/benchmarks/repeating.h"
#include "tools/benchmarks/rows.h"

namespace pcomm::race {
namespace {

void RaceBarriers(Group& world) {
  PersistentRequests planned;
  MPI_Barrier_init(MPI_COMM_WORLD, MPI_INFO_NULL, planned.Add());
  Hold("collective", "barrier",
       {Repeating(Team::kMpi, [](int) { MPI_Barrier(MPI_COMM_WORLD); }),
        Repeating(Team::kMpi, [&](int) { planned.Run(); }),
        Repeating(Team::kPcomm, [&](int) { Must(Barrier(world)); })});
}

}  // namespace

void CollectiveRow(Group& world) {
  RaceBarriers(world);
  for (const auto race : {RaceBroadcasts, RaceAllReduces, RaceReduceScatters,
                          RaceAllGathers, RaceAllToAlls}) {
    for (const size_t bytes : {8, 64 << 10, 8 << 20})
      race({world, "collective", bytes});
  }
}

}  // namespace pcomm::race
