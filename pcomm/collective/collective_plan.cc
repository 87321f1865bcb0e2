#include "pcomm/collective/collective_plan.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/collective/planner.h"
#include "pcomm/collective/team.h"

namespace pcomm::collective_internal {
namespace {

constexpr size_t kLargestPlan = size_t{1} << 40;

absl::StatusOr<Bytes> Prepare(Task& task, size_t count,
                              const Topology& topology) {
  Purpose& purpose = task.purpose;
  PCOMM_RETURN_IF_ERROR(CheckRoot(purpose.root, topology.size()));
  if (count > kLargestPlan / purpose.type->size()) {
    return absl::InvalidArgumentError(absl::StrCat(
        count, " elements are more than the 1 TiB that a plan holds"));
  }
  purpose.size = count * purpose.type->size();
  PCOMM_ASSIGN_OR_RETURN(const Bytes data, task.buffer.Provide(purpose.size));
  std::ranges::fill(data, std::byte{0});
  task.schedule.Reset(purpose.grain());
  Buffer unused;
  Planner planner(topology, task.schedule, unused);
  if (purpose.collective == Collective::kAllReduce) {
    planner.AllReduce(data, data);
  } else {
    planner.Broadcast(data, purpose.root);
  }
  return data;
}

}  // namespace

absl::StatusOr<ErasedPlan> ErasedPlan::Create(
    Group& group, const Purpose& purpose, size_t count,
    std::shared_ptr<const void> function) {
  PCOMM_ASSIGN_OR_RETURN(Team* const team, Team::Of(group));
  PCOMM_RETURN_IF_ERROR(team->status());
  ErasedPlan plan;
  plan.team_ = team->shared_from_this();
  plan.task_ = std::make_shared<Task>(
      Task{.purpose = purpose,
           .schedule = Schedule(BulkSlots::For(team->topology())),
           .function = std::move(function)});
  const absl::StatusOr<Bytes> data =
      Prepare(*plan.task_, count, team->topology());
  // The other ranks would wait for a plan that this one cannot start.
  if (!data.ok()) {
    return team->Fail(absl::StrCat("Plan", NameOf(purpose.collective)),
                      data.status());
  }
  plan.data_ = *data;
  plan.entry_ = std::make_unique<PlanRegistry::Entry>(
      std::shared_ptr<PlanRegistry>(plan.team_, &team->plans()),
      plan.task_->purpose.signature());
  return plan;
}

absl::Status ErasedPlan::Start() {
  if (task_ == nullptr) return internal::MovedFromError("CollectivePlan");
  if (running_) {
    return absl::FailedPreconditionError(
        "the CollectivePlan is running; call Wait before the next Start");
  }
  PCOMM_RETURN_IF_ERROR(team_->Start(task_, *entry_));
  running_ = true;
  return absl::OkStatus();
}

absl::StatusOr<bool> ErasedPlan::Await(const WaitOptions* wait) {
  if (task_ == nullptr) return internal::MovedFromError("CollectivePlan");
  if (!running_) {
    return absl::FailedPreconditionError(
        "the CollectivePlan is not running; call Start first");
  }
  std::optional<Countdown> countdown;
  if (wait != nullptr) countdown.emplace(team_->CountDown(*wait));
  absl::StatusOr<bool> ended =
      team_->Await(*task_, countdown ? &*countdown : nullptr);
  running_ = !ended.value_or(false);
  return ended;
}

}  // namespace pcomm::collective_internal
