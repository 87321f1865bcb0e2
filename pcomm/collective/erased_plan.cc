#include "pcomm/collective/erased_plan.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective/aligned_storage.h"
#include "pcomm/collective/args.h"
#include "pcomm/collective/call_shape.h"
#include "pcomm/collective/context.h"
#include "pcomm/collective/erased.h"
#include "pcomm/collective/operation.h"
#include "pcomm/collective/plan_identity.h"
#include "pcomm/collective/planner.h"
#include "pcomm/collective/topology.h"
#include "pcomm/core/group.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::collective_internal {

// Owns all that a run touches, so that the run can outlive its CollectivePlan.
struct ErasedPlan::Resources {
  absl::Status Prepare(const Topology& topology, const CollectiveArgs& args,
                       size_t count);

  std::shared_ptr<const void> function;
  PlannedCollective planned;
  AlignedStorage storage;
  ByteSpan data;
  CollectiveOperation operation;
};

absl::Status ErasedPlan::Resources::Prepare(const Topology& topology,
                                            const CollectiveArgs& args,
                                            size_t count) {
  constexpr size_t kLargestPlan = size_t{1} << 40;
  PCOMM_RETURN_IF_ERROR(CheckRoot(args.root, topology.size()));
  if (count > kLargestPlan / args.type->size()) {
    return absl::InvalidArgumentError(absl::StrCat(
        count, " elements are more than the 1 TiB that a plan holds"));
  }
  const size_t size = count * args.type->size();
  PCOMM_ASSIGN_OR_RETURN(data, storage.Provide(size));
  std::ranges::fill(data, std::byte{0});
  PCOMM_ASSIGN_OR_RETURN(
      planned, PlanCollective(topology,
                              {args.collective, *args.type, size, size,
                               args.root, args.reducer},
                              ArgumentCheck::kRun));
  return absl::OkStatus();
}

absl::StatusOr<ErasedPlan> ErasedPlan::Create(
    GroupState* group, const CollectiveArgs& args, size_t count,
    std::shared_ptr<const void> function) {
  PCOMM_ASSIGN_OR_RETURN(CollectiveContext* const context,
                         CollectiveContext::Of(group));
  PCOMM_RETURN_IF_ERROR(context->status());
  ErasedPlan plan;
  plan.context_ = context->shared_from_this();
  plan.resources_ = std::make_shared<Resources>();
  Resources& resources = *plan.resources_;
  resources.function = std::move(function);
  const absl::Status prepared =
      resources.Prepare(context->topology(), args, count);
  // The other ranks would wait for a plan that this one cannot start.
  if (!prepared.ok()) {
    return context->Fail(absl::StrCat("Plan", NameOf(args.collective)),
                         prepared);
  }
  plan.data_ = resources.data;
  plan.entry_ = std::make_unique<PlanRegistry::Entry>(
      std::shared_ptr<PlanRegistry>(plan.context_, &context->plans()),
      resources.planned.args.ToWire());
  return plan;
}

absl::Status ErasedPlan::Start() {
  if (resources_ == nullptr) return internal::MovedFromError("CollectivePlan");
  if (running_) {
    return absl::FailedPreconditionError(
        "the CollectivePlan is running; call Wait before the next Start");
  }
  PCOMM_RETURN_IF_ERROR(context_->Start({resources_, &resources_->operation},
                                        resources_->planned, {data_, data_},
                                        entry_.get()));
  running_ = true;
  return absl::OkStatus();
}

absl::StatusOr<bool> ErasedPlan::Await(const Deadline& deadline) {
  if (resources_ == nullptr) return internal::MovedFromError("CollectivePlan");
  if (!running_) {
    return absl::FailedPreconditionError(
        "the CollectivePlan is not running; call Start first");
  }
  absl::StatusOr<bool> ended = context_->Await(resources_->operation, deadline);
  running_ = !ended.value_or(false);
  return ended;
}

}  // namespace pcomm::collective_internal
