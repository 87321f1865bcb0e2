// A type signature is the sequence of the basic datatypes in a buffer. Ranks
// compare a hash of it, which takes time in proportion to the constructors and
// not to the elements.

#ifndef PCOMM_MPI_CHECK_SIGNATURE_H_
#define PCOMM_MPI_CHECK_SIGNATURE_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/mpi/check/report.h"
#include "pcomm/mpi/data.h"
#include "pcomm/mpi/datatype.h"
#include "pcomm/mpi/object.h"

namespace pcomm::mpi_internal::check {

// It travels as it lies in memory.
struct Signature {
  std::string Words() const;

  uint64_t hash = 0;
  MPI_Count bytes = 0;
  MPI_Count count = 0;
  // It has MPI_BYTE or MPI_PACKED, and so agrees with any other of its size.
  uint64_t is_untyped = 0;
  FixedText<48> datatype;
};

// Holds the three arguments that describe a buffer, once they are checked.
struct TypedData {
  Data data;
  Ref<Datatype> datatype;  // It may be null if there are no bytes.
  Signature signature;
};

// `data` is what the count and the datatype have given.
TypedData Typed(Data data, MPI_Count count, MPI_Datatype datatype);
absl::StatusOr<TypedData> TypedDataOf(const void* buffer, MPI_Count count,
                                      MPI_Datatype datatype);

bool AreAlike(const Signature& a, const Signature& b);

// Returns whether the buffer's signature begins with that of a message, which
// is no longer.
bool BeginsWith(const TypedData& buffer, const Signature& message);

// Returns whether the buffer names a byte twice, and so cannot receive.
bool OverlapsItself(const TypedData& buffer);

}  // namespace pcomm::mpi_internal::check

#endif  // PCOMM_MPI_CHECK_SIGNATURE_H_
