// This is the untyped half of pcomm/collective_plan.h, which has the contracts.
// Each function takes a null plan for one that was moved from.

#ifndef PCOMM_COLLECTIVE_ERASED_PLAN_H_
#define PCOMM_COLLECTIVE_ERASED_PLAN_H_

#include <cstddef>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/collective/erased.h"
#include "pcomm/collective/scoped.h"
#include "pcomm/core/handle.h"

namespace pcomm::collective_internal {

struct ErasedPlan;

void Drop(ErasedPlan* plan);

// Makes a plan on the call's arrays.
absl::StatusOr<internal::Handle<ErasedPlan>> NewPlan(GroupState* group,
                                                     DeferredCall&& deferred);

// Makes a plan that works in place, on an array of its own.
absl::StatusOr<internal::Handle<ErasedPlan>> NewPlan(GroupState* group,
                                                     DeferredCall&& deferred,
                                                     size_t count);

ByteSpan OutputOf(const ErasedPlan* plan);

absl::Status StartPlan(ErasedPlan* plan);

// Returns whether the run has ended.
absl::StatusOr<bool> AwaitPlan(ErasedPlan* plan, const Deadline& deadline);

internal::WaitTarget WaitTargetOf(ErasedPlan* plan);

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_ERASED_PLAN_H_
