// This file words what the checks find, and prints it on the standard error.

#ifndef PCOMM_MPI_CHECK_REPORT_H_
#define PCOMM_MPI_CHECK_REPORT_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "pcomm/mpi/check/hooks.h"
#include "pcomm/mpi/check/site.h"
#include "pcomm/mpi/check/standstill.h"
#include "pcomm/mpi/comm.h"

namespace pcomm::mpi_internal::check {

// Holds a short text in a struct that travels as it lies in memory.
template <size_t kSize>
class FixedText {
 public:
  FixedText() = default;
  explicit FixedText(std::string_view text) {
    text.copy(letters_.data(), kSize);
  }

  std::string_view view() const {
    const std::string_view all(letters_.data(), kSize);
    return all.substr(0, all.find('\0'));
  }

 private:
  std::array<char, kSize> letters_ = {};
};

// Says which function the program has called, and from where.
struct Caller {
  // The arguments may be empty.
  Step With(std::string_view arguments) const;

  FixedText<32> function;
  Site site;
};

// Both are about the call that this thread is in.
const Visit& CurrentVisit();
Caller CurrentCaller();

// Counts the calls of all threads.
uint64_t VisitCount();

std::string WordsFor(const Comm& comm);
std::string WordsFor(const Step& step);

// Returns a line of a report. The rank is one of MPI_COMM_WORLD.
std::string LineFor(int rank, const Step& step);
std::string OwnLineFor(const Step& step);

// Prints an error, and returns its headline for the error handler.
absl::Status ReportError(int error_class, std::string_view headline,
                         const std::vector<std::string>& lines);

// Lets a call in a loop get only one warning.
bool IsFirstTimeAt(const Site& site);

void ReportWarning(std::string_view headline,
                   const std::vector<std::string>& lines);

}  // namespace pcomm::mpi_internal::check

#endif  // PCOMM_MPI_CHECK_REPORT_H_
