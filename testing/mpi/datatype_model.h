// The model of a datatype is the standard's typemap, written out entry by
// entry. A property test and a fuzzer compare the face with it.

#ifndef PCOMM_TESTING_MPI_DATATYPE_MODEL_H_
#define PCOMM_TESTING_MPI_DATATYPE_MODEL_H_

#include "absl/status/status.h"
#include "testing/fuzz/input.h"

namespace pcomm::mpi_test {

// Makes datatypes of each other as the input chooses, with every constructor in
// both of its forms. Returns the first way in which one differs from its model:
// in its bounds, decoded, packed, sent, counted, or as the view of a file.
//
// Some arguments are negative or huge. A datatype that is then not refused is
// too large for a model, and is only decoded and used to make others.
//
// MPI must be running, and MPI_COMM_WORLD must return errors.
absl::Status CheckDatatypes(FuzzInput& input);

}  // namespace pcomm::mpi_test

#endif  // PCOMM_TESTING_MPI_DATATYPE_MODEL_H_
