#include "pcomm/mpi/blocks.h"

#include <vector>

#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"

namespace pcomm::mpi_internal {

absl::StatusOr<Data> Blocks::Of(int rank) const {
  if (is_even() && rank == 0) return DataOf(buffer_, count_, datatype_);
  if (!is_even()) {
    PCOMM_RETURN_IF_ERROR(
        CheckArray(counts_.array(), 1, "the array of counts"));
    PCOMM_RETURN_IF_ERROR(
        CheckArray(displacements_.array(), 1, "the array of displacements"));
  }
  if (cut_ == Cut::kTyped)
    PCOMM_RETURN_IF_ERROR(CheckArray(datatypes_, 1, "the array of datatypes"));
  const MPI_Count count = CountOf(rank);
  if (count == 0) return Data();
  PCOMM_ASSIGN_OR_RETURN(
      Datatype* const datatype,
      FindOrFail<Datatype>(DatatypeOf(rank), "a block's datatype"));
  MPI_Aint displacement = is_even() ? count : displacements_[rank];
  if (__builtin_mul_overflow(displacement, is_even() ? rank : 1,
                             &displacement) ||
      __builtin_mul_overflow(displacement,
                             cut_ == Cut::kTyped ? 1 : datatype->extent(),
                             &displacement)) {
    return Error(MPI_ERR_ARG, "the block of rank ", rank,
                 " lies beyond any memory");
  }
  return DataOf(buffer_, count, *datatype, displacement);
}

[[gnu::noinline]] absl::StatusOr<std::vector<Data>> Blocks::Each(
    int ranks) const {
  std::vector<Data> blocks(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    PCOMM_ASSIGN_OR_RETURN(blocks[rank], Of(rank));
  }
  return blocks;
}

absl::StatusOr<Operand> Blocks::All(int ranks) const {
  Operand operand;
  if (MPI_Count count = 0; !is_even()) {
    PCOMM_ASSIGN_OR_RETURN(operand.blocks, Each(ranks));
  } else if (__builtin_mul_overflow(count_, count_ < 0 ? 1 : ranks, &count)) {
    return Error(MPI_ERR_COUNT, ranks, " blocks of ", count_,
                 " elements are larger than any memory");
  } else {
    PCOMM_ASSIGN_OR_RETURN(operand.whole, DataOf(buffer_, count, datatype_));
  }
  return operand;
}

}  // namespace pcomm::mpi_internal
