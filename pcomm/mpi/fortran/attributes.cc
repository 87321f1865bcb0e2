// This file has Fortran's attributes. An Integer is a default INTEGER in the
// calls of MPI 1, and one of MPI_ADDRESS_KIND in the others.

#include <bit>
#include <type_traits>

#include "mpi.h"
#include "pcomm/mpi/fortran/arguments.h"
#include "pcomm/mpi/fortran_attributes.h"

namespace pcomm::mpi_internal::fortran {
namespace {

// Fortran's key of a predefined attribute is one more than C's.
bool IsPredefined(OwnerKind kind, int keyval) {
  if (kind == OwnerKind::kType || keyval % 2 != 0) return false;
  return kind == OwnerKind::kComm
             ? keyval > MPI_TAG_UB && keyval <= MPI_APPNUM + 1
             : keyval > MPI_WIN_BASE && keyval <= MPI_WIN_MODEL + 1;
}

// C gets the address of each of these values, but a window's base itself.
int GetPredefined(OwnerKind kind, int handle, int c_keyval, MPI_Aint& value,
                  int* flag) {
  void* address = nullptr;
  const int code =
      (kind == OwnerKind::kComm ? MPI_Comm_get_attr : MPI_Win_get_attr)(
          handle, c_keyval, static_cast<void*>(&address), flag);
  if (code != MPI_SUCCESS || *flag == 0) return code;
  if (c_keyval == MPI_WIN_BASE) {
    value = std::bit_cast<MPI_Aint>(address);
  } else if (c_keyval == MPI_WIN_SIZE) {
    value = *static_cast<MPI_Aint*>(address);
  } else {
    value = *static_cast<int*>(address);
  }
  return MPI_SUCCESS;
}

template <typename Integer>
int GetAttr(const char* name, OwnerKind kind, int handle, int keyval,
            Integer* result, int* flag) {
  MPI_Aint value = 0;
  const int code =
      IsPredefined(kind, keyval)
          ? GetPredefined(kind, handle, keyval - 1, value, flag)
          : MPIR_Fortran_get_attr(name, kind, handle, keyval, &value, flag);
  if (code == MPI_SUCCESS && *flag != 0) *result = static_cast<Integer>(value);
  return code;
}

template <typename Integer>
int SetAttr(const char* name, OwnerKind kind, int handle, int keyval,
            const Integer* value) {
  // The face refuses a predefined key in plainer words if it is C's.
  return MPIR_Fortran_set_attr(name, kind, handle,
                               IsPredefined(kind, keyval) ? keyval - 1 : keyval,
                               *value);
}

template <typename Integer>
int CreateKeyval(const char* name, OwnerKind kind, Subroutine* copy_fn,
                 Subroutine* delete_fn, int* keyval,
                 const Integer* extra_state) {
  const FortranKeyval arguments = {copy_fn, delete_fn, *extra_state,
                                   std::is_same_v<Integer, MPI_Fint>};
  return MPIR_Fortran_create_keyval(name, kind, &arguments, keyval);
}

}  // namespace

// These are the predefined subroutines for a key.

// NOLINTBEGIN(bugprone-macro-parentheses): Integer is a type.
#define PCOMM_DEFINE_KEYVAL_SUBROUTINES(prefix, Integer)                       \
  void prefix##_dup_fn_(int*, int*, Integer*, Integer* in, Integer* out,       \
                        int* flag, int* ierror) {                              \
    *out = *in;                                                                \
    *flag = 1;                                                                 \
    *ierror = MPI_SUCCESS;                                                     \
  }                                                                            \
  void prefix##_null_copy_fn_(int*, int*, Integer*, Integer*, Integer*,        \
                              int* flag, int* ierror) {                        \
    *flag = 0;                                                                 \
    *ierror = MPI_SUCCESS;                                                     \
  }                                                                            \
  void prefix##_null_delete_fn_(int*, int*, Integer*, Integer*, int* ierror) { \
    *ierror = MPI_SUCCESS;                                                     \
  }
// NOLINTEND(bugprone-macro-parentheses)

extern "C" {
#pragma GCC visibility push(default)
PCOMM_DEFINE_KEYVAL_SUBROUTINES(mpi, MPI_Fint)
PCOMM_DEFINE_KEYVAL_SUBROUTINES(mpi_comm, MPI_Aint)
PCOMM_DEFINE_KEYVAL_SUBROUTINES(mpi_type, MPI_Aint)
PCOMM_DEFINE_KEYVAL_SUBROUTINES(mpi_win, MPI_Aint)
#pragma GCC visibility pop
}

#undef PCOMM_DEFINE_KEYVAL_SUBROUTINES

}  // namespace pcomm::mpi_internal::fortran
