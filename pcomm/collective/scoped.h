// This is the untyped half of the collectives of pcomm/scope.h.

#ifndef PCOMM_COLLECTIVE_SCOPED_H_
#define PCOMM_COLLECTIVE_SCOPED_H_

#include <array>
#include <memory>

#include "pcomm/collective/call.h"
#include "pcomm/core/scope.h"

namespace pcomm::collective_internal {

// Describes a collective that is yet to be started or planned.
struct DeferredCall {
  CollectiveCall call;

  // This owns what the reducer points at, if that needs an owner.
  std::shared_ptr<const void> function = nullptr;

  // These objects keep the memory of the two arrays, as far as that is known.
  std::array<const void*, 2> owners = {};
};

// Starts a collective outside any scope. The caller keeps its arrays and its
// reducer's function, and must release the result.
absl::StatusOr<internal::ScopedWork*> StartWork(GroupState* group,
                                                const CollectiveCall& call);

internal::TaskId StartInScope(internal::ScopeState& scope, GroupState* group,
                              DeferredCall&& deferred);

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_SCOPED_H_
