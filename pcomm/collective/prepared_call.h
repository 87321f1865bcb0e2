#ifndef PCOMM_COLLECTIVE_PREPARED_CALL_H_
#define PCOMM_COLLECTIVE_PREPARED_CALL_H_

#include <memory>

#include "absl/status/status.h"
#include "pcomm/collective/aligned_storage.h"
#include "pcomm/collective/call.h"
#include "pcomm/collective/call_shape.h"
#include "pcomm/collective/operation.h"
#include "pcomm/collective/planner.h"
#include "pcomm/datatype/datatype.h"

namespace pcomm::collective_internal {

// Holds a collective that runs after its call has returned. It has its own copy
// of every argument but the arrays.
struct PreparedCall {
  // `topology` must outlive any call of Prepare.
  explicit PreparedCall(const Topology& topology) : planner(topology) {}

  // `kept_function` owns what the call's reducer points at, if that needs an
  // owner.
  absl::Status Prepare(const CollectiveCall& call,
                       std::shared_ptr<const void> kept_function);

  Planner planner;
  PlannedCollective planned = {};
  CollectiveBuffers buffers;
  CollectiveOperation operation;

  std::shared_ptr<const void> function;
  AlignedStorage initial;
  internal::Datatype in_layout;
  internal::Datatype out_layout;
};

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_PREPARED_CALL_H_
