#include "pcomm/collective/call.h"

#include "absl/base/attributes.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective/call_shape.h"
#include "pcomm/collective/context.h"
#include "pcomm/collective/counts.h"

namespace pcomm::collective_internal {
namespace {

// Returns whether the call is valid, and needs no more than the messages of the
// argument check.
bool FitsInCheck(const CollectiveCall& call, int ranks) {
  return (call.collective == Collective::kAllReduce ||
          call.collective == Collective::kBarrier ||
          call.collective == Collective::kBroadcast) &&
         call.out.size() <= kSmallTransfer &&
         call.in.size() == call.out.size() &&
         (call.in.data() == call.out.data() || !Overlap(call.in, call.out)) &&
         call.root >= 0 && call.root < ranks;
}

ABSL_ATTRIBUTE_NOINLINE absl::Status PlanAndRun(CollectiveContext& context,
                                                const CollectiveCall& call,
                                                Countdown& wait) {
  const Topology& topology = context.topology();
  const CallShape shape = {call.collective, call.type,      call.in.size(),
                           call.out.size(), call.root,      call.reducer,
                           call.in_counts,  call.out_counts};
  if (const absl::Status valid = ValidateShape(topology, shape); !valid.ok()) {
    PCOMM_RETURN_IF_ERROR(context.status());
    return context.Fail(NameOf(call.collective), valid);
  }
  const CollectiveArgs args = ArgsOf(shape);
  if (shape.uneven()) {
    // A caller that blocks can afford to find out which two counts differ, so
    // the check runs ahead of the schedule. Its messages are the same.
    const auto counts_of = [&](size_t peer) {
      return CountsOf(shape, topology.rank(), static_cast<int>(peer));
    };
    PCOMM_RETURN_IF_ERROR(
        AgreeOnCounts(context, args,
                      {static_cast<size_t>(topology.size()), counts_of}, wait));
  }
  return context.Run(
      args, shape.uneven() ? ArgumentCheck::kSkip : ArgumentCheck::kRun,
      [&](Planner& planner) { PlanSteps(topology, shape, planner); },
      {call.in, call.out, call.initial}, wait);
}

}  // namespace

absl::Status Perform(Group& group, const CollectiveCall& call,
                     const WaitOptions& wait) {
  PCOMM_ASSIGN_OR_RETURN(CollectiveContext* const context,
                         CollectiveContext::Of(group));
  Countdown countdown = context->CountDown(wait);
  if (FitsInCheck(call, context->topology().size())) {
    return context->RunInCheck(
        {call.collective, &call.type, call.out.size(), call.root, call.reducer},
        call.in, call.out, countdown);
  }
  return PlanAndRun(*context, call, countdown);
}

}  // namespace pcomm::collective_internal
