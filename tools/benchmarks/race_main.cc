// One run of the rows that the arguments name, under mpirun. See tools/race.
// With none, it only starts MPI, meets at a barrier and leaves.

#include <mpi.h>

#include <map>
#include <span>
#include <string>
#include <utility>

#include "pcomm/pcomm.h"
#include "tools/benchmarks/contest.h"
#include "tools/benchmarks/rows.h"

namespace pcomm::race {
namespace {

Bootstrap FromMpi() {
  Bootstrap bootstrap;
  MPI_Comm_rank(MPI_COMM_WORLD, &bootstrap.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &bootstrap.size);
  bootstrap.all_gather = [](std::span<const std::byte> mine,
                            std::span<std::byte> all) {
    const int size = static_cast<int>(mine.size());
    MPI_Allgather(mine.data(), size, MPI_BYTE, all.data(), size, MPI_BYTE,
                  MPI_COMM_WORLD);
    return absl::OkStatus();
  };
  return bootstrap;
}

void Race(const std::string& name) {
  const std::map<std::string, void (*)(Group&)> rows = {
      {"collective", CollectiveRow},
      {"crowded", CrowdedRow},
      {"solver", SolverRow},
      {"latency", LatencyRow},
      {"rate", RateRow},
      {"requests", RequestsRow},
      {"tagged", TaggedRow},
      {"tcp", TcpRow},
  };
  if (!rows.contains(name)) Abort(absl::NotFoundError("no row " + name));
  Job job = Must(Job::Join({.bootstrap = FromMpi()}));
  RunRow([&] { rows.at(name)(job.world()); });
  Must(std::move(job).Leave());
}

}  // namespace
}  // namespace pcomm::race

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  for (int i = 1; i < argc; ++i) pcomm::race::Race(argv[i]);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}
