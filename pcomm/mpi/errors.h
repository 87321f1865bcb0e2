// Within the face an error is a status. It becomes a code when it leaves a
// call; see call.h.

#ifndef PCOMM_MPI_ERRORS_H_
#define PCOMM_MPI_ERRORS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/base/optimization.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/object.h"

namespace pcomm::mpi_internal {

// Returns an error of that MPI class.
[[gnu::cold]] absl::Status NewError(int error_class, std::string_view text);

template <typename... Words>
[[gnu::cold, gnu::noinline]] absl::Status Error(int error_class,
                                                Words... words) {
  return NewError(error_class, absl::StrCat(words...));
}

// Also a status of the core has a class.
int ClassOf(const absl::Status& error);

// Returns a code of the error's class. For a while, MPI_Error_string gives its
// text.
int CodeOf(const absl::Status& error);

// Returns the error for a code that a function of the program has returned, or
// OK.
absl::Status FromCallback(std::string_view callback, int code);

// Returns the highest class that the program has added, or else
// MPI_ERR_LASTCODE.
int& LastUsedCode();

[[gnu::cold]] absl::Status BadHandle(int error_class,
                                     std::string_view parameter,
                                     std::string_view kind, uint64_t bits);

template <typename T>
absl::StatusOr<T*> FindOrFail(typename T::Handle handle,
                              const char* parameter) {
  T* const object = Find<T>(handle);
  if (ABSL_PREDICT_TRUE(object != nullptr)) return object;
  return BadHandle(T::kError, parameter, T::kName, BitsOf(handle));
}

// Finds an object of which the program may free a handle.
template <typename T>
absl::StatusOr<T*> FindToFree(typename T::Handle handle) {
  PCOMM_ASSIGN_OR_RETURN(T* const object,
                         FindOrFail<T>(handle, "the argument"));
  if (object->is_predefined())
    return Error(T::kError, "a predefined ", T::kName, " cannot be freed");
  if (object->handles() == 0)
    return Error(T::kError, "the ", T::kName, " has been freed already");
  return object;
}

template <typename Pointer>
absl::Status CheckArray(Pointer array, MPI_Count length, const char* name) {
  return array != nullptr || length <= 0
             ? absl::OkStatus()
             : Error(MPI_ERR_ARG, name, " is a null pointer");
}

inline absl::Status CheckCount(MPI_Count count, const char* name) {
  return count >= 0
             ? absl::OkStatus()
             : Error(MPI_ERR_COUNT, name, " is ", count, ", which is negative");
}

// Returns the text of a code or class, or nothing if there is no such.
std::optional<std::string> TextOf(int code);

}  // namespace pcomm::mpi_internal

#endif  // PCOMM_MPI_ERRORS_H_
