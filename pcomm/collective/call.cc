#include "pcomm/collective/call.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "absl/base/attributes.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective/call_shape.h"
#include "pcomm/collective/context.h"
#include "pcomm/collective/counts.h"
#include "pcomm/core/group.h"

namespace pcomm::collective_internal {
namespace {

// Returns whether the call is valid, and needs no more than the messages of the
// argument check.
bool FitsInCheck(const CollectiveCall& call, int ranks) {
  const CollectiveBuffers& buffers = call.buffers;
  return (call.collective == Collective::kAllReduce ||
          call.collective == Collective::kBarrier ||
          call.collective == Collective::kBroadcast) &&
         buffers.out.size() <= kSmallTransfer &&
         buffers.in.size() == buffers.out.size() &&
         buffers.in_layout == nullptr && buffers.out_layout == nullptr &&
         call.reducer.commutes() && call.reducer.accumulator == nullptr &&
         (buffers.in.data() == buffers.out.data() ||
          !Overlap(buffers.in, buffers.out)) &&
         call.root >= 0 && call.root < ranks;
}

ABSL_ATTRIBUTE_NOINLINE absl::Status PlanAndRun(CollectiveContext& context,
                                                const CollectiveCall& call,
                                                const Deadline& deadline) {
  const Topology& topology = context.topology();
  const CallShape shape = ShapeOf(call);
  if (const absl::Status valid = ValidateShape(topology, shape); !valid.ok()) {
    PCOMM_RETURN_IF_ERROR(context.status());
    return context.Fail(NameOf(call.collective), valid);
  }
  const CollectiveArgs args = ArgsOf(shape);
  bool counts_differ = false;
  PCOMM_RETURN_IF_ERROR(context.Run(
      args, ArgumentCheck::kRun,
      [&](Planner& planner) { PlanSteps(shape, ArgumentCheck::kRun, planner); },
      call.buffers, deadline, &counts_differ));
  if (!counts_differ) return absl::OkStatus();
  // A caller that blocks can afford to find out which two counts differ.
  const auto counts_of = [&](size_t peer) {
    return CountsOf(shape, topology.rank(), static_cast<int>(peer));
  };
  return FindDisagreement(context, args,
                          {static_cast<size_t>(topology.size()), counts_of},
                          deadline);
}

}  // namespace

absl::Status Perform(GroupState* group, const CollectiveCall& call,
                     const Deadline& deadline) {
  PCOMM_ASSIGN_OR_RETURN(CollectiveContext* const context,
                         CollectiveContext::Of(group));
  if (FitsInCheck(call, context->topology().size())) {
    return context->RunInCheck(
        {call.collective, &call.type, call.buffers.out.size(), call.root,
         call.reducer},
        call.buffers.in, call.buffers.out, deadline);
  }
  return PlanAndRun(*context, call, deadline);
}

absl::StatusOr<internal::Handle<GroupState>> SplitGroup(
    GroupState* group, int color, int64_t key, const Deadline& deadline) {
  struct Choice {
    int64_t color;
    int64_t key;
  };
  const Choice own = {color, key};
  std::vector<Choice> choices(SizeOf(group));
  PCOMM_RETURN_IF_ERROR(
      Perform(group,
              {Collective::kSplit,
               ElementType::Of<int64_t>(),
               {std::as_bytes(std::span(&own, 1)), BytesOf(choices)}},
              deadline));
  std::vector<Rank> members;
  for (int rank = 0; rank < SizeOf(group); ++rank) {
    if (choices[rank].color == color) members.emplace_back(rank);
  }
  std::ranges::sort(members, {}, [&](Rank member) {
    return std::pair(choices[member.value()].key, member.value());
  });
  // The parent is not `group`, whose members count its subgroups: a Split that
  // fails on only some of them would put those counts out of step.
  PCOMM_ASSIGN_OR_RETURN(CollectiveContext* const context,
                         CollectiveContext::Of(group));
  return NewSubgroup(context->group(), members);
}

}  // namespace pcomm::collective_internal
