// This is the untyped half of pcomm/wait_set.h, which has the contracts.

#ifndef PCOMM_CORE_WAIT_SET_H_
#define PCOMM_CORE_WAIT_SET_H_

#include <cstddef>
#include <optional>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/core/handle.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::internal {

struct JobState;
struct WaitSetState;
void Drop(WaitSetState* set);

// Makes the set on first use.
absl::Status AddMember(Handle<WaitSetState>& set, WaitTarget member,
                       size_t key);

absl::Status RemoveMember(WaitSetState* set, WaitTarget member);

// Returns the key of a member that is ready.
absl::StatusOr<std::optional<size_t>> Select(WaitSetState* set,
                                             const Deadline& deadline);

// The result is empty until the set has had a member.
WaitTarget WaitTargetOf(WaitSetState* set);

// These calls serve a face that keeps its own list of what it waits for.

// Returns whether one of the targets is ready. They must belong to the job, and
// may be in a set.
absl::StatusOr<bool> AwaitAny(JobState& job,
                              std::span<const WaitTarget> targets,
                              const Deadline& deadline);

// Follows a test that found nothing. It runs a callback, and offers the core if
// other ranks need it.
void Idle(JobState& job);

// Has the threads that wait for a condition look at it again.
void WakeWaiters(JobState& job);

}  // namespace pcomm::internal

#endif  // PCOMM_CORE_WAIT_SET_H_
