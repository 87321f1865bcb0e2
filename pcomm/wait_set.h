// A WaitSet waits for whichever of many things is ready first.
//
//   pcomm::WaitSet ready;
//   for (size_t i = 0; i < inputs.size(); ++i) {
//     PCOMM_RETURN_IF_ERROR(ready.Add(inputs[i], i));
//   }
//   PCOMM_ASSIGN_OR_RETURN(const size_t i, ready.Wait());
//   PCOMM_ASSIGN_OR_RETURN(auto message, inputs[i].Receive());  // At once.

#ifndef PCOMM_WAIT_SET_H_
#define PCOMM_WAIT_SET_H_

#include <cstddef>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/access.h"
#include "pcomm/base/options.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/wait_set.h"
#include "pcomm/scope.h"

namespace pcomm {

// A member is ready when its next call would not wait, also if that call would
// fail: a Receiver's Receive, a Sender's Reserve, the Wait of a Pending, a task
// or a started CollectivePlan, or the Finish of a started HaloPlan. Ready
// members take turns, and idle ones cost nothing.
//
// Members belong to one Job, and to one set at a time. They may be moved, and
// leave the set when they are closed or dropped. A set and its members are used
// by one thread at a time.
class [[nodiscard]] WaitSet {
 public:
  // `key` is what Wait returns for this member.
  template <typename Handle>
  absl::Status Add(Handle& member, size_t key) {
    return internal::AddMember(state_, WaitTargetOf(internal::StateOf(member)),
                               key);
  }

  // A task leaves the set when its scope forgets it.
  absl::Status Add(Scope& scope, Scope::Task& task, size_t key) {
    PCOMM_ASSIGN_OR_RETURN(const internal::WaitTarget target,
                           WaitTargetOf(internal::Access::HandleOf(scope),
                                        internal::Access::HandleOf(task)));
    return internal::AddMember(state_, target, key);
  }

  template <typename Handle>
  absl::Status Remove(Handle& member) {
    return internal::RemoveMember(state_.get(),
                                  WaitTargetOf(internal::StateOf(member)));
  }

  // Fails with FailedPrecondition if the set is empty.
  absl::StatusOr<size_t> Wait(const WaitOptions& wait = {}) {
    PCOMM_ASSIGN_OR_RETURN(const std::optional<size_t> key,
                           internal::Select(state_.get(), wait));
    return *key;
  }

  // Returns nothing if no member is ready.
  absl::StatusOr<std::optional<size_t>> TryWait() {
    return internal::Select(state_.get(), internal::kDoNotWait);
  }

 private:
  friend struct internal::Access;

  internal::Handle<internal::WaitSetState> state_;
};

}  // namespace pcomm

#endif  // PCOMM_WAIT_SET_H_
