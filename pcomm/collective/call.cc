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

// Returns whether a barrier, broadcast or reduction is valid, and its messages
// need no scratch array and no chunks.
bool IsSmallAndPlain(const CollectiveCall& call, const Topology& topology) {
  const CollectiveBuffers& buffers = call.buffers;
  const bool has_output =
      call.collective != Collective::kReduce || call.root == topology.rank();
  return buffers.in.size() <= kSmallTransfer &&
         (!has_output || buffers.in.size() == buffers.out.size()) &&
         buffers.in_layout == nullptr && buffers.out_layout == nullptr &&
         call.reducer.commutes() && call.reducer.accumulator == nullptr &&
         (buffers.in.data() == buffers.out.data() ||
          !Overlap(buffers.in, buffers.out)) &&
         call.root >= 0 && call.root < topology.size();
}

// Such a call needs no more than the messages of the argument check.
bool RidesOnCheck(const CollectiveCall& call) {
  return call.collective == Collective::kAllReduce ||
         call.collective == Collective::kBarrier ||
         (call.collective == Collective::kBroadcast &&
          call.check == ArgumentCheck::kRun);
}

bool GoesOneWay(const CollectiveCall& call, const Topology& topology) {
  return (call.collective == Collective::kBroadcast ||
          call.collective == Collective::kReduce) &&
         call.check == ArgumentCheck::kSkip && !topology.spans_hosts();
}

// Returns whether the call is valid, and its schedule would be one all-reduce
// in the check, of an array that holds all inputs.
bool MergesInCheck(const CollectiveCall& call, size_t ranks) {
  const size_t in = call.buffers.in.size();
  const size_t out = call.buffers.out.size();
  if (in == 0 || in > kLargestMergedInputs ||
      call.buffers.in_layout != nullptr || call.buffers.out_layout != nullptr) {
    return false;
  }
  switch (call.collective) {
    case Collective::kAllGather:
      return out == in * ranks && out <= kLargestMergedInputs;
    case Collective::kAllToAll:
      return out == in && in % (ranks * call.type.size()) == 0 &&
             in * ranks <= kLargestMergedInputs;
    case Collective::kReduceScatter:
      return in == out * ranks && call.reducer.commutes() &&
             call.reducer.accumulator == nullptr;
    default:
      return false;
  }
}

// Sends the messages of that schedule. Planning would take as long as they do.
ABSL_ATTRIBUTE_NOINLINE absl::Status MergeInCheck(CollectiveContext& context,
                                                  const CollectiveCall& call,
                                                  const Deadline& deadline) {
  const size_t rank = context.topology().rank();
  const size_t ranks = context.topology().size();
  const ConstByteSpan in = call.buffers.in;
  const ByteSpan out = call.buffers.out;
  const bool reduces = call.collective == Collective::kReduceScatter;
  alignas(64) std::byte memory[kLargestMergedInputs];
  const ByteSpan all(memory, reduces ? in.size() : in.size() * ranks);
  if (!reduces) {
    std::ranges::fill(all, std::byte{0});
    std::ranges::copy(in, &all[rank * in.size()]);
  }
  PCOMM_RETURN_IF_ERROR(context.RunInCheck(ArgsOf(ShapeOf(call)),
                                           reduces ? in : all, all, deadline));

  if (call.collective != Collective::kAllToAll) {
    std::copy_n(&all[reduces ? rank * out.size() : 0], out.size(), out.data());
    return absl::OkStatus();
  }
  const size_t block = in.size() / ranks;
  for (size_t peer = 0; peer < ranks; ++peer) {
    std::copy_n(&all[peer * in.size() + rank * block], block,
                &out[peer * block]);
  }
  return absl::OkStatus();
}

ABSL_ATTRIBUTE_NOINLINE absl::Status PlanAndRun(CollectiveContext& context,
                                                const CollectiveCall& call,
                                                const Deadline& deadline) {
  const Topology& topology = context.topology();
  const CallShape shape = ShapeOf(call);
  if (const absl::Status valid = ValidateShape(topology, shape); !valid.ok()) {
    PCOMM_RETURN_IF_ERROR(context.status());
    return call.check == ArgumentCheck::kSkip
               ? valid
               : context.Fail(NameOf(call.collective), valid);
  }
  const CollectiveArgs args = ArgsOf(shape);
  bool counts_differ = false;
  PCOMM_RETURN_IF_ERROR(context.Run(
      args, call.check,
      [&](Planner& planner) { PlanSteps(shape, call.check, planner); },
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

[[gnu::flatten]] absl::Status Perform(GroupState* group,
                                      const CollectiveCall& call,
                                      const Deadline& deadline) {
  PCOMM_ASSIGN_OR_RETURN(CollectiveContext* const context,
                         CollectiveContext::Of(group));
  const Topology& topology = context->topology();
  if (const bool rides = RidesOnCheck(call);
      (rides || GoesOneWay(call, topology)) &&
      IsSmallAndPlain(call, topology)) {
    const auto [in, out] = std::pair(call.buffers.in, call.buffers.out);
    const CollectiveArgs args = {call.collective, &call.type, in.size(),
                                 call.root, call.reducer};
    return rides ? context->RunInCheck(args, in, out, deadline)
                 : context->RunOneWay(args, in, out, deadline);
  }
  return MergesInCheck(call, topology.size())
             ? MergeInCheck(*context, call, deadline)
             : PlanAndRun(*context, call, deadline);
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
