// These turn a Fortran argument into a C one. A class among them is a temporary
// of the C call, and gives the result back to Fortran when it is destroyed.

#ifndef PCOMM_MPI_FORTRAN_ARGUMENTS_H_
#define PCOMM_MPI_FORTRAN_ARGUMENTS_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "mpi.h"

namespace pcomm::mpi_internal::fortran {

using Range = MPI_Fint[3];
using Subroutine = void();

// A Fortran text is padded with blanks, and has no final zero.
inline std::string Text(const char* text, size_t length) {
  const std::string_view padded(text, length);
  return std::string(padded.substr(0, padded.find_last_not_of(' ') + 1));
}

// The keys and values of an info object also lose their leading blanks.
inline std::string InfoText(const char* text, size_t length) {
  std::string trimmed = Text(text, length);
  trimmed.erase(0, trimmed.find_first_not_of(' '));
  return trimmed;
}

inline std::vector<MPI_Aint> Widened(const MPI_Fint* integers, int count) {
  return {integers, integers + std::max(count, 0)};
}

// Holds the variable that the C function sets.
template <typename T>
class Result {
 public:
  Result() = default;
  Result(const Result&) = delete;
  Result& operator=(const Result&) = delete;

  operator T*() { return &value_; }  // NOLINT(google-explicit-constructor)

 protected:
  T value_ = {};
};

using Discarded = Result<void*>;

// Keeps the low bits of an address, so that the difference of two stays right.
class Narrowed : public Result<MPI_Aint> {
 public:
  explicit Narrowed(MPI_Fint* integer) : integer_(integer) {}
  ~Narrowed() { *integer_ = static_cast<MPI_Fint>(value_); }

 private:
  MPI_Fint* integer_;
};

class FileInOut : public Result<MPI_File> {
 public:
  explicit FileInOut(MPI_Fint* file) : file_(file) {
    value_ = PMPI_File_f2c(*file);
  }
  ~FileInOut() { *file_ = PMPI_File_c2f(value_); }

 private:
  MPI_Fint* file_;
};

// Fortran counts the requests of an array from 1.
class Index : public Result<int> {
 public:
  explicit Index(MPI_Fint* index) : index_(index) { value_ = MPI_UNDEFINED; }
  ~Index() { *index_ = value_ == MPI_UNDEFINED ? MPI_UNDEFINED : value_ + 1; }

 private:
  MPI_Fint* index_;
};

class Indices {
 public:
  // The count stays 0 if the call refuses its arguments.
  Indices(MPI_Fint* indices, MPI_Fint* count)
      : indices_(indices), count_(count) {
    *count = 0;
  }
  Indices(const Indices&) = delete;
  Indices& operator=(const Indices&) = delete;
  ~Indices() {
    for (int i = 0; i < *count_; ++i) ++indices_[i];
  }

  operator int*() { return indices_; }  // NOLINT(google-explicit-constructor)

 private:
  MPI_Fint* indices_;
  const MPI_Fint* count_;
};

// Fortran's variable gets as much of the text as fits, and blanks after that.
// If the call writes no text, the variable keeps its value.
class TextOut {
 public:
  TextOut(char* text, size_t length) : text_(text), length_(length) {
    room_.fill(' ');
  }
  TextOut(const TextOut&) = delete;
  TextOut& operator=(const TextOut&) = delete;
  ~TextOut() {
    const std::string_view room(room_.data(), room_.size());
    const size_t end = room.find('\0');
    if (end == std::string_view::npos) return;
    const size_t copied = room.copy(text_, std::min(end, length_));
    std::fill(text_ + copied, text_ + length_, ' ');
  }

  // NOLINTNEXTLINE(google-explicit-constructor)
  operator char*() { return room_.data(); }

 private:
  char* text_;
  size_t length_;
  // No call returns a longer text.
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> room_;
};

}  // namespace pcomm::mpi_internal::fortran

#endif  // PCOMM_MPI_FORTRAN_ARGUMENTS_H_
