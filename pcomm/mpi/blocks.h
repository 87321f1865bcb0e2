#ifndef PCOMM_MPI_BLOCKS_H_
#define PCOMM_MPI_BLOCKS_H_

#include <vector>

#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/mpi/arguments.h"
#include "pcomm/mpi/data.h"

namespace pcomm::mpi_internal {

// An operand is what a collective reads or writes on one rank.
struct Operand {
  Data whole;
  // If the ranks' blocks may differ, each has an entry here, and `whole` is
  // empty.
  std::vector<Data> blocks;
};

// Holds the arguments that cut a buffer into a block for each rank. Nothing is
// checked before it is used, since only a root's need to make sense.
class Blocks {
 public:
  // The blocks are alike, and follow each other.
  Blocks(const void* buffer, MPI_Count count, MPI_Datatype datatype)
      : buffer_(buffer), count_(count), datatype_(datatype) {}

  // Displacements count extents.
  Blocks(const void* buffer, Integers counts, Integers displacements,
         MPI_Datatype datatype)
      : buffer_(buffer),
        cut_(Cut::kUneven),
        counts_(counts),
        displacements_(displacements),
        datatype_(datatype) {}

  // Displacements count bytes.
  Blocks(const void* buffer, Integers counts, Integers displacements,
         const MPI_Datatype* datatypes)
      : buffer_(buffer),
        cut_(Cut::kTyped),
        counts_(counts),
        displacements_(displacements),
        datatypes_(datatypes) {}

  const void* buffer() const { return buffer_; }
  bool is_in_place() const { return buffer_ == MPI_IN_PLACE; }
  bool is_even() const { return cut_ == Cut::kEven; }

  // These two are valid for a rank whose block Of has accepted.
  MPI_Count CountOf(int rank) const {
    return is_even() ? count_ : counts_[rank];
  }
  MPI_Datatype DatatypeOf(int rank) const {
    return cut_ == Cut::kTyped ? datatypes_[rank] : datatype_;
  }

  absl::StatusOr<Data> Of(int rank) const;
  absl::StatusOr<std::vector<Data>> Each(int ranks) const;
  absl::StatusOr<Operand> All(int ranks) const;

 private:
  enum class Cut { kEven, kUneven, kTyped };

  const void* buffer_;
  Cut cut_ = Cut::kEven;
  MPI_Count count_ = 0;
  Integers counts_;
  Integers displacements_;
  MPI_Datatype datatype_ = MPI_DATATYPE_NULL;
  const MPI_Datatype* datatypes_ = nullptr;
};

}  // namespace pcomm::mpi_internal

#endif  // PCOMM_MPI_BLOCKS_H_
