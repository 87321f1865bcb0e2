// This is the untyped half of pcomm/collective_plan.h, which has the contracts.

#ifndef PCOMM_COLLECTIVE_ERASED_PLAN_H_
#define PCOMM_COLLECTIVE_ERASED_PLAN_H_

#include <cstddef>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/collective/args.h"
#include "pcomm/collective/erased.h"
#include "pcomm/collective/plan_identity.h"
#include "pcomm/core/group.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::collective_internal {

class CollectiveContext;

class ErasedPlan {
 public:
  // `count` stands in for the size in `args`. `function` owns what the reducer
  // in `args` points at.
  static absl::StatusOr<ErasedPlan> Create(
      GroupState* group, const CollectiveArgs& args, size_t count,
      std::shared_ptr<const void> function);

  ByteSpan data() {
    return resources_ == nullptr || running_ ? ByteSpan() : data_;
  }

  absl::Status Start();

  // Returns whether the run has ended.
  absl::StatusOr<bool> Await(const Deadline& deadline);

 private:
  struct Resources;

  std::shared_ptr<CollectiveContext> context_;
  std::shared_ptr<Resources> resources_;
  std::unique_ptr<PlanRegistry::Entry> entry_;
  ByteSpan data_;
  bool running_ = false;
};

}  // namespace pcomm::collective_internal

#endif  // PCOMM_COLLECTIVE_ERASED_PLAN_H_
