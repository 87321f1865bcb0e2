#include "pcomm/mpi/fortran/sentinels.h"

#include "mpi.h"

namespace pcomm::mpi_internal::fortran {

struct Priv1 {
  MPI_Fint bottom;
  MPI_Fint in_place;
  MPI_Fint status_ignore[MPI_F_STATUS_SIZE];
};

struct Priv2 {
  MPI_Fint statuses_ignore[MPI_F_STATUS_SIZE];
  MPI_Fint errcodes_ignore;
};

// Every Fortran program or library defines the blocks too, and the linkers pick
// one definition for all. These are weak, so that this code uses that one.
extern "C" {
#define PCOMM_COMMON_BLOCK \
  __attribute__((weak, aligned(16), visibility("default")))
PCOMM_COMMON_BLOCK Priv1 mpipriv1_;
PCOMM_COMMON_BLOCK Priv2 mpipriv2_;
PCOMM_COMMON_BLOCK char mpiprivc_[2];
PCOMM_COMMON_BLOCK MPI_Fint mpifcmb5_;
PCOMM_COMMON_BLOCK MPI_Fint mpifcmb9_;
PCOMM_COMMON_BLOCK MPI_Fint mpifcmba_;
#undef PCOMM_COMMON_BLOCK
}

namespace {

// By these, C code recognises a status that Fortran has told it to ignore.
[[gnu::constructor]] void ShowStatusesToC() {
  MPI_F_STATUS_IGNORE = mpipriv1_.status_ignore;
  MPI_F_STATUSES_IGNORE = mpipriv2_.statuses_ignore;
}

}  // namespace

void* Buffer(void* buffer) {
  if (buffer == &mpipriv1_.bottom) return MPI_BOTTOM;
  if (buffer == &mpipriv1_.in_place) return MPI_IN_PLACE;
  return buffer == &mpifcmba_ ? MPI_BUFFER_AUTOMATIC : buffer;
}

MPI_Status* Status(MPI_Status* status) {
  const void* const address = status;
  if (address == mpipriv1_.status_ignore) return MPI_STATUS_IGNORE;
  return address == mpipriv2_.statuses_ignore ? MPI_STATUSES_IGNORE : status;
}

int* Weights(MPI_Fint* weights) {
  if (weights == &mpifcmb5_) return MPI_UNWEIGHTED;
  return weights == &mpifcmb9_ ? MPI_WEIGHTS_EMPTY : weights;
}

}  // namespace pcomm::mpi_internal::fortran
