// This file has the graph topologies of chapter 8. Ranks keep their order.

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/arguments.h"
#include "pcomm/mpi/collective_call.h"
#include "pcomm/mpi/topology.h"

namespace pcomm::mpi_internal {
namespace {

absl::Status CheckNode(int node, int nodes) {
  return node >= 0 && node < nodes ? absl::OkStatus()
                                   : Error(MPI_ERR_RANK, "there is no node ",
                                           node, " in a graph of ", nodes);
}

absl::StatusOr<std::vector<int>> ReadNodes(const int* array, int count,
                                           int nodes, const char* name) {
  PCOMM_RETURN_IF_ERROR(CheckArray(array, count, name));
  for (const int node : std::span(array, count))
    PCOMM_RETURN_IF_ERROR(CheckNode(node, nodes));
  return std::vector<int>(array, array + count);
}

// Without weights, all are 1.
absl::StatusOr<std::vector<int>> ReadWeights(const int* weights, int count) {
  if (weights == MPI_UNWEIGHTED || count == 0)
    return std::vector<int>(count, 1);
  if (weights == nullptr || weights == MPI_WEIGHTS_EMPTY)
    return Error(MPI_ERR_ARG, "the weights of ", count, " edges are missing");
  if (std::any_of(weights, weights + count,
                  [](int weight) { return weight < 0; }))
    return Error(MPI_ERR_ARG, "a weight is negative");
  return std::vector<int>(weights, weights + count);
}

std::vector<int> EdgesOf(const Topology& graph, int node) {
  return {graph.edges.begin() + (node == 0 ? 0 : graph.index[node - 1]),
          graph.edges.begin() + graph.index[node]};
}

absl::StatusOr<std::vector<int>> NeighboursIn(const Comm& comm, int node) {
  PCOMM_ASSIGN_OR_RETURN(const Topology* const graph,
                         TopologyOf(comm, MPI_GRAPH));
  PCOMM_RETURN_IF_ERROR(CheckNode(node, comm.size));
  return EdgesOf(*graph, node);
}

}  // namespace

absl::Status GraphMap(const Comm& comm, int nnodes, int& newrank) {
  PCOMM_RETURN_IF_ERROR(CheckIntra(comm));
  if (nnodes > comm.size)
    return Error(MPI_ERR_ARG, "the graph has ", nnodes,
                 " nodes, but the communicator ", comm.size, " ranks");
  return Return(newrank, comm.rank < nnodes ? comm.rank : MPI_UNDEFINED);
}

absl::Status GraphCreate(Comm& comm, int nnodes, const int* index,
                         const int* edges, MPI_Comm& comm_graph) {
  int node = 0;
  PCOMM_RETURN_IF_ERROR(GraphMap(comm, nnodes, node));
  PCOMM_RETURN_IF_ERROR(CheckArray(index, nnodes, "index"));
  Topology graph = {.kind = MPI_GRAPH, .index = {index, index + nnodes}};
  if (nnodes > 0 && (index[0] < 0 || !std::ranges::is_sorted(graph.index)))
    return Error(MPI_ERR_ARG, "index is negative, or decreases");
  PCOMM_ASSIGN_OR_RETURN(
      graph.edges,
      ReadNodes(edges, nnodes == 0 ? 0 : graph.index.back(), nnodes, "edges"));
  if (node != MPI_UNDEFINED)
    graph.sources = graph.destinations = EdgesOf(graph, node);
  return PublishTopology(comm, nnodes, std::move(graph), comm_graph);
}

absl::Status GraphdimsGet(const Comm& comm, int& nnodes, int& nedges) {
  PCOMM_ASSIGN_OR_RETURN(const Topology* const graph,
                         TopologyOf(comm, MPI_GRAPH));
  nnodes = comm.size;
  return Return(nedges, std::ssize(graph->edges));
}

absl::Status GraphGet(const Comm& comm, int maxindex, int maxedges, int* index,
                      int* edges) {
  PCOMM_ASSIGN_OR_RETURN(const Topology* const graph,
                         TopologyOf(comm, MPI_GRAPH));
  PCOMM_RETURN_IF_ERROR(CopyList(graph->index, maxindex, index, "index"));
  return CopyList(graph->edges, maxedges, edges, "edges");
}

absl::Status GraphNeighborsCount(const Comm& comm, int rank, int& nneighbors) {
  PCOMM_ASSIGN_OR_RETURN(const std::vector<int> neighbours,
                         NeighboursIn(comm, rank));
  return Return(nneighbors, std::ssize(neighbours));
}

absl::Status GraphNeighbors(const Comm& comm, int rank, int maxneighbors,
                            int* array) {
  PCOMM_ASSIGN_OR_RETURN(const std::vector<int> neighbours,
                         NeighboursIn(comm, rank));
  return CopyList(neighbours, maxneighbors, array, "neighbors");
}

absl::Status DistGraphCreateAdjacent(Comm& comm, int indegree,
                                     const int* sources,
                                     const int* sourceweights, int outdegree,
                                     const int* destinations,
                                     const int* destweights,
                                     MPI_Comm& comm_dist_graph) {
  PCOMM_RETURN_IF_ERROR(CheckIntra(comm));
  Topology graph = {.kind = MPI_DIST_GRAPH,
                    .is_weighted = sourceweights != MPI_UNWEIGHTED};
  PCOMM_ASSIGN_OR_RETURN(graph.sources,
                         ReadNodes(sources, indegree, comm.size, "sources"));
  PCOMM_ASSIGN_OR_RETURN(
      graph.destinations,
      ReadNodes(destinations, outdegree, comm.size, "destinations"));
  PCOMM_ASSIGN_OR_RETURN(graph.source_weights,
                         ReadWeights(sourceweights, indegree));
  PCOMM_ASSIGN_OR_RETURN(graph.destination_weights,
                         ReadWeights(destweights, outdegree));
  return PublishTopology(comm, comm.size, std::move(graph), comm_dist_graph);
}

absl::Status DistGraphCreate(Comm& comm, int n, const int* sources,
                             const int* degrees, const int* destinations,
                             const int* weights, MPI_Comm& comm_dist_graph) {
  PCOMM_RETURN_IF_ERROR(CheckIntra(comm));
  PCOMM_RETURN_IF_ERROR(ReadNodes(sources, n, comm.size, "sources").status());
  PCOMM_RETURN_IF_ERROR(CheckArray(degrees, n, "degrees"));
  int edges = 0;
  for (const int degree : std::span(degrees, n)) {
    if (degree < 0 || __builtin_add_overflow(edges, degree, &edges))
      return Error(MPI_ERR_ARG, "a degree is negative, or too large");
  }
  PCOMM_RETURN_IF_ERROR(
      ReadNodes(destinations, edges, comm.size, "destinations").status());
  PCOMM_ASSIGN_OR_RETURN(const std::vector<int> all_weights,
                         ReadWeights(weights, edges));

  // Each end of an edge is told its source, its destination and its weight.
  std::vector<std::vector<int>> lists(comm.size);
  for (int i = 0, edge = 0; i < n; ++i) {
    for (const int end = edge + degrees[i]; edge < end; ++edge) {
      const std::array<int, 3> news = {sources[i], destinations[edge],
                                       all_weights[edge]};
      std::ranges::copy(news, std::back_inserter(lists[news[0]]));
      if (news[1] != news[0])
        std::ranges::copy(news, std::back_inserter(lists[news[1]]));
    }
  }
  PCOMM_ASSIGN_OR_RETURN(const std::vector<int> own,
                         TradeLists(comm, std::move(lists)));
  Topology graph = {.kind = MPI_DIST_GRAPH,
                    .is_weighted = weights != MPI_UNWEIGHTED};
  for (size_t at = 0; at + 2 < own.size(); at += 3) {
    if (own[at] == comm.rank) {
      graph.destinations.push_back(own[at + 1]);
      graph.destination_weights.push_back(own[at + 2]);
    }
    if (own[at + 1] == comm.rank) {
      graph.sources.push_back(own[at]);
      graph.source_weights.push_back(own[at + 2]);
    }
  }
  return PublishTopology(comm, comm.size, std::move(graph), comm_dist_graph);
}

absl::Status DistGraphNeighborsCount(const Comm& comm, int& indegree,
                                     int& outdegree, int& weighted) {
  PCOMM_ASSIGN_OR_RETURN(const Topology* const graph,
                         TopologyOf(comm, MPI_DIST_GRAPH));
  indegree = static_cast<int>(graph->sources.size());
  outdegree = static_cast<int>(graph->destinations.size());
  return Return(weighted, graph->is_weighted ? 1 : 0);
}

absl::Status DistGraphNeighbors(const Comm& comm, int maxindegree, int* sources,
                                int* sourceweights, int maxoutdegree,
                                int* destinations, int* destweights) {
  PCOMM_ASSIGN_OR_RETURN(const Topology* const graph,
                         TopologyOf(comm, MPI_DIST_GRAPH));
  const auto copy_weights = [&](const std::vector<int>& weights, int room,
                                int* array) {
    const bool is_wanted = graph->is_weighted && array != MPI_UNWEIGHTED &&
                           array != MPI_WEIGHTS_EMPTY;
    return is_wanted ? CopyList(weights, room, array, "an array of weights")
                     : absl::OkStatus();
  };
  PCOMM_RETURN_IF_ERROR(
      CopyList(graph->sources, maxindegree, sources, "sources"));
  PCOMM_RETURN_IF_ERROR(CopyList(graph->destinations, maxoutdegree,
                                 destinations, "destinations"));
  PCOMM_RETURN_IF_ERROR(
      copy_weights(graph->source_weights, maxindegree, sourceweights));
  return copy_weights(graph->destination_weights, maxoutdegree, destweights);
}

}  // namespace pcomm::mpi_internal
