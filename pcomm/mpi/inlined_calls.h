// Programs repeat these calls in tight loops, so each is compiled as one
// function. The face is so large a unit that the compiler would otherwise stop
// inlining even its smallest helpers. What is rare in them is marked noinline.

#ifndef PCOMM_MPI_INLINED_CALLS_H_
#define PCOMM_MPI_INLINED_CALLS_H_

#include "mpi.h"

namespace pcomm::mpi_internal {
extern "C" {

// NOLINTBEGIN(readability-redundant-declaration): they add the attribute.
[[gnu::flatten]] decltype(::PMPI_Send) PMPI_Send;
[[gnu::flatten]] decltype(::PMPI_Isend) PMPI_Isend;
[[gnu::flatten]] decltype(::PMPI_Recv) PMPI_Recv;
[[gnu::flatten]] decltype(::PMPI_Irecv) PMPI_Irecv;
[[gnu::flatten]] decltype(::PMPI_Wait) PMPI_Wait;
[[gnu::flatten]] decltype(::PMPI_Waitall) PMPI_Waitall;
[[gnu::flatten]] decltype(::PMPI_Bcast) PMPI_Bcast;
[[gnu::flatten]] decltype(::PMPI_Reduce) PMPI_Reduce;
[[gnu::flatten]] decltype(::PMPI_Allreduce) PMPI_Allreduce;
[[gnu::flatten]] decltype(::PMPI_Allgather) PMPI_Allgather;
[[gnu::flatten]] decltype(::PMPI_Alltoall) PMPI_Alltoall;
// NOLINTEND(readability-redundant-declaration)
}
}  // namespace pcomm::mpi_internal

#endif  // PCOMM_MPI_INLINED_CALLS_H_
