// A site is a place in the program from which it calls MPI.

#ifndef PCOMM_MPI_CHECK_SITE_H_
#define PCOMM_MPI_CHECK_SITE_H_

#include <cstdint>
#include <string>
#include <tuple>

namespace pcomm::mpi_internal::check {

// It means the same to every rank that has loaded the same file.
struct Site {
  uint64_t module = 0;  // It is the hash of the file's path.
  uint64_t offset = 0;

  static auto Fields(auto& s) { return std::tie(s.module, s.offset); }
};

// Returns the site of a call that this thread is in. It looks through the
// Fortran bindings. One thread at a time may call this.
Site SiteOfCall(const void* return_address);

// Returns words to follow a call's name, as " at solver.c:20". They are empty
// if this process has not loaded the site's file. This starts addr2line.
std::string Locate(const Site& site);

}  // namespace pcomm::mpi_internal::check

#endif  // PCOMM_MPI_CHECK_SITE_H_
