// This file has the collectives of chapter 6 that reduce.

#include <cstddef>
#include <utility>

#include "absl/status/status.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/blocks.h"
#include "pcomm/mpi/collective_call.h"
#include "pcomm/mpi/exchange.h"
#include "pcomm/mpi/op.h"

namespace pcomm::mpi_internal {
namespace {

// Describes a reduction in which this rank has both an input and an output.
absl::Status DescribeBoth(CollectiveCall& call, const void* sendbuf,
                          void* recvbuf, MPI_Count count, Datatype& datatype,
                          Op& op, const Comm& comm) {
  PCOMM_ASSIGN_OR_RETURN(call.reduction, Reduction::Of(op, datatype));
  PCOMM_ASSIGN_OR_RETURN(call.out.whole, DataOf(recvbuf, count, datatype));
  PCOMM_ASSIGN_OR_RETURN(
      call.in.whole,
      DataOf(sendbuf == MPI_IN_PLACE && !comm.is_inter() ? recvbuf : sendbuf,
             count, datatype));
  return CheckDistinct(sendbuf, recvbuf, call.in.whole);
}

// Each side gets the reduction of the other's inputs, from `offset` on.
absl::Status ReduceAcross(Comm& comm, const CollectiveCall& call, size_t offset,
                          Form form) {
  Exchange exchange(comm);
  PCOMM_RETURN_IF_ERROR(exchange.ReduceFromAll(
      call.reduction, call.in.whole.size, offset, call.out.whole));
  exchange.SendToAll(call.in.whole);
  return std::move(exchange).Run(form);
}

// `count_of` gives the elements that a rank gets.
template <typename CountOf>
absl::Status ReduceAndScatter(Collective collective, const void* sendbuf,
                              void* recvbuf, CountOf count_of,
                              Datatype& datatype, Op& op, Comm& comm,
                              Form form) {
  CollectiveCall call(collective);
  PCOMM_ASSIGN_OR_RETURN(call.reduction, Reduction::Of(op, datatype));
  PCOMM_ASSIGN_OR_RETURN(call.out.whole,
                         DataOf(recvbuf, count_of(comm.rank), datatype));
  PCOMM_RETURN_IF_ERROR(CheckDistinct(sendbuf, recvbuf, call.out.whole));
  const void* const input =
      sendbuf == MPI_IN_PLACE && !comm.is_inter() ? recvbuf : sendbuf;
  MPI_Count total = 0;
  MPI_Count before = 0;
  for (int rank = 0; rank < comm.size; ++rank) {
    if (rank == comm.rank) before = total;
    PCOMM_RETURN_IF_ERROR(CheckCount(count_of(rank), "a rank's count"));
    if (__builtin_add_overflow(total, count_of(rank), &total))
      return Error(MPI_ERR_COUNT, "the sum of the counts overflows");
  }
  PCOMM_ASSIGN_OR_RETURN(call.in.whole, DataOf(input, total, datatype));
  if (comm.is_inter())
    return ReduceAcross(comm, call, before * datatype.size(), form);
  if (collective == Collective::kReduceScatterUneven) {
    call.in.whole = {};
    MPI_Count start = 0;
    for (int rank = 0; rank < comm.size; start += count_of(rank++)) {
      PCOMM_ASSIGN_OR_RETURN(
          call.in.blocks.emplace_back(),
          DataOf(input, count_of(rank), datatype, start * datatype.extent()));
    }
  }
  return Run(comm, call, form);
}

}  // namespace

absl::Status Reduce(const void* sendbuf, void* recvbuf, MPI_Count count,
                    MPI_Datatype datatype_handle, MPI_Op op_handle, int root,
                    Comm& comm, Form form) {
  PCOMM_RETURN_IF_ERROR(CheckRoot(comm, root));
  if (root == MPI_PROC_NULL) return Exchange(comm).Run(form);
  PCOMM_ASSIGN_OR_RETURN(Datatype* const datatype,
                         FindOrFail<Datatype>(datatype_handle, "datatype"));
  PCOMM_ASSIGN_OR_RETURN(Op* const op, FindOrFail<Op>(op_handle, "op"));
  CollectiveCall call(Collective::kReduce, root);
  if (comm.rank == root && !comm.is_inter()) {
    PCOMM_RETURN_IF_ERROR(
        DescribeBoth(call, sendbuf, recvbuf, count, *datatype, *op, comm));
    return Run(comm, call, form);
  }
  PCOMM_ASSIGN_OR_RETURN(call.reduction, Reduction::Of(*op, *datatype));
  PCOMM_ASSIGN_OR_RETURN(Data data, DataOf(root == MPI_ROOT ? recvbuf : sendbuf,
                                           count, *datatype));
  if (!comm.is_inter()) {
    call.in.whole = std::move(data);
    return Run(comm, call, form);
  }
  Exchange exchange(comm);
  if (root == MPI_ROOT) {
    PCOMM_RETURN_IF_ERROR(
        exchange.ReduceFromAll(call.reduction, data.size, 0, data));
  } else {
    exchange.Send(root, data);
  }
  return std::move(exchange).Run(form);
}

absl::Status Allreduce(const void* sendbuf, void* recvbuf, MPI_Count count,
                       Datatype& datatype, Op& op, Comm& comm, Form form) {
  CollectiveCall call(Collective::kAllReduce);
  PCOMM_RETURN_IF_ERROR(
      DescribeBoth(call, sendbuf, recvbuf, count, datatype, op, comm));
  return comm.is_inter() ? ReduceAcross(comm, call, 0, form)
                         : Run(comm, call, form);
}

absl::Status ReduceScatterBlock(const void* sendbuf, void* recvbuf,
                                MPI_Count count, Datatype& datatype, Op& op,
                                Comm& comm, Form form) {
  return ReduceAndScatter(
      Collective::kReduceScatter, sendbuf, recvbuf,
      [count](int /*rank*/) { return count; }, datatype, op, comm, form);
}

absl::Status ReduceScatter(const void* sendbuf, void* recvbuf, Integers counts,
                           Datatype& datatype, Op& op, Comm& comm, Form form) {
  PCOMM_RETURN_IF_ERROR(CheckArray(counts.array(), 1, "recvcounts"));
  return ReduceAndScatter(
      Collective::kReduceScatterUneven, sendbuf, recvbuf,
      [counts](int rank) { return counts[rank]; }, datatype, op, comm, form);
}

absl::Status Scan(const void* sendbuf, void* recvbuf, MPI_Count count,
                  Datatype& datatype, Op& op, Comm& comm, Form form) {
  PCOMM_RETURN_IF_ERROR(CheckIntra(comm));
  CollectiveCall call(Collective::kInclusiveScan);
  PCOMM_RETURN_IF_ERROR(
      DescribeBoth(call, sendbuf, recvbuf, count, datatype, op, comm));
  return Run(comm, call, form);
}

absl::Status Exscan(const void* sendbuf, void* recvbuf, MPI_Count count,
                    Datatype& datatype, Op& op, Comm& comm, Form form) {
  PCOMM_RETURN_IF_ERROR(CheckIntra(comm));
  CollectiveCall call(Collective::kExclusiveScan);
  if (comm.rank > 0) {
    PCOMM_RETURN_IF_ERROR(
        DescribeBoth(call, sendbuf, recvbuf, count, datatype, op, comm));
    return Run(comm, call, form);
  }
  // The first rank gets nothing, and so need not pass a place for it.
  PCOMM_ASSIGN_OR_RETURN(call.reduction, Reduction::Of(op, datatype));
  PCOMM_ASSIGN_OR_RETURN(
      call.in.whole,
      DataOf(sendbuf == MPI_IN_PLACE ? recvbuf : sendbuf, count, datatype));
  PCOMM_RETURN_IF_ERROR(CheckDistinct(sendbuf, recvbuf, call.in.whole));
  PCOMM_ASSIGN_OR_RETURN(call.out.whole, Data::Allocate(call.in.whole.size));
  return Run(comm, call, form);
}

}  // namespace pcomm::mpi_internal
