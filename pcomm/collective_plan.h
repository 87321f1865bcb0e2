// A plan is a collective that is prepared once, and then runs again and again
// while the caller does something else.
//
//   PCOMM_ASSIGN_OR_RETURN(
//       auto dots, pcomm::PlanAllReduce<double>(world, 2, pcomm::Sum()));
//   for (int step = 0; step < steps; ++step) {
//     ComputeShares(dots.span());
//     PCOMM_RETURN_IF_ERROR(dots.Start());
//     ComputeSomethingElse();
//     PCOMM_RETURN_IF_ERROR(dots.Wait());
//     Use(dots.span());
//   }
//
// Planning involves no other rank. Start is the collective call, and all that
// collectives.h says holds for it; on other ranks it may meet the blocking
// form. A started plan advances within every call in which this rank waits, and
// within Job::Poll and TryWait, and on the progress thread if there is one.
//
// Every rank starts its plans in the same order. Plans of different shapes
// (call, type, count, root, built-in reduction) may be made in any order. Among
// the live plans of one shape, those of two ranks are a pair
//   - if they last ran together, or
//   - if neither has run, both ranks hold equally many that have not, and the
//     two have the same place among those in the order of planning.
// If two ranks start different plans although each holds the pair of the
// other's, the run fails with InvalidArgument on every rank. Ranks may thus
// differ in which plans they keep, make anew, leave unused or replace by the
// blocking form; but a plan without a pair meets whatever the others start.

#ifndef PCOMM_COLLECTIVE_PLAN_H_
#define PCOMM_COLLECTIVE_PLAN_H_

#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include "absl/base/attributes.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/access.h"
#include "pcomm/base/options.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective/args.h"
#include "pcomm/collective/erased.h"
#include "pcomm/collective/erased_plan.h"
#include "pcomm/collective_descriptions.h"
#include "pcomm/group.h"
#include "pcomm/reductions.h"

namespace pcomm {
// A plan may outlive its group. If one with an array of its own is dropped
// while it runs, it finishes in the background while the group lives. One on
// the caller's arrays stops at once, so that they are free, and thereby fails
// the group's collectives.
template <typename T>
class [[nodiscard]] CollectivePlan {
 public:
  CollectivePlan(CollectivePlan&&) noexcept = default;
  CollectivePlan& operator=(CollectivePlan&&) noexcept = default;

  // Returns the plan's own array, which holds zeros at first, the input before
  // Start, and the result after Wait; or else the caller's output, unless that
  // is a strided View. While the plan runs, the array must not be touched and
  // the span is empty, as it is for a plan that was moved from.
  std::span<T> span() & ABSL_ATTRIBUTE_LIFETIME_BOUND {
    const collective_internal::ByteSpan bytes =
        collective_internal::OutputOf(state_.get());
    return {internal::ObjectsAt<T>(bytes.data()), bytes.size() / sizeof(T)};
  }
  std::span<T> span() && = delete;

  // Begins a run, and does not wait. Fails with FailedPrecondition while the
  // plan runs.
  absl::Status Start() { return collective_internal::StartPlan(state_.get()); }

  // Ends a run. After a timeout or a cancellation the run goes on, and Wait can
  // be repeated. Fails with FailedPrecondition if the plan does not run.
  absl::Status Wait(const WaitOptions& wait = {}) {
    return collective_internal::AwaitPlan(state_.get(), wait).status();
  }

  // Ends a run as Wait does, or returns false at once if the run goes on.
  // Unlike Wait, it may leave work for this rank's next call; see
  // Sender::Flush.
  absl::StatusOr<bool> TryWait() {
    return collective_internal::AwaitPlan(state_.get(), internal::kDoNotWait);
  }

 private:
  friend struct internal::Access;
  explicit CollectivePlan(
      internal::Handle<collective_internal::ErasedPlan> state)
      : state_(std::move(state)) {}

  internal::Handle<collective_internal::ErasedPlan> state_;
};

// Plans any collective on the caller's arrays; see collective_descriptions.h.
// Like a span, the plan refers to them, so they must outlive it. They are
// the caller's between a Wait and the next Start.
template <typename T>
absl::StatusOr<CollectivePlan<T>> PlanCollective(
    Group& group, collective::Description<T> description) {
  return internal::Wrap<CollectivePlan<T>>(collective_internal::NewPlan(
      internal::StateOf(group),
      std::move(internal::Access::HandleOf(description))));
}

// The next two functions return a plan with an array of its own, of `count`
// elements. The plan keeps `function`.
template <typename T, typename Function>
absl::StatusOr<CollectivePlan<T>> PlanAllReduce(Group& group, size_t count,
                                                Function function) {
  collective_internal::DeferredCall deferred = {
      {collective_internal::Collective::kAllReduce,
       internal::ElementTypeOf<T>()}};
  deferred.call.reducer = collective_internal::LastingReducerFor<std::span<T>>(
      std::move(function), deferred.function);
  return internal::Wrap<CollectivePlan<T>>(collective_internal::NewPlan(
      internal::StateOf(group), std::move(deferred), count));
}

template <typename T>
absl::StatusOr<CollectivePlan<T>> PlanBroadcast(Group& group, size_t count,
                                                Rank root) {
  return internal::Wrap<CollectivePlan<T>>(collective_internal::NewPlan(
      internal::StateOf(group),
      {{collective_internal::Collective::kBroadcast,
        internal::ElementTypeOf<T>(),
        {},
        root.value()}},
      count));
}

}  // namespace pcomm

#endif  // PCOMM_COLLECTIVE_PLAN_H_
