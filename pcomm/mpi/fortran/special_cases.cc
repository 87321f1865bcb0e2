// This file has the calls that differ from C's in more than the form of their
// arguments, and those that C lacks.

#include <algorithm>
#include <memory>

#include "mpi.h"
#include "pcomm/mpi/fortran/arguments.h"

namespace pcomm::mpi_internal::fortran {
namespace {

// Fortran's length does not count a final zero. One of 0 asks only for the
// length.
int InfoGetString(MPI_Info info, const char* key, MPI_Fint* buflen, char* value,
                  int* flag) {
  int room = *buflen > 0 ? std::min(*buflen, MPI_MAX_INFO_VAL) + 1 : *buflen;
  const int code = MPI_Info_get_string(info, key, &room, value, flag);
  if (code == MPI_SUCCESS && *flag != 0) *buflen = room - 1;
  return code;
}

// This is the extra state that C keeps for a generalized request of Fortran's.
struct RequestSubroutines {
  static int Query(void* state, MPI_Status* status) {
    const auto& self = *static_cast<RequestSubroutines*>(state);
    return self.Run(self.query_fn, status);
  }
  static int Free(void* state) {
    const std::unique_ptr<RequestSubroutines> self(
        static_cast<RequestSubroutines*>(state));
    return self->Run(self->free_fn);
  }
  static int Cancel(void* state, int complete) {
    const auto& self = *static_cast<RequestSubroutines*>(state);
    return self.Run(self.cancel_fn, &complete);
  }

  template <typename... Arguments>
  int Run(Subroutine* subroutine, Arguments*... arguments) const {
    int ierror = MPI_SUCCESS;
    reinterpret_cast<void (*)(MPI_Aint*, Arguments*..., int*)>(subroutine)(
        extra_state, arguments..., &ierror);
    return ierror;
  }

  Subroutine* query_fn;
  Subroutine* free_fn;
  Subroutine* cancel_fn;
  // As under MPICH, the subroutines get the program's own variable.
  MPI_Aint* extra_state;
};

int GrequestStart(Subroutine* query_fn, Subroutine* free_fn,
                  Subroutine* cancel_fn, MPI_Aint* extra_state,
                  MPI_Request* request) {
  auto* const state =
      new RequestSubroutines{query_fn, free_fn, cancel_fn, extra_state};
  const int code =
      MPI_Grequest_start(RequestSubroutines::Query, RequestSubroutines::Free,
                         RequestSubroutines::Cancel, state, request);
  if (code != MPI_SUCCESS) delete state;
  return code;
}

}  // namespace

extern "C" {
#pragma GCC visibility push(default)

// The compiler cannot see that this does nothing, and so keeps no part of the
// buffer in a register across the call.
void mpi_f_sync_reg_(void* /*buf*/) {}

// Programs only pass this to MPI_REGISTER_DATAREP, and nobody calls it.
void mpi_conversion_fn_null_() {}

#pragma GCC visibility pop
}

}  // namespace pcomm::mpi_internal::fortran
