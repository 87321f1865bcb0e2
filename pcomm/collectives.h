// A collective is an operation in which all ranks of a group take part.
//
//   PCOMM_RETURN_IF_ERROR(pcomm::Broadcast(world, settings, pcomm::Rank(0)));
//   PCOMM_ASSIGN_OR_RETURN(const double total,
//                          pcomm::AllReduce(world, share, pcomm::Sum()));
//
// Every member makes the same calls in the same order, from one thread at a
// time. No call returns OK before all members have made it with the same root,
// type, count and reduction. After it has, no other rank needs this one's help
// to finish.
//
// `in` and `out` are contiguous ranges, Views or single values, of one element
// type. They may overlap in any way, and are free when the call returns.
//
// Any error, be it a timeout or a bad argument, leaves `out` unspecified and
// fails the group's collectives and halo plans for good, on every member. Its
// channels work on, and a new Subgroup starts afresh.
//
// collective_descriptions.h has the forms that do not block.

#ifndef PCOMM_COLLECTIVES_H_
#define PCOMM_COLLECTIVES_H_

#include <concepts>
#include <cstdint>
#include <ranges>
#include <span>
#include <type_traits>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/access.h"
#include "pcomm/base/options.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective/call.h"
#include "pcomm/collective_arguments.h"
#include "pcomm/elements.h"
#include "pcomm/group.h"
#include "pcomm/reductions.h"

namespace pcomm {
namespace collective_internal {

template <typename Out>
absl::Status PerformOn(Group& group, Collective collective,
                       const InputFor<Out>& in,
                       std::remove_reference_t<Out>& out,
                       const Particulars& particulars,
                       const WaitOptions& wait) {
  return Perform(internal::StateOf(group),
                 CallOf<Out>(collective, in, out, particulars), wait);
}

}  // namespace collective_internal

// Returns a group of the members that pass the same `color`, in the order of
// their keys. Those with equal keys keep the order that they have here.
inline absl::StatusOr<Group> Split(Group& group, int color, int64_t key,
                                   const WaitOptions& wait = {}) {
  return internal::Wrap<Group>(collective_internal::SplitGroup(
      internal::StateOf(group), color, key, wait));
}

inline absl::StatusOr<Group> Split(Group& group, int color,
                                   const WaitOptions& wait = {}) {
  return Split(group, color, /*key=*/0, wait);
}

// Returns once every member has called it.
inline absl::Status Barrier(Group& group, const WaitOptions& wait = {}) {
  return collective_internal::Perform(
      internal::StateOf(group),
      {collective_internal::Collective::kBarrier,
       internal::ElementTypeOf<char>()},
      wait);
}

// Copies the root's `data` to every other rank's, which has the same size.
template <typename Data>
absl::Status Broadcast(Group& group, Data&& data, Rank root,
                       const WaitOptions& wait = {}) {
  return collective_internal::PerformOn<Data>(
      group, collective_internal::Collective::kBroadcast, data, data,
      {.root = root}, wait);
}

// Reductions work element by element; see reductions.h. `in` and `out` have the
// same size. The order of the operands depends only on the sizes and on which
// ranks share a host, so every run gives the same bits.

// Every rank gets the same bits.
template <typename Out, typename Function>
  requires(!std::same_as<Function, WaitOptions>)
absl::Status AllReduce(Group& group, collective_internal::InputFor<Out> in,
                       Out&& out, Function function,
                       const WaitOptions& wait = {}) {
  return collective_internal::PerformOn<Out>(
      group, collective_internal::Collective::kAllReduce, in, out,
      {.reducer = collective_internal::ReducerFor<Out>(function)}, wait);
}

// This form reduces a single element, and returns the result.
template <typename T, typename Function>
absl::StatusOr<T> AllReduce(Group& group, T value, Function function,
                            const WaitOptions& wait = {}) {
  constexpr bool kIsArray =
      !PlainData<T> && (std::ranges::range<T> || std::is_pointer_v<T>);
  static_assert(!kIsArray,
                "this form of AllReduce returns a single value; for an array, "
                "pass an output too: AllReduce(group, in, out, function)");
  if constexpr (!kIsArray) {
    const std::span<T> element(&value, 1);
    PCOMM_RETURN_IF_ERROR(AllReduce(group, element, element, function, wait));
  }
  return value;
}

// Only the root's `out` is used.
template <typename Out, typename Function>
absl::Status Reduce(Group& group, collective_internal::InputFor<Out> in,
                    Out&& out, Function function, Rank root,
                    const WaitOptions& wait = {}) {
  return collective_internal::PerformOn<Out>(
      group, collective_internal::Collective::kReduce, in, out,
      {.root = root, .reducer = collective_internal::ReducerFor<Out>(function)},
      wait);
}

// Rank r gets the reduction over ranks 0 to r. Scans keep the ranks' order, so
// their function need not be commutative.
template <typename Out, typename Function>
absl::Status InclusiveScan(Group& group, collective_internal::InputFor<Out> in,
                           Out&& out, Function function,
                           const WaitOptions& wait = {}) {
  return collective_internal::PerformOn<Out>(
      group, collective_internal::Collective::kInclusiveScan, in, out,
      {.reducer = collective_internal::ReducerFor<Out>(function)}, wait);
}

// Rank r gets the reduction over rank 0's `initial` and ranks 0 to r - 1.
template <typename Out, typename Function>
absl::Status ExclusiveScan(Group& group, collective_internal::InputFor<Out> in,
                           Out&& out, internal::ElementOf<Out> initial,
                           Function function, const WaitOptions& wait = {}) {
  return collective_internal::PerformOn<Out>(
      group, collective_internal::Collective::kExclusiveScan, in, out,
      {.reducer = collective_internal::ReducerFor<Out>(function),
       .initial = &initial},
      wait);
}

// The remaining calls work on blocks. An array with a block for each rank holds
// them in rank order, without gaps and of one size; or else as its BlockCounts
// say. Elements of `out` that lie in no block are left as they are.

// `in` has a block for each rank, of the size of `out`. Rank r gets the
// reduction of all ranks' block r.
template <typename Out, typename Function>
absl::Status ReduceScatter(Group& group, collective_internal::InputFor<Out> in,
                           Out&& out, Function function,
                           const WaitOptions& wait = {}) {
  return collective_internal::PerformOn<Out>(
      group, collective_internal::Collective::kReduceScatter, in, out,
      {.reducer = collective_internal::ReducerFor<Out>(function)}, wait);
}

// `counts` is the same on every rank, and has no displacements.
template <typename Out, typename Function>
absl::Status ReduceScatterUneven(Group& group,
                                 collective_internal::InputFor<Out> in,
                                 BlockCounts counts, Out&& out,
                                 Function function,
                                 const WaitOptions& wait = {}) {
  return collective_internal::PerformOn<Out>(
      group, collective_internal::Collective::kReduceScatterUneven, in, out,
      {.reducer = collective_internal::ReducerFor<Out>(function),
       .in_blocks = counts},
      wait);
}

// The root's `out` gets each rank's `in`. Only the root's `out` and `counts`
// are used.
template <typename Out>
absl::Status Gather(Group& group, collective_internal::InputFor<Out> in,
                    Out&& out, Rank root, const WaitOptions& wait = {}) {
  return collective_internal::PerformOn<Out>(
      group, collective_internal::Collective::kGather, in, out, {.root = root},
      wait);
}

template <typename Out>
absl::Status GatherUneven(Group& group, collective_internal::InputFor<Out> in,
                          Out&& out, BlockCounts counts, Rank root,
                          const WaitOptions& wait = {}) {
  return collective_internal::PerformOn<Out>(
      group, collective_internal::Collective::kGatherUneven, in, out,
      {.root = root, .out_blocks = counts}, wait);
}

// Every rank's `out` gets each rank's `in`.
template <typename Out>
absl::Status AllGather(Group& group, collective_internal::InputFor<Out> in,
                       Out&& out, const WaitOptions& wait = {}) {
  return collective_internal::PerformOn<Out>(
      group, collective_internal::Collective::kAllGather, in, out, {}, wait);
}

template <typename Out>
absl::Status AllGatherUneven(Group& group,
                             collective_internal::InputFor<Out> in, Out&& out,
                             BlockCounts counts, const WaitOptions& wait = {}) {
  return collective_internal::PerformOn<Out>(
      group, collective_internal::Collective::kAllGatherUneven, in, out,
      {.out_blocks = counts}, wait);
}

// Each rank's `out` gets its block of the root's `in`. Only the root's `in` and
// `counts` are used.
template <typename Out>
absl::Status Scatter(Group& group, collective_internal::InputFor<Out> in,
                     Out&& out, Rank root, const WaitOptions& wait = {}) {
  return collective_internal::PerformOn<Out>(
      group, collective_internal::Collective::kScatter, in, out, {.root = root},
      wait);
}

template <typename Out>
absl::Status ScatterUneven(Group& group, collective_internal::InputFor<Out> in,
                           BlockCounts counts, Out&& out, Rank root,
                           const WaitOptions& wait = {}) {
  return collective_internal::PerformOn<Out>(
      group, collective_internal::Collective::kScatterUneven, in, out,
      {.root = root, .in_blocks = counts}, wait);
}

// Block j of rank i's `in` becomes block i of rank j's `out`.
template <typename Out>
absl::Status AllToAll(Group& group, collective_internal::InputFor<Out> in,
                      Out&& out, const WaitOptions& wait = {}) {
  return collective_internal::PerformOn<Out>(
      group, collective_internal::Collective::kAllToAll, in, out, {}, wait);
}

template <typename Out>
absl::Status AllToAllUneven(Group& group, collective_internal::InputFor<Out> in,
                            BlockCounts in_counts, Out&& out,
                            BlockCounts out_counts,
                            const WaitOptions& wait = {}) {
  return collective_internal::PerformOn<Out>(
      group, collective_internal::Collective::kAllToAllUneven, in, out,
      {.in_blocks = in_counts, .out_blocks = out_counts}, wait);
}

}  // namespace pcomm

#endif  // PCOMM_COLLECTIVES_H_
