// These types let one C++ function serve a C function and its _c form.

#ifndef PCOMM_MPI_ARGUMENTS_H_
#define PCOMM_MPI_ARGUMENTS_H_

#include <cstddef>
#include <cstring>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/errors.h"

namespace pcomm::mpi_internal {

// Reads an array of ints, MPI_Aints or MPI_Counts.
class Integers {
 public:
  Integers() = default;
  template <typename T>
  Integers(const T* array)  // NOLINT(google-explicit-constructor): it stands
                            // for the array.
      : array_(array), is_wide_(sizeof(T) == sizeof(MPI_Count)) {}

  const void* array() const { return array_; }

  MPI_Count operator[](size_t index) const {
    if (!is_wide_) return static_cast<const int*>(array_)[index];
    MPI_Count value = 0;
    std::memcpy(&value,
                static_cast<const std::byte*>(array_) + index * sizeof value,
                sizeof value);
    return value;
  }

 private:
  const void* array_ = nullptr;
  bool is_wide_ = false;
};

// Sets a result, or sets it to MPI_UNDEFINED if the value does not fit.
template <typename T>
absl::Status Return(T& result, MPI_Count value) {
  result = std::in_range<T>(value) ? static_cast<T>(value) : MPI_UNDEFINED;
  return absl::OkStatus();
}

// Copies as much of a text as fits, with a final zero.
inline absl::Status CopyText(std::string_view text, char* into, size_t room,
                             int& length) {
  PCOMM_RETURN_IF_ERROR(CheckArray(into, 1, "the place for the text"));
  length = static_cast<int>(text.copy(into, room - 1));
  into[length] = '\0';
  return absl::OkStatus();
}

// Says which of its three forms a function was called in, and where its request
// goes.
struct Form {
  static Form Blocking() { return {}; }
  static Form Immediate(MPI_Request& request) { return {&request}; }
  static Form Persistent(MPI_Request& request) { return {&request, true}; }

  bool blocks() const { return request == nullptr; }

  MPI_Request* request = nullptr;
  bool is_persistent = false;
};

}  // namespace pcomm::mpi_internal

#endif  // PCOMM_MPI_ARGUMENTS_H_
