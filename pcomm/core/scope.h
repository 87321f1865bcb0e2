// This is the untyped half of pcomm/scope.h, which has the contracts.

#ifndef PCOMM_CORE_SCOPE_H_
#define PCOMM_CORE_SCOPE_H_

#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/envelope.h"
#include "pcomm/base/rank.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/match_pattern.h"
#include "pcomm/memory/buffer.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::internal {

class ScopeState;

// Names a task of a scope. A send or a receive that has ended at once needs
// none, and has the serial 0.
struct TaskId {
  uint64_t serial = 0;
  uint64_t index = 0;
  Envelope envelope = {};  // A receive that has ended at once keeps it here.
};

// A higher layer runs a task of its own through this interface. No call has the
// job's lock.
class ScopedWork {
 public:
  // Returns whether the work has ended well. After a wait that gives up it goes
  // on, and after any other error it has ended.
  virtual absl::StatusOr<bool> Await(const Deadline& deadline) = 0;

  virtual WaitTarget wait_target() = 0;

  // Stops the work unless it has ended, and disposes of the object. The
  // caller's memory is free afterwards.
  virtual void Release() = 0;

 protected:
  ~ScopedWork() = default;
};

absl::Status RunScope(GroupState* group,
                      absl::FunctionRef<absl::Status(ScopeState&)> body,
                      const Deadline& deadline);

// Fails if the object at `address` is a local variable of the scope's body.
absl::Status CheckOutlives(const ScopeState& scope, const void* address);

// `owner` is the object that keeps the buffer's memory, as far as it is known.
TaskId StartSend(ScopeState& scope, Rank peer, Tag tag, const Buffer& data,
                 const void* owner);
TaskId StartReceive(ScopeState& scope, const MatchPattern& pattern,
                    const Buffer& buffer, const void* owner);

// Takes work that has been started, or the error of an attempt to start it.
TaskId AddWork(ScopeState& scope, const absl::StatusOr<ScopedWork*>& work);

// Returns nothing if the task goes on.
absl::StatusOr<std::optional<Envelope>> Wait(ScopeState& scope, TaskId task,
                                             const Deadline& deadline);
absl::Status WaitAll(ScopeState& scope, const Deadline& deadline);
void Cancel(ScopeState& scope, TaskId task);

// Gives a task that needed no id one after all.
absl::StatusOr<WaitTarget> WaitTargetOf(ScopeState& scope, TaskId& task);

}  // namespace pcomm::internal

#endif  // PCOMM_CORE_SCOPE_H_
