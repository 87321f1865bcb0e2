#ifndef PCOMM_MPI_TOPOLOGY_H_
#define PCOMM_MPI_TOPOLOGY_H_

#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/mpi/comm.h"

namespace pcomm::mpi_internal {

// A topology never changes, so the duplicates of a communicator share it.
struct Topology {
  int kind;  // It is MPI_CART, MPI_GRAPH or MPI_DIST_GRAPH.

  // These are this rank's neighbours, in the order of a neighbour collective's
  // blocks.
  std::vector<int> sources = {};
  std::vector<int> destinations = {};

  // A grid has these.
  std::vector<int> dims = {};
  std::vector<int> periods = {};

  // A graph has these.
  std::vector<int> index = {};
  std::vector<int> edges = {};

  // A distributed graph has these.
  bool is_weighted = false;
  std::vector<int> source_weights = {};
  std::vector<int> destination_weights = {};
};

// Fails unless the communicator has a topology of that kind.
absl::StatusOr<const Topology*> TopologyOf(const Comm& comm, int kind);

// Makes the communicator of the first `size` ranks, in their order.
absl::Status PublishTopology(Comm& parent, int size, Topology topology,
                             MPI_Comm& newcomm);

// Copies as many values as there is room for.
absl::Status CopyList(const std::vector<int>& values, int room, int* array,
                      const char* name);

}  // namespace pcomm::mpi_internal

#endif  // PCOMM_MPI_TOPOLOGY_H_
