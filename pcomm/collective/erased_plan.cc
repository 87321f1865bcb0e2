#include "pcomm/collective/erased_plan.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective/context.h"
#include "pcomm/collective/plan_identity.h"
#include "pcomm/collective/prepared_call.h"

namespace pcomm::collective_internal {

// Owns all that a run on the plan's own array touches, so that such a run can
// outlive its plan.
struct PlanResources : PreparedCall {
  using PreparedCall::PreparedCall;

  absl::Status MakeArray(CollectiveCall& call, size_t count) {
    constexpr size_t kLargestPlan = size_t{1} << 40;
    PCOMM_RETURN_IF_ERROR(CheckRoot(call.root, planner.topology().size()));
    if (count > kLargestPlan / call.type.size()) {
      return absl::InvalidArgumentError(absl::StrCat(
          count, " elements are more than the 1 TiB that a plan holds"));
    }
    PCOMM_ASSIGN_OR_RETURN(const ByteSpan data,
                           array.Provide(count * call.type.size()));
    std::ranges::fill(data, std::byte{0});
    call.buffers = {data, data};
    return absl::OkStatus();
  }

  AlignedStorage array;
};

struct ErasedPlan {
  std::shared_ptr<CollectiveContext> context;
  std::shared_ptr<PlanResources> resources;
  PlanRegistry::Entry entry;
  bool borrows;
  bool running = false;
  internal::Handle<internal::ConditionState> end = nullptr;
};

namespace {

// With a count, the plan has an array of its own.
absl::StatusOr<internal::Handle<ErasedPlan>> MakePlan(
    GroupState* group, DeferredCall& deferred, std::optional<size_t> count) {
  PCOMM_ASSIGN_OR_RETURN(CollectiveContext* const context,
                         CollectiveContext::Of(group));
  PCOMM_RETURN_IF_ERROR(context->status());
  const auto resources = std::make_shared<PlanResources>(context->topology());
  absl::Status prepared =
      count ? resources->MakeArray(deferred.call, *count) : absl::OkStatus();
  if (prepared.ok())
    prepared = resources->Prepare(deferred.call, std::move(deferred.function));
  // The other ranks would wait for a plan that this one cannot start.
  if (!prepared.ok())
    return context->Fail(absl::StrCat("Plan", NameOf(deferred.call.collective)),
                         prepared);
  const std::shared_ptr<CollectiveContext> shared = context->shared_from_this();
  return internal::Handle<ErasedPlan>(new ErasedPlan{
      shared,
      resources,
      {{shared, &context->plans()}, resources->planned.args.ToWire()},
      !count});
}

}  // namespace

void Drop(ErasedPlan* plan) {
  if (plan->borrows) plan->context->Abandon(plan->resources->operation);
  delete plan;
}

absl::StatusOr<internal::Handle<ErasedPlan>> NewPlan(GroupState* group,
                                                     DeferredCall&& deferred) {
  return MakePlan(group, deferred, std::nullopt);
}

absl::StatusOr<internal::Handle<ErasedPlan>> NewPlan(GroupState* group,
                                                     DeferredCall&& deferred,
                                                     size_t count) {
  return MakePlan(group, deferred, count);
}

ByteSpan OutputOf(const ErasedPlan* plan) {
  if (plan == nullptr || plan->running ||
      plan->resources->buffers.out_layout != nullptr)
    return {};
  return plan->resources->buffers.out;
}

absl::Status StartPlan(ErasedPlan* plan) {
  if (plan == nullptr) return internal::MovedFromError("CollectivePlan");
  if (plan->running) {
    return absl::FailedPreconditionError(
        "the CollectivePlan is running; call Wait before the next Start");
  }
  PlanResources& resources = *plan->resources;
  PCOMM_RETURN_IF_ERROR(
      plan->context->Start({plan->resources, &resources.operation},
                           resources.planned, resources.buffers, &plan->entry));
  plan->running = true;
  return absl::OkStatus();
}

absl::StatusOr<bool> AwaitPlan(ErasedPlan* plan, const Deadline& deadline) {
  if (plan == nullptr) return internal::MovedFromError("CollectivePlan");
  if (!plan->running)
    return absl::FailedPreconditionError(
        "the CollectivePlan is not running; call Start first");
  absl::StatusOr<bool> ended =
      plan->context->Await(plan->resources->operation, deadline);
  plan->running = !ended.value_or(false);
  return ended;
}

internal::WaitTarget WaitTargetOf(ErasedPlan* plan) {
  if (plan == nullptr) return {};
  if (plan->end == nullptr)
    plan->end =
        plan->context->NewEndOf(plan->resources->operation, plan->running);
  return WaitTargetOf(plan->end.get());
}

}  // namespace pcomm::collective_internal
