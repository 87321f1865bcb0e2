#include "pcomm/mpi/errhandler.h"

#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"

namespace pcomm::mpi_internal {
namespace {

constinit Immortal<Ref<ErrorScope>> blamed_scope;

}  // namespace

int ErrorScope::InvokeHandler(int code) {
  const Ref<Errhandler> handler = errhandler;
  if (handler->is_fatal)
    EndJob(TextOf(code).value_or(absl::StrCat("error code ", code)), 1);
  if (handler->function != nullptr) CallProgram(handler->function, code);
  return code;
}

void PredefineErrhandlers() {
  Predefine(MPI_ERRORS_ARE_FATAL, new Errhandler()).is_fatal = true;
  Predefine(MPI_ERRORS_ABORT, new Errhandler()).is_fatal = true;
  Predefine(MPI_ERRORS_RETURN, new Errhandler());
}

void Blame(ErrorScope* scope) {
  if (scope != nullptr) blamed_scope.value = Ref(*scope);
}

Ref<ErrorScope> TakeBlamed() { return std::exchange(blamed_scope.value, {}); }

absl::Status GetErrhandler(ErrorScope& scope, MPI_Errhandler& errhandler) {
  errhandler = Publish(*scope.errhandler);
  return absl::OkStatus();
}

absl::Status CallErrhandler(ErrorScope& scope, int errorcode) {
  scope.InvokeHandler(errorcode);
  return absl::OkStatus();
}

absl::Status ErrhandlerFree(MPI_Errhandler& errhandler) {
  // MPI_Comm_get_errhandler gives a handle to free, also of a predefined one.
  if (const Errhandler* const found = Find<Errhandler>(errhandler);
      found == nullptr || !found->is_predefined()) {
    PCOMM_ASSIGN_OR_RETURN(Errhandler* const handler,
                           FindToFree<Errhandler>(errhandler));
    Retire(*handler);
  }
  errhandler = MPI_ERRHANDLER_NULL;
  return absl::OkStatus();
}

}  // namespace pcomm::mpi_internal
