// This file also has the error handlers of chapter 9.

#include "pcomm/mpi/call.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "mpi.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/datatype.h"
#include "pcomm/mpi/op.h"
#include "pcomm/mpi/request.h"

namespace pcomm::mpi_internal {
namespace {

constinit Immortal<Ref<Comm>> comm_to_blame;

// The standard names MPI_COMM_SELF for errors that belong to no communicator.
// Older programs expect MPI_COMM_WORLD, so that counts unless the other has
// been given a handler.
Comm& CommForOtherErrors() {
  return Self().errhandler->is_fatal ? World() : Self();
}

void InvokeHandler(Comm& comm, int code) {
  const Ref<Errhandler> handler = comm.errhandler;
  if (handler->is_fatal)
    EndJob(TextOf(code).value_or(absl::StrCat("error code ", code)), 1);
  if (handler->function == nullptr) return;
  MPI_Comm handle = HandleOf(comm);
  Unlocked([&] { handler->function(&handle, &code); });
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

void Call::EnterUninitialized(When when) {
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
  if (Ref<Comm> other = std::exchange(comm_to_blame.value, {});
      other.get() != nullptr)
    comm_ = std::move(other);
  Comm& comm = comm_.get() != nullptr ? *comm_ : CommForOtherErrors();
  const std::string text = absl::StrCat(name_, ": ", error.message());
  if (comm.errhandler->is_fatal) EndJob(text, 1);
  const int code = CodeOf(NewError(ClassOf(error), text));
  InvokeHandler(comm, code);
  return code;
}

void Blame(const Ref<Comm>& comm) { comm_to_blame.value = comm; }

absl::Status CommCreateErrhandler(MPI_Comm_errhandler_function* function,
                                  MPI_Errhandler& errhandler) {
  if (function == nullptr)
    return Error(MPI_ERR_ARG, "the function is a null pointer");
  const auto handler = Make<Errhandler>();
  handler->function = function;
  errhandler = Publish(*handler);
  return absl::OkStatus();
}

absl::Status CommSetErrhandler(Comm& comm, Errhandler& errhandler) {
  comm.errhandler = Ref(errhandler);
  return absl::OkStatus();
}

absl::Status CommGetErrhandler(Comm& comm, MPI_Errhandler& errhandler) {
  errhandler = Publish(*comm.errhandler);
  return absl::OkStatus();
}

absl::Status CommCallErrhandler(Comm& comm, int errorcode) {
  InvokeHandler(comm, errorcode);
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
