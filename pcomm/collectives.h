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
// `in` and `out` are anything that converts to a std::span, of one element
// type. They may overlap in any way, and are free when the call returns.
//
// Any error, be it a timeout or a bad argument, leaves `out` unspecified and
// fails the group's collectives and halo plans for good, on every member. Its
// channels work on, and a new Subgroup starts afresh.

#ifndef PCOMM_COLLECTIVES_H_
#define PCOMM_COLLECTIVES_H_

#include <cstddef>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/access.h"
#include "pcomm/base/options.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective/args.h"
#include "pcomm/collective/call.h"
#include "pcomm/collective/erased.h"
#include "pcomm/group.h"
#include "pcomm/plain_data.h"
#include "pcomm/reductions.h"
#include "pcomm/view.h"

namespace pcomm {
namespace collective_internal {

template <typename Out>
using InputFor = std::span<const ElementOf<Out>>;

template <typename Out>
CollectiveCall CallOf(Collective collective, InputFor<Out> in, Out& out,
                      Rank root = Rank(0)) {
  return {collective, internal::ElementTypeOf<ElementOf<Out>>(),
          std::as_bytes(in), BytesOf(out), root.value()};
}

template <typename Out, typename Function>
CollectiveCall CallOf(Collective collective, InputFor<Out> in, Out& out,
                      Rank root, const Function& function) {
  CollectiveCall call = CallOf(collective, in, out, root);
  call.reducer = ReducerOf<ElementOf<Out>>(function);
  return call;
}

}  // namespace collective_internal

// Returns a group of the members that pass the same `color`, in the order that
// they have here.
inline absl::StatusOr<Group> Split(Group& group, int color,
                                   const WaitOptions& wait = {}) {
  return internal::Wrap<Group>(
      collective_internal::SplitGroup(internal::StateOf(group), color, wait));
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
  return collective_internal::Perform(
      internal::StateOf(group),
      collective_internal::CallOf(collective_internal::Collective::kBroadcast,
                                  data, data, root),
      wait);
}

// Reductions work element by element; see reductions.h. `in` and `out` have the
// same size. The order of the operands depends only on the sizes and on which
// ranks share a host, so every run gives the same bits.

// Every rank gets the same bits.
template <typename Out,
          ReductionOf<collective_internal::ElementOf<Out>> Function>
absl::Status AllReduce(Group& group, collective_internal::InputFor<Out> in,
                       Out&& out, Function function,
                       const WaitOptions& wait = {}) {
  return collective_internal::Perform(
      internal::StateOf(group),
      collective_internal::CallOf(collective_internal::Collective::kAllReduce,
                                  in, out, Rank(0), function),
      wait);
}

// This form reduces a single element, and returns the result.
template <PlainData T, ReductionOf<T> Function>
absl::StatusOr<T> AllReduce(Group& group, T value, Function function,
                            const WaitOptions& wait = {}) {
  const std::span<T> element(&value, 1);
  PCOMM_RETURN_IF_ERROR(AllReduce(group, element, element, function, wait));
  return value;
}

// Only the root's `out` is used.
template <typename Out,
          ReductionOf<collective_internal::ElementOf<Out>> Function>
absl::Status Reduce(Group& group, collective_internal::InputFor<Out> in,
                    Out&& out, Function function, Rank root,
                    const WaitOptions& wait = {}) {
  return collective_internal::Perform(
      internal::StateOf(group),
      collective_internal::CallOf(collective_internal::Collective::kReduce, in,
                                  out, root, function),
      wait);
}

// Rank r gets the reduction over ranks 0 to r. Scans keep the ranks' order, so
// their function need not be commutative.
template <typename Out,
          ReductionOf<collective_internal::ElementOf<Out>> Function>
absl::Status InclusiveScan(Group& group, collective_internal::InputFor<Out> in,
                           Out&& out, Function function,
                           const WaitOptions& wait = {}) {
  return collective_internal::Perform(
      internal::StateOf(group),
      collective_internal::CallOf(
          collective_internal::Collective::kInclusiveScan, in, out, Rank(0),
          function),
      wait);
}

// Rank r gets the reduction over rank 0's `initial` and ranks 0 to r - 1.
template <typename Out,
          ReductionOf<collective_internal::ElementOf<Out>> Function>
absl::Status ExclusiveScan(Group& group, collective_internal::InputFor<Out> in,
                           Out&& out,
                           collective_internal::ElementOf<Out> initial,
                           Function function, const WaitOptions& wait = {}) {
  collective_internal::CollectiveCall call = collective_internal::CallOf(
      collective_internal::Collective::kExclusiveScan, in, out, Rank(0),
      function);
  call.initial = &initial;
  return collective_internal::Perform(internal::StateOf(group), call, wait);
}

// The remaining calls move blocks. An array with a block for each rank holds
// them in rank order, without gaps. Blocks have one size, or else those that
// `counts` gives in elements.

// The root's `out` gets each rank's `in`. Only the root's `out` and `counts`
// are used.
template <typename Out>
absl::Status Gather(Group& group, collective_internal::InputFor<Out> in,
                    Out&& out, Rank root, const WaitOptions& wait = {}) {
  return collective_internal::Perform(
      internal::StateOf(group),
      collective_internal::CallOf(collective_internal::Collective::kGather, in,
                                  out, root),
      wait);
}
template <typename Out>
absl::Status GatherUneven(Group& group, collective_internal::InputFor<Out> in,
                          Out&& out, std::span<const size_t> counts, Rank root,
                          const WaitOptions& wait = {}) {
  collective_internal::CollectiveCall call = collective_internal::CallOf(
      collective_internal::Collective::kGatherUneven, in, out, root);
  call.out_counts = counts;
  return collective_internal::Perform(internal::StateOf(group), call, wait);
}

// Every rank's `out` gets each rank's `in`.
template <typename Out>
absl::Status AllGather(Group& group, collective_internal::InputFor<Out> in,
                       Out&& out, const WaitOptions& wait = {}) {
  return collective_internal::Perform(
      internal::StateOf(group),
      collective_internal::CallOf(collective_internal::Collective::kAllGather,
                                  in, out),
      wait);
}
template <typename Out>
absl::Status AllGatherUneven(Group& group,
                             collective_internal::InputFor<Out> in, Out&& out,
                             std::span<const size_t> counts,
                             const WaitOptions& wait = {}) {
  collective_internal::CollectiveCall call = collective_internal::CallOf(
      collective_internal::Collective::kAllGatherUneven, in, out);
  call.out_counts = counts;
  return collective_internal::Perform(internal::StateOf(group), call, wait);
}

// Each rank's `out` gets its block of the root's `in`. Only the root's `in` and
// `counts` are used.
template <typename Out>
absl::Status Scatter(Group& group, collective_internal::InputFor<Out> in,
                     Out&& out, Rank root, const WaitOptions& wait = {}) {
  return collective_internal::Perform(
      internal::StateOf(group),
      collective_internal::CallOf(collective_internal::Collective::kScatter, in,
                                  out, root),
      wait);
}
template <typename Out>
absl::Status ScatterUneven(Group& group, collective_internal::InputFor<Out> in,
                           std::span<const size_t> counts, Out&& out, Rank root,
                           const WaitOptions& wait = {}) {
  collective_internal::CollectiveCall call = collective_internal::CallOf(
      collective_internal::Collective::kScatterUneven, in, out, root);
  call.in_counts = counts;
  return collective_internal::Perform(internal::StateOf(group), call, wait);
}

// Block j of rank i's `in` becomes block i of rank j's `out`.
template <typename Out>
absl::Status AllToAll(Group& group, collective_internal::InputFor<Out> in,
                      Out&& out, const WaitOptions& wait = {}) {
  return collective_internal::Perform(
      internal::StateOf(group),
      collective_internal::CallOf(collective_internal::Collective::kAllToAll,
                                  in, out),
      wait);
}
template <typename Out>
absl::Status AllToAllUneven(Group& group, collective_internal::InputFor<Out> in,
                            std::span<const size_t> in_counts, Out&& out,
                            std::span<const size_t> out_counts,
                            const WaitOptions& wait = {}) {
  collective_internal::CollectiveCall call = collective_internal::CallOf(
      collective_internal::Collective::kAllToAllUneven, in, out);
  call.in_counts = in_counts;
  call.out_counts = out_counts;
  return collective_internal::Perform(internal::StateOf(group), call, wait);
}

}  // namespace pcomm

#endif  // PCOMM_COLLECTIVES_H_
