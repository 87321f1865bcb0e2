// The frames of the calling thread show some buffers that cannot be right. Each
// function takes the return address of a call that the thread is in.

#ifndef PCOMM_MPI_CHECK_STACK_H_
#define PCOMM_MPI_CHECK_STACK_H_

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace pcomm::mpi_internal::check {

struct Frame {
  uintptr_t resumes_at;
  uintptr_t bottom;  // The frame's variables lie at and above this address.
};

// Visits the caller's frame and then the older ones, while `visit` returns
// true.
void WalkFrames(const void* return_address,
                absl::FunctionRef<bool(const Frame&)> visit);

enum class StackFault {
  kNone,
  kDead,     // The bytes begin in the frame of a function that has returned.
  kOverrun,  // They begin in one frame, and end in another.
};

StackFault FaultOnStack(const void* return_address, uintptr_t begin,
                        uintptr_t end);

}  // namespace pcomm::mpi_internal::check

#endif  // PCOMM_MPI_CHECK_STACK_H_
