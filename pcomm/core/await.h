// These calls let a higher layer wait for a state that it keeps itself: one
// that its watcher changes, or that members on this host change in shared
// memory.

#ifndef PCOMM_CORE_AWAIT_H_
#define PCOMM_CORE_AWAIT_H_

#include <optional>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "pcomm/base/rank.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::internal {

struct GroupState;

// Both functions may run under the job's lock, so they must not call the core.
struct AwaitedState {
  absl::FunctionRef<bool()> holds;
  // This runs before the thread sleeps, and asks whoever changes shared memory
  // to call WakeMember.
  absl::FunctionRef<void()> arm;
  // Explanations say "waiting", then this, and then name the member if any.
  std::string_view what;
  std::optional<Rank> member = std::nullopt;
};

// Returns OK once the state holds. Any member may be the one that has to bring
// it about, so the wait fails if one is gone, or if the group is revoked.
absl::Status AwaitState(GroupState& group, const AwaitedState& state,
                        const Deadline& deadline);

// Returns the error with which such a wait would fail now, or OK.
absl::Status CheckMembers(GroupState& group);

// Has the threads of a member on this host look at their states again.
void WakeMember(GroupState& group, Rank member);

// Advances the rank's work and may run a watcher, for a caller that the program
// may be polling. It offers the core if other ranks need it.
void AdvanceInPassing(GroupState& group);

}  // namespace pcomm::internal

#endif  // PCOMM_CORE_AWAIT_H_
