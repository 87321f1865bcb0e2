#ifndef PCOMM_MPI_CHECK_FOOTPRINT_H_
#define PCOMM_MPI_CHECK_FOOTPRINT_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "pcomm/datatype/datatype.h"

namespace pcomm::mpi_internal::check {

// A footprint is the set of addresses that a buffer covers.
class Footprint {
 public:
  // The buffer must not be empty. `layout` is null if it lies in one piece, and
  // must outlive this.
  Footprint(const void* base, size_t size, const internal::Datatype* layout);

  // These enclose all of it.
  uintptr_t begin() const { return bounds_.begin; }
  uintptr_t end() const { return bounds_.end; }

  bool Overlaps(const Footprint& other) const;
  bool OverlapsItself() const;

 private:
  struct Run {
    uintptr_t begin;
    uintptr_t end;
  };

  // They are listed on first use, by rising address.
  const std::vector<Run>& runs() const;

  uintptr_t base_;
  const internal::Datatype* layout_;
  Run bounds_;
  mutable std::vector<Run> runs_;
};

// Returns whether the process has memory at all of these addresses. It takes a
// system call.
bool IsMapped(uintptr_t begin, uintptr_t end);

}  // namespace pcomm::mpi_internal::check

#endif  // PCOMM_MPI_CHECK_FOOTPRINT_H_
