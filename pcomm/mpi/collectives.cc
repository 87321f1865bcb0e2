// This file has the collectives of chapter 6 that only move data.

#include <cstddef>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/blocks.h"
#include "pcomm/mpi/collective_call.h"
#include "pcomm/mpi/exchange.h"

namespace pcomm::mpi_internal {
namespace {

// Returns an output of which the program wants nothing.
absl::StatusOr<Data> Discarded(const absl::StatusOr<Data>& like) {
  return like.ok() ? Data::Allocate(like->size) : like.status();
}

absl::Status GatherBlocks(const Blocks& in, const Blocks& out, int root,
                          Comm& comm, Form form) {
  PCOMM_RETURN_IF_ERROR(CheckRoot(comm, root));
  if (comm.is_inter()) {
    Exchange exchange(comm);
    if (root == MPI_ROOT) PCOMM_RETURN_IF_ERROR(exchange.ReceiveFromEach(out));
    if (root >= 0) {
      PCOMM_ASSIGN_OR_RETURN(const Data own, in.Of(0));
      exchange.Send(root, own);
    }
    return std::move(exchange).Run(form);
  }
  CollectiveCall call(
      out.is_even() ? Collective::kGather : Collective::kGatherUneven, root);
  const bool is_root = comm.rank == root;
  PCOMM_ASSIGN_OR_RETURN(call.in.whole,
                         is_root && in.is_in_place() ? out.Of(root) : in.Of(0));
  if (is_root) {
    PCOMM_ASSIGN_OR_RETURN(call.out, out.All(comm.size));
    PCOMM_RETURN_IF_ERROR(
        CheckDistinct(in.buffer(), out.buffer(), call.in.whole));
  }
  return Run(comm, call, form);
}

absl::Status ScatterBlocks(const Blocks& in, const Blocks& out, int root,
                           Comm& comm, Form form) {
  PCOMM_RETURN_IF_ERROR(CheckRoot(comm, root));
  if (comm.is_inter()) {
    Exchange exchange(comm);
    if (root == MPI_ROOT) PCOMM_RETURN_IF_ERROR(exchange.SendToEach(in));
    if (root >= 0) {
      PCOMM_ASSIGN_OR_RETURN(const Data own, out.Of(0));
      exchange.Receive(root, own);
    }
    return std::move(exchange).Run(form);
  }
  CollectiveCall call(
      in.is_even() ? Collective::kScatter : Collective::kScatterUneven, root);
  const bool is_root = comm.rank == root;
  PCOMM_ASSIGN_OR_RETURN(call.out.whole, is_root && out.is_in_place()
                                             ? Discarded(in.Of(root))
                                             : out.Of(0));
  if (is_root) {
    PCOMM_ASSIGN_OR_RETURN(call.in, in.All(comm.size));
    PCOMM_RETURN_IF_ERROR(
        CheckDistinct(in.buffer(), out.buffer(), call.out.whole));
  }
  return Run(comm, call, form);
}

// A large message within a host is copied once, where the core's collectives
// copy into shared memory and out again. That pays if a block has one reader.
constexpr size_t kBlockWorthAMessage = 32 << 10;

// Sends each other rank `block_for(rank)`, and receives its block of `out`.
template <typename BlockFor>
[[gnu::noinline]] absl::Status TradeAsMessages(BlockFor block_for,
                                               const Blocks& out, Comm& comm,
                                               Form form) {
  Exchange exchange(comm);
  // Ranks begin with different peers, so that none is rushed by all.
  for (int distance = 0; distance < comm.size; ++distance) {
    const int peer = (comm.rank + distance) % comm.size;
    PCOMM_ASSIGN_OR_RETURN(const Data block, block_for(peer));
    PCOMM_ASSIGN_OR_RETURN(const Data place, out.Of(peer));
    if (distance == 0) {
      exchange.Keep(block, place);
    } else {
      exchange.Send(peer, block);
      exchange.Receive(peer, place);
    }
  }
  return std::move(exchange).Run(form);
}

absl::Status AllGatherBlocks(const Blocks& in, const Blocks& out, Comm& comm,
                             Form form) {
  CollectiveCall call(out.is_even() ? Collective::kAllGather
                                    : Collective::kAllGatherUneven);
  PCOMM_ASSIGN_OR_RETURN(call.in.whole, in.is_in_place() && !comm.is_inter()
                                            ? out.Of(comm.rank)
                                            : in.Of(0));
  if (comm.is_inter()) {
    Exchange exchange(comm);
    PCOMM_RETURN_IF_ERROR(exchange.ReceiveFromEach(out));
    exchange.SendToAll(call.in.whole);
    return std::move(exchange).Run(form);
  }
  PCOMM_ASSIGN_OR_RETURN(call.out, out.All(comm.size));
  // A rank's input may begin where its own block does only in place.
  PCOMM_ASSIGN_OR_RETURN(const Data own, out.Of(comm.rank));
  if (!in.is_in_place() && own.layout == nullptr)
    PCOMM_RETURN_IF_ERROR(CheckDistinct(in.buffer(), own.address, own));
  if (const size_t size = call.in.whole.size; size >= kBlockWorthAMessage &&
                                              comm.size == 2 &&
                                              call.out.whole.size == 2 * size) {
    return TradeAsMessages(
        [&](int /*rank*/) { return absl::StatusOr<Data>(call.in.whole); }, out,
        comm, form);
  }
  return Run(comm, call, form);
}

absl::Status AllToAllBlocks(const Blocks& in, const Blocks& out, Comm& comm,
                            Form form) {
  if (comm.is_inter()) {
    Exchange exchange(comm);
    PCOMM_RETURN_IF_ERROR(exchange.ReceiveFromEach(out));
    PCOMM_RETURN_IF_ERROR(exchange.SendToEach(in));
    return std::move(exchange).Run(form);
  }
  CollectiveCall call(out.is_even() ? Collective::kAllToAll
                                    : Collective::kAllToAllUneven);
  PCOMM_ASSIGN_OR_RETURN(call.out, out.All(comm.size));
  PCOMM_ASSIGN_OR_RETURN(call.in, (in.is_in_place() ? out : in).All(comm.size));
  // The displacements may keep the blocks of one array apart.
  const auto own_block = [&](const Operand& operand) -> const Data& {
    return out.is_even() ? operand.whole : operand.blocks[comm.rank];
  };
  if (!in.is_in_place())
    PCOMM_RETURN_IF_ERROR(CheckDistinct(own_block(call.in).address,
                                        own_block(call.out).address,
                                        own_block(call.in)));
  if (const size_t size = call.in.whole.size;
      size >= kBlockWorthAMessage * comm.size && size == call.out.whole.size &&
      !in.is_in_place()) {
    return TradeAsMessages([&](int rank) { return in.Of(rank); }, out, comm,
                           form);
  }
  return Run(comm, call, form);
}

}  // namespace

absl::Status Bcast(void* buffer, MPI_Count count, MPI_Datatype datatype,
                   int root, Comm& comm, Form form) {
  PCOMM_RETURN_IF_ERROR(CheckRoot(comm, root));
  PCOMM_ASSIGN_OR_RETURN(Data data, root == MPI_PROC_NULL
                                        ? Data()
                                        : DataOf(buffer, count, datatype));
  if (comm.is_inter()) {
    Exchange exchange(comm);
    root == MPI_ROOT ? exchange.SendToAll(data) : exchange.Receive(root, data);
    return std::move(exchange).Run(form);
  }
  CollectiveCall call(Collective::kBroadcast, root);
  (comm.rank == root ? call.in : call.out).whole = std::move(data);
  return Run(comm, call, form);
}

absl::Status Gather(const void* sendbuf, MPI_Count sendcount,
                    MPI_Datatype sendtype, void* recvbuf, MPI_Count recvcount,
                    MPI_Datatype recvtype, int root, Comm& comm, Form form) {
  return GatherBlocks({sendbuf, sendcount, sendtype},
                      {recvbuf, recvcount, recvtype}, root, comm, form);
}

absl::Status Gatherv(const void* sendbuf, MPI_Count sendcount,
                     MPI_Datatype sendtype, void* recvbuf, Integers recvcounts,
                     Integers displs, MPI_Datatype recvtype, int root,
                     Comm& comm, Form form) {
  return GatherBlocks({sendbuf, sendcount, sendtype},
                      {recvbuf, recvcounts, displs, recvtype}, root, comm,
                      form);
}

absl::Status Scatter(const void* sendbuf, MPI_Count sendcount,
                     MPI_Datatype sendtype, void* recvbuf, MPI_Count recvcount,
                     MPI_Datatype recvtype, int root, Comm& comm, Form form) {
  return ScatterBlocks({sendbuf, sendcount, sendtype},
                       {recvbuf, recvcount, recvtype}, root, comm, form);
}

absl::Status Scatterv(const void* sendbuf, Integers sendcounts, Integers displs,
                      MPI_Datatype sendtype, void* recvbuf, MPI_Count recvcount,
                      MPI_Datatype recvtype, int root, Comm& comm, Form form) {
  return ScatterBlocks({sendbuf, sendcounts, displs, sendtype},
                       {recvbuf, recvcount, recvtype}, root, comm, form);
}

absl::Status Allgather(const void* sendbuf, MPI_Count sendcount,
                       MPI_Datatype sendtype, void* recvbuf,
                       MPI_Count recvcount, MPI_Datatype recvtype, Comm& comm,
                       Form form) {
  return AllGatherBlocks({sendbuf, sendcount, sendtype},
                         {recvbuf, recvcount, recvtype}, comm, form);
}

absl::Status Allgatherv(const void* sendbuf, MPI_Count sendcount,
                        MPI_Datatype sendtype, void* recvbuf,
                        Integers recvcounts, Integers displs,
                        MPI_Datatype recvtype, Comm& comm, Form form) {
  return AllGatherBlocks({sendbuf, sendcount, sendtype},
                         {recvbuf, recvcounts, displs, recvtype}, comm, form);
}

absl::Status Alltoall(const void* sendbuf, MPI_Count sendcount,
                      MPI_Datatype sendtype, void* recvbuf, MPI_Count recvcount,
                      MPI_Datatype recvtype, Comm& comm, Form form) {
  return AllToAllBlocks({sendbuf, sendcount, sendtype},
                        {recvbuf, recvcount, recvtype}, comm, form);
}

absl::Status Alltoallv(const void* sendbuf, Integers sendcounts,
                       Integers sdispls, MPI_Datatype sendtype, void* recvbuf,
                       Integers recvcounts, Integers rdispls,
                       MPI_Datatype recvtype, Comm& comm, Form form) {
  return AllToAllBlocks({sendbuf, sendcounts, sdispls, sendtype},
                        {recvbuf, recvcounts, rdispls, recvtype}, comm, form);
}

absl::Status Alltoallw(const void* sendbuf, Integers sendcounts,
                       Integers sdispls, const MPI_Datatype* sendtypes,
                       void* recvbuf, Integers recvcounts, Integers rdispls,
                       const MPI_Datatype* recvtypes, Comm& comm, Form form) {
  return AllToAllBlocks({sendbuf, sendcounts, sdispls, sendtypes},
                        {recvbuf, recvcounts, rdispls, recvtypes}, comm, form);
}

}  // namespace pcomm::mpi_internal
