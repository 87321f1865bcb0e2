#include "pcomm/mpi/check/stack.h"

#include <pthread.h>
#include <unwind.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <utility>

namespace pcomm::mpi_internal::check {
namespace {

struct StackBounds {
  bool Holds(uintptr_t address) const {
    return address >= low && address < high;
  }

  uintptr_t low = 0;
  uintptr_t high = 0;
};

StackBounds BoundsOfThisStack() {
  // Without a limit, the bounds of the first thread take in what may become
  // heap.
  constexpr size_t kDeepest = 64 << 20;
  pthread_attr_t attributes = {};
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* low = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &low, &size);
  pthread_attr_destroy(&attributes);
  const uintptr_t high = std::bit_cast<uintptr_t>(low) + size;
  return {high - std::min(size, kDeepest), high};
}

}  // namespace

void WalkFrames(const void* return_address,
                absl::FunctionRef<bool(const Frame&)> visit) {
  struct Walk {
    uintptr_t first;
    absl::FunctionRef<bool(const Frame&)> visit;
    bool has_begun = false;
  } whole = {std::bit_cast<uintptr_t>(return_address), visit};
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* state) {
        Walk& walk = *static_cast<Walk*>(state);
        const Frame frame = {_Unwind_GetIP(context), _Unwind_GetCFA(context)};
        walk.has_begun |= frame.resumes_at == walk.first;
        return !walk.has_begun || walk.visit(frame) ? _URC_NO_REASON
                                                    : _URC_NORMAL_STOP;
      },
      &whole);
}

StackFault FaultOnStack(const void* return_address, uintptr_t begin,
                        uintptr_t end) {
  thread_local const StackBounds stack = BoundsOfThisStack();
  StackFault fault = StackFault::kNone;
  if (!stack.Holds(begin)) return fault;
  bool is_first = true;
  WalkFrames(return_address, [&](const Frame& frame) {
    // A coroutine runs on a stack of its own.
    if (!stack.Holds(frame.bottom)) return false;
    if (frame.bottom > begin && (is_first || frame.bottom < end))
      fault = is_first ? StackFault::kDead : StackFault::kOverrun;
    is_first = false;
    return frame.bottom <= begin;
  });
  return fault;
}

}  // namespace pcomm::mpi_internal::check
