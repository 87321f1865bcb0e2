// The core is the one untyped interface of pcomm. Its headers show nothing of
// the engine, so that a face does not compile it. They all follow these rules:
//
//   - A function takes the job's lock itself, and is thread-safe as far as the
//     handle that it is given is.
//   - A null handle stands for one that was moved from, and is an error.
//   - A rank is a rank of the group. Errors name ranks as the job does.
//   - Errors come in their final wording.
//   - A function whose deadline is kDoNotWait returns "nothing" if it would
//     wait.

#ifndef PCOMM_CORE_HANDLE_H_
#define PCOMM_CORE_HANDLE_H_

#include <memory>

namespace pcomm::internal {

struct GroupState;
class Runtime;
class Waitable;

// Each kind of state has a function Drop, which ends and deletes it. A peer
// sees that as a drop, and not as a clean close.
struct HandleDeleter {
  template <typename State>
  void operator()(State* state) const {
    Drop(state);
  }
};

template <typename State>
using Handle = std::unique_ptr<State, HandleDeleter>;

// Names something that a wait set or a watcher can wait for. Both members are
// null for a handle that was moved from.
struct WaitTarget {
  const std::shared_ptr<Runtime>* runtime = nullptr;
  Waitable* waitable = nullptr;
};

}  // namespace pcomm::internal

#endif  // PCOMM_CORE_HANDLE_H_
