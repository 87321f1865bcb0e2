#include "pcomm/collective/call.h"

#include <cstddef>
#include <span>
#include <vector>

#include "absl/base/attributes.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective/args.h"
#include "pcomm/collective/call_shape.h"
#include "pcomm/collective/context.h"
#include "pcomm/collective/counts.h"
#include "pcomm/collective/erased.h"
#include "pcomm/collective/planner.h"
#include "pcomm/collective/schedule.h"
#include "pcomm/collective/topology.h"
#include "pcomm/core/group.h"
#include "pcomm/core/handle.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/progress/deadline.h"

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
                                                const Deadline& deadline) {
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
    PCOMM_RETURN_IF_ERROR(AgreeOnCounts(
        context, args, {static_cast<size_t>(topology.size()), counts_of},
        deadline));
  }
  return context.Run(
      args, shape.uneven() ? ArgumentCheck::kSkip : ArgumentCheck::kRun,
      [&](Planner& planner) { PlanSteps(topology, shape, planner); },
      {call.in, call.out, call.initial}, deadline);
}

}  // namespace

absl::Status Perform(GroupState* group, const CollectiveCall& call,
                     const Deadline& deadline) {
  PCOMM_ASSIGN_OR_RETURN(CollectiveContext* const context,
                         CollectiveContext::Of(group));
  if (FitsInCheck(call, context->topology().size())) {
    return context->RunInCheck(
        {call.collective, &call.type, call.out.size(), call.root, call.reducer},
        call.in, call.out, deadline);
  }
  return PlanAndRun(*context, call, deadline);
}

absl::StatusOr<internal::Handle<GroupState>> SplitGroup(
    GroupState* group, int color, const Deadline& deadline) {
  std::vector<int> colors(SizeOf(group));
  PCOMM_RETURN_IF_ERROR(
      Perform(group,
              {Collective::kSplit, ElementType::Of<int>(),
               std::as_bytes(std::span(&color, 1)), BytesOf(colors)},
              deadline));
  std::vector<Rank> members;
  for (int rank = 0; rank < SizeOf(group); ++rank) {
    if (colors[rank] == color) members.emplace_back(rank);
  }
  // The parent is not `group`, whose members count its subgroups: a Split that
  // fails on only some of them would put those counts out of step.
  PCOMM_ASSIGN_OR_RETURN(CollectiveContext* const context,
                         CollectiveContext::Of(group));
  return NewSubgroup(context->group(), members);
}

}  // namespace pcomm::collective_internal
