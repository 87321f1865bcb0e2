// This file has the error handlers of chapter 9. An Owner is a kind of object
// that derives from ErrorScopeOf<Owner>.

#ifndef PCOMM_MPI_ERRHANDLER_H_
#define PCOMM_MPI_ERRHANDLER_H_

#include "absl/status/status.h"
#include "mpi.h"
#include "pcomm/mpi/errors.h"
#include "pcomm/mpi/object.h"
#include "pcomm/mpi/process.h"

namespace pcomm::mpi_internal {

struct Errhandler final : Object {
  using Handle = MPI_Errhandler;
  static constexpr Kind kKind = Kind::kErrhandler;
  static constexpr const char* kName = "error handler";
  static constexpr int kError = MPI_ERR_ARG;

  template <typename Owner>
  using Function = void(typename Owner::Handle*, int*, ...);

  // Only a handler of the program has a Function, which is for one kind of
  // owner.
  void (*function)() = nullptr;
  Kind owner = Kind::kComm;
  bool is_fatal = false;
};

// An object that handles the errors of the calls on it.
struct ErrorScope : Object {
  // Returns the code as the handler has left it, unless that ends the job.
  int InvokeHandler(int code);

  // Returns the error as the program is to see it.
  virtual absl::Status Classify(const absl::Status& error) { return error; }

  // It is never null.
  Ref<Errhandler> errhandler;

 private:
  virtual void CallProgram(void (*function)(), int& code) = 0;
};

template <typename Owner>
struct ErrorScopeOf : ErrorScope {
 private:
  friend Owner;
  ErrorScopeOf() = default;

  void CallProgram(void (*function)(), int& code) final {
    typename Owner::Handle handle = HandleOf(static_cast<Owner&>(*this));
    Unlocked([&] {
      reinterpret_cast<Errhandler::Function<Owner>*>(function)(&handle, &code);
    });
  }
};

void PredefineErrhandlers();

// Has `scope` handle the error that this call is about to return, in place of
// its first argument that can. A null one changes nothing.
void Blame(ErrorScope* scope);

// Returns what Blame was last given, and forgets it.
Ref<ErrorScope> TakeBlamed();

template <typename Owner>
absl::Status CreateErrhandler(Errhandler::Function<Owner>* function,
                              MPI_Errhandler& errhandler) {
  if (function == nullptr)
    return Error(MPI_ERR_ARG, "the function is a null pointer");
  const auto handler = Make<Errhandler>();
  handler->function = reinterpret_cast<void (*)()>(function);
  handler->owner = Owner::kKind;
  errhandler = Publish(*handler);
  return absl::OkStatus();
}

template <typename Owner>
absl::Status SetErrhandler(Owner& owner, Errhandler& errhandler) {
  if (errhandler.function != nullptr && errhandler.owner != Owner::kKind)
    return Error(MPI_ERR_ARG, "the handler was not made for a ", Owner::kName);
  owner.errhandler = Ref(errhandler);
  return absl::OkStatus();
}

absl::Status GetErrhandler(ErrorScope& scope, MPI_Errhandler& errhandler);
absl::Status CallErrhandler(ErrorScope& scope, int errorcode);

}  // namespace pcomm::mpi_internal

#endif  // PCOMM_MPI_ERRHANDLER_H_
