// Fortran's MPI_BOTTOM, MPI_STATUS_IGNORE and the like are variables in the
// common blocks of mpif.h. These functions turn their addresses into C's
// constants, and pass any other address on.

#ifndef PCOMM_MPI_FORTRAN_SENTINELS_H_
#define PCOMM_MPI_FORTRAN_SENTINELS_H_

#include "mpi.h"

namespace pcomm::mpi_internal::fortran {

void* Buffer(void* buffer);
MPI_Status* Status(MPI_Status* status);
int* Weights(MPI_Fint* weights);

}  // namespace pcomm::mpi_internal::fortran

#endif  // PCOMM_MPI_FORTRAN_SENTINELS_H_
