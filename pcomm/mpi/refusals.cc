// This file refuses the tools interface of chapter 15, and the extensions of
// MPICH that prebuilt libraries import, whether they call them or not.

#include "mpi.h"
#include "pcomm/mpi/call.h"

namespace pcomm::mpi_internal {

template <typename... Arguments>
int RefuseTool(Arguments... /*arguments*/) {
  return MPI_ERR_UNSUPPORTED_OPERATION;
}

}  // namespace pcomm::mpi_internal

#ifndef MPI_ABI_VERSION

MPI_T_pvar_handle_t* const MPI_T_PVAR_ALL_HANDLES = nullptr;

// mpi.h does not declare these. A C function may ignore its arguments.
#define PCOMM_REFUSE(name, reason)                       \
  extern "C" [[gnu::visibility("default")]] int name() { \
    using pcomm::mpi_internal::Call;                     \
    return Call(#name, Call::kAnytime).Refuse(reason);   \
  }

namespace {
constexpr char kNoStreams[] = "pcomm has no streams of a GPU";
constexpr char kNoClasses[] =
    "pcomm lacks what MPICH's C++ bindings need for this";
}  // namespace

// PETSc imports these.
PCOMM_REFUSE(MPIX_Irecv_enqueue, kNoStreams)
PCOMM_REFUSE(MPIX_Isend_enqueue, kNoStreams)
PCOMM_REFUSE(MPIX_Waitall_enqueue, kNoStreams)

// MPICH's mpicxx links its C++ bindings into programs. Those of MPICH 4 import
// the first three, and those of MPICH 5 the last five.
PCOMM_REFUSE(MPII_Errhandler_set_cxx, kNoClasses)
PCOMM_REFUSE(MPII_Op_set_cxx, kNoClasses)
PCOMM_REFUSE(MPII_Keyval_set_proxy, kNoClasses)
PCOMM_REFUSE(MPIX_Comm_create_errhandler_x, kNoClasses)
PCOMM_REFUSE(MPIX_File_create_errhandler_x, kNoClasses)
PCOMM_REFUSE(MPIX_Op_create_x, kNoClasses)
PCOMM_REFUSE(MPIX_Win_create_errhandler_x, kNoClasses)

#undef PCOMM_REFUSE

#endif
