// Fortran's attributes are integers, which the C interface cannot express. So
// libmpi has these private functions for the bindings in pcomm/mpi/fortran.
// Each returns an error code, and takes the name of the call for its text.

#ifndef PCOMM_MPI_FORTRAN_ATTRIBUTES_H_
#define PCOMM_MPI_FORTRAN_ATTRIBUTES_H_

#include "mpi.h"

namespace pcomm::mpi_internal {

enum class OwnerKind { kComm, kType, kWin };

// The arguments of a call that makes a key.
struct FortranKeyval {
  void (*copy_fn)();
  void (*delete_fn)();
  MPI_Aint extra_state;
  // The subroutines for MPI_KEYVAL_CREATE take default INTEGERs, and the others
  // take integers of MPI_ADDRESS_KIND.
  bool has_default_integers;
};

extern "C" {
#pragma GCC visibility push(default)

int MPIR_Fortran_create_keyval(const char* name, OwnerKind kind,
                               const FortranKeyval* arguments, int* keyval);
int MPIR_Fortran_set_attr(const char* name, OwnerKind kind, int handle,
                          int keyval, MPI_Aint value);
// The key must not be a predefined one.
int MPIR_Fortran_get_attr(const char* name, OwnerKind kind, int handle,
                          int keyval, MPI_Aint* value, int* flag);

#pragma GCC visibility pop
}

}  // namespace pcomm::mpi_internal

#endif  // PCOMM_MPI_FORTRAN_ATTRIBUTES_H_
