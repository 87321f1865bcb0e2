#ifndef PCOMM_MPI_CALL_H_
#define PCOMM_MPI_CALL_H_

#include <cstdint>
#include <optional>
#include <type_traits>

#include "absl/base/optimization.h"
#include "absl/status/status.h"
#include "mpi.h"
#include "pcomm/mpi/check/hooks.h"
#include "pcomm/mpi/comm.h"
#include "pcomm/mpi/errhandler.h"
#include "pcomm/mpi/errors.h"
#include "pcomm/mpi/info.h"
#include "pcomm/mpi/inlined_calls.h"
#include "pcomm/mpi/process.h"

namespace pcomm::mpi_internal {

// A call is the entry guard of a C function. It holds the face's lock, checks
// the arguments, and hands an error to its handler. Of several errors, the
// first counts.
class Call {
 public:
  enum When { kWhileInitialized, kAnytime };

  [[gnu::always_inline]] explicit Call(const char* name,
                                       When when = kWhileInitialized)
      : name_(name), locks_(ThisProcess().has_threads) {
    if (locks_) ThisProcess().mutex.lock();
    if (ABSL_PREDICT_FALSE(ThisProcess().stage != Stage::kInitialized ||
                           check::is_on))
      EnterUnusually(when, __builtin_return_address(0));
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() {
    scope_ = {};
    if (ABSL_PREDICT_FALSE(outer_visit_.has_value()))
      check::Leave(*outer_visit_);
    if (locks_) ThisProcess().mutex.unlock();
  }

  // The first ErrorScope that is found handles the call's error.
  template <typename T>
  T* Find(typename T::Handle handle, const char* parameter) {
    T* const object = mpi_internal::Find<T>(handle);
    if (ABSL_PREDICT_FALSE(object == nullptr)) {
      NoteBadHandle(T::kError, parameter, T::kName, BitsOf(handle));
    } else if constexpr (std::is_base_of_v<ErrorScope, T>) {
      if (scope_.get() == nullptr) scope_ = Ref<ErrorScope>(*object);
    }
    return object;
  }
  const Info* FindHints(MPI_Info info) {
    return info == MPI_INFO_NULL ? nullptr : Find<Info>(info, "info");
  }

  void NeedPointer(const void* pointer, const char* parameter) {
    if (ABSL_PREDICT_FALSE(pointer == nullptr)) NoteNullPointer(parameter);
  }
  void NeedLength(int length, const char* parameter) {
    if (ABSL_PREDICT_FALSE(length < 0)) NoteNegativeLength(length, parameter);
  }

  bool ok() const { return error_.ok(); }
  const absl::Status& error() const { return error_; }
  bool is_checked() const {
    return ABSL_PREDICT_FALSE(outer_visit_.has_value());
  }

  // These return the call's code, unless the handler ends the job.
  int End(const absl::Status& status) {
    return ABSL_PREDICT_TRUE(status.ok()) ? MPI_SUCCESS : Raise(status);
  }
  // The function is compiled apart, so that it does not slow the caller down.
  template <typename Function>
  [[gnu::cold, gnu::noinline]] int EndApart(Function function) {
    return End(function());
  }
  int Fail() { return Raise(error_); }
  [[gnu::cold]] int Refuse(const char* reason);

 private:
  [[gnu::cold, gnu::noinline]] void EnterUnusually(When when,
                                                   const void* return_address);
  [[gnu::cold, gnu::noinline]] void NoteBadHandle(int error_class,
                                                  const char* parameter,
                                                  const char* kind,
                                                  uint64_t bits);
  [[gnu::cold, gnu::noinline]] void NoteNullPointer(const char* parameter);
  [[gnu::cold, gnu::noinline]] void NoteNegativeLength(int length,
                                                       const char* parameter);
  [[gnu::cold, gnu::noinline]] int Raise(const absl::Status& error);

  const char* name_;
  bool locks_;
  Ref<ErrorScope> scope_;
  absl::Status error_;
  // It is set if the call is checked.
  std::optional<check::Visit> outer_visit_;
};

}  // namespace pcomm::mpi_internal

#endif  // PCOMM_MPI_CALL_H_
