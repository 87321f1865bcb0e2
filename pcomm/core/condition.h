// A condition lets a wait set wait for the work of a higher layer.

#ifndef PCOMM_CORE_CONDITION_H_
#define PCOMM_CORE_CONDITION_H_

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "pcomm/core/handle.h"

namespace pcomm::internal {

struct ConditionState;

void Drop(ConditionState* condition);

// Returns whether a condition holds. It runs under the job's lock, so it must
// not call the core, but may ask its argument whether a target is ready. Only a
// change in such a target, or one that a watcher makes, wakes a sleeper.
using ConditionTest =
    absl::AnyInvocable<bool(absl::FunctionRef<bool(WaitTarget)> is_ready)>;

Handle<ConditionState> NewCondition(const GroupState& group,
                                    ConditionTest test);

WaitTarget WaitTargetOf(ConditionState* condition);

}  // namespace pcomm::internal

#endif  // PCOMM_CORE_CONDITION_H_
