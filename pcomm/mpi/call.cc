#include "pcomm/mpi/call.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "mpi.h"
#include "pcomm/base/errors.h"
#include "pcomm/mpi/datatype.h"
#include "pcomm/mpi/io/file.h"
#include "pcomm/mpi/op.h"
#include "pcomm/mpi/request.h"

namespace pcomm::mpi_internal {
namespace {

// The standard names MPI_COMM_SELF for errors that belong to no communicator.
// Older programs expect MPI_COMM_WORLD, so that counts unless the other has
// been given a handler. Files have a default of their own.
ErrorScope& ScopeForOtherErrors(std::string_view function) {
  if (function.starts_with("MPI_File_")) return NullFile();
  return Self().errhandler->is_fatal ? World() : Self();
}

void PredefineAll() {
  PredefineErrhandlers();
  PredefineInfo();
  PredefineDatatypes();
  PredefineOps();
  PredefineComms();
  PredefineRequests();
}

}  // namespace

void Call::EnterUnusually(When when, const void* return_address) {
  if (check::is_on) outer_visit_ = check::Enter({name_, return_address});
  if (ThisProcess().stage == Stage::kInitialized) return;
  if (mpi_internal::Find<Comm>(MPI_COMM_WORLD) == nullptr) PredefineAll();
  if (when == kAnytime) return;
  error_ = Error(MPI_ERR_OTHER, ThisProcess().stage == Stage::kNew
                                    ? "MPI_Init has not been called"
                                    : "MPI_Finalize has been called");
}

void Call::NoteBadHandle(int error_class, const char* parameter,
                         const char* kind, uint64_t bits) {
  error_.Update(BadHandle(error_class, parameter, kind, bits));
}

void Call::NoteNullPointer(const char* parameter) {
  error_.Update(CheckArray(nullptr, 1, parameter));
}

void Call::NoteNegativeLength(int length, const char* parameter) {
  error_.Update(Error(
      std::string_view(parameter) == "count" ? MPI_ERR_COUNT : MPI_ERR_ARG,
      parameter, " is ", length, ", which is negative"));
}

int Call::Refuse(const char* reason) {
  return Raise(Error(MPI_ERR_UNSUPPORTED_OPERATION, reason));
}

int Call::Raise(const absl::Status& error) {
  if (Ref<ErrorScope> blamed = TakeBlamed(); blamed.get() != nullptr)
    scope_ = std::move(blamed);
  ErrorScope& scope =
      scope_.get() != nullptr ? *scope_ : ScopeForOtherErrors(name_);
  const std::string text = absl::StrCat(name_, ": ", error.message());
  if (scope.errhandler->is_fatal)
    EndJob(absl::StrCat(name_, is_checked() ? check::LocateCall() : "", ": ",
                        error.message()),
           1);
  return scope.InvokeHandler(
      CodeOf(NewError(ClassOf(scope.Classify(error)), text)));
}

}  // namespace pcomm::mpi_internal
