// This file has what the topologies of chapter 8 share, and their collectives.

#include "pcomm/mpi/topology.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/arguments.h"
#include "pcomm/mpi/blocks.h"
#include "pcomm/mpi/exchange.h"

namespace pcomm::mpi_internal {
namespace {

enum class Sending { kSameToAll, kBlockToEach };

absl::Status ExchangeWithNeighbours(Sending sending, const Blocks& in,
                                    const Blocks& out, Comm& comm, Form form) {
  if (comm.topology == nullptr)
    return Error(MPI_ERR_TOPOLOGY, "the communicator has no topology");
  const Topology& topology = *comm.topology;
  // A grid lists the neighbour below and the one above for each dimension.
  const auto direction = [&](bool is_downward) {
    return topology.kind == MPI_CART && is_downward ? Exchange::kDownward
                                                    : Exchange::kUpward;
  };
  Exchange exchange(comm);
  for (int i = 0; i < std::ssize(topology.sources); ++i) {
    PCOMM_ASSIGN_OR_RETURN(Data block, out.Of(i));
    exchange.Receive(topology.sources[i], std::move(block),
                     direction(i % 2 == 1));
  }
  for (int i = 0; i < std::ssize(topology.destinations); ++i) {
    PCOMM_ASSIGN_OR_RETURN(Data block,
                           in.Of(sending == Sending::kSameToAll ? 0 : i));
    exchange.Send(topology.destinations[i], std::move(block),
                  direction(i % 2 == 0));
  }
  return std::move(exchange).Run(form);
}

}  // namespace

absl::StatusOr<const Topology*> TopologyOf(const Comm& comm, int kind) {
  if (comm.topology != nullptr && comm.topology->kind == kind)
    return comm.topology.get();
  return Error(MPI_ERR_TOPOLOGY, "the communicator is not ",
               kind == MPI_CART    ? "Cartesian"
               : kind == MPI_GRAPH ? "a graph"
                                   : "a distributed graph");
}

absl::Status PublishTopology(Comm& parent, int size, Topology topology,
                             MPI_Comm& newcomm) {
  std::vector<int> ranks(size);
  std::iota(ranks.begin(), ranks.end(), 0);
  PCOMM_ASSIGN_OR_RETURN(const Ref<Comm> comm,
                         NewComm(parent, ranks, "topology"));
  if (comm.get() != nullptr)
    comm->topology = std::make_shared<const Topology>(std::move(topology));
  newcomm = PublishComm(comm);
  return absl::OkStatus();
}

absl::Status CopyList(const std::vector<int>& values, int room, int* array,
                      const char* name) {
  const MPI_Count count = std::min<MPI_Count>(room, std::ssize(values));
  PCOMM_RETURN_IF_ERROR(CheckArray(array, count, name));
  std::copy_n(values.begin(), count, array);
  return absl::OkStatus();
}

absl::Status TopoTest(const Comm& comm, int& status) {
  return Return(status,
                comm.topology == nullptr ? MPI_UNDEFINED : comm.topology->kind);
}

absl::Status NeighborAllgather(const void* sendbuf, MPI_Count sendcount,
                               MPI_Datatype sendtype, void* recvbuf,
                               MPI_Count recvcount, MPI_Datatype recvtype,
                               Comm& comm, Form form) {
  return ExchangeWithNeighbours(Sending::kSameToAll,
                                {sendbuf, sendcount, sendtype},
                                {recvbuf, recvcount, recvtype}, comm, form);
}

absl::Status NeighborAllgatherv(const void* sendbuf, MPI_Count sendcount,
                                MPI_Datatype sendtype, void* recvbuf,
                                Integers recvcounts, Integers displs,
                                MPI_Datatype recvtype, Comm& comm, Form form) {
  return ExchangeWithNeighbours(
      Sending::kSameToAll, {sendbuf, sendcount, sendtype},
      {recvbuf, recvcounts, displs, recvtype}, comm, form);
}

absl::Status NeighborAlltoall(const void* sendbuf, MPI_Count sendcount,
                              MPI_Datatype sendtype, void* recvbuf,
                              MPI_Count recvcount, MPI_Datatype recvtype,
                              Comm& comm, Form form) {
  return ExchangeWithNeighbours(Sending::kBlockToEach,
                                {sendbuf, sendcount, sendtype},
                                {recvbuf, recvcount, recvtype}, comm, form);
}

absl::Status NeighborAlltoallv(const void* sendbuf, Integers sendcounts,
                               Integers sdispls, MPI_Datatype sendtype,
                               void* recvbuf, Integers recvcounts,
                               Integers rdispls, MPI_Datatype recvtype,
                               Comm& comm, Form form) {
  return ExchangeWithNeighbours(
      Sending::kBlockToEach, {sendbuf, sendcounts, sdispls, sendtype},
      {recvbuf, recvcounts, rdispls, recvtype}, comm, form);
}

absl::Status NeighborAlltoallw(const void* sendbuf, Integers sendcounts,
                               Integers sdispls, const MPI_Datatype* sendtypes,
                               void* recvbuf, Integers recvcounts,
                               Integers rdispls, const MPI_Datatype* recvtypes,
                               Comm& comm, Form form) {
  return ExchangeWithNeighbours(
      Sending::kBlockToEach, {sendbuf, sendcounts, sdispls, sendtypes},
      {recvbuf, recvcounts, rdispls, recvtypes}, comm, form);
}

}  // namespace pcomm::mpi_internal
