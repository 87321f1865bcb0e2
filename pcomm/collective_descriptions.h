// Each collective has a description: a function of the same name and arguments
// in the namespace `collective`, without the group and the wait options. A
// description does nothing by itself. Pass it straight to a Scope, which starts
// it, or to PlanCollective.
//
//   scope.Start(pcomm::collective::AllReduce(bucket, bucket, pcomm::Mean()));
//
// All that collectives.h says holds, and on other ranks a started collective
// may meet the blocking form. The arrays are borrowed until it has ended; all
// other arguments are copied.

#ifndef PCOMM_COLLECTIVE_DESCRIPTIONS_H_
#define PCOMM_COLLECTIVE_DESCRIPTIONS_H_

#include <memory>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>

#include "pcomm/access.h"
#include "pcomm/base/rank.h"
#include "pcomm/collective/scoped.h"
#include "pcomm/collective_arguments.h"
#include "pcomm/elements.h"
#include "pcomm/reductions.h"

namespace pcomm {
namespace collective {

// It refers to its Views and counts, which may be temporaries, and so can be
// neither copied nor moved.
template <typename T>
class [[nodiscard]] Description {
 public:
  Description(const Description&) = delete;
  Description& operator=(const Description&) = delete;

 private:
  friend struct internal::Access;

  explicit Description(collective_internal::DeferredCall state)
      : state_(std::move(state)) {
    const void*& initial = state_.call.buffers.initial;
    if (initial != nullptr)
      initial = &initial_.emplace(*static_cast<const T*>(initial));
  }

  collective_internal::DeferredCall state_;
  std::optional<T> initial_;
};

}  // namespace collective

namespace collective_internal {

// Returns a reducer of elements as in `Out`, which lasts as long as `owner`
// does. A function without state needs no owner, and so no allocation.
template <typename Out, typename Function>
Reducer LastingReducerFor(Function function,
                          std::shared_ptr<const void>& owner) {
  if constexpr (std::is_empty_v<Function> &&
                std::is_trivially_default_constructible_v<Function>) {
    static const Function kStateless = Function();
    return ReducerFor<Out>(kStateless);
  } else {
    const auto kept = std::make_shared<const Function>(std::move(function));
    owner = kept;
    return ReducerFor<Out>(*kept);
  }
}

// `In` and `Out` are references, but for temporaries. There is one function, or
// none.
template <typename In, typename Out, typename... Function>
collective::Description<internal::ElementOf<Out>> Describe(
    Collective collective, std::remove_reference_t<In>& in,
    std::remove_reference_t<Out>& out, Particulars particulars,
    Function... function) {
  std::shared_ptr<const void> owner;
  ((particulars.reducer = LastingReducerFor<Out>(std::move(function), owner)),
   ...);
  const CollectiveCall call = CallOf<Out>(collective, in, out, particulars);
  return internal::Access::Make<
      collective::Description<internal::ElementOf<Out>>>(DeferredCall{
      call,
      std::move(owner),
      {internal::OwnerOfBorrowed<In>(in, call.buffers.in.data()),
       internal::OwnerOfBorrowed<Out>(out, call.buffers.out.data())}});
}

}  // namespace collective_internal

namespace collective {

inline Description<char> Barrier() {
  std::span<char> nothing;
  return collective_internal::Describe<std::span<char>, std::span<char>>(
      collective_internal::Collective::kBarrier, nothing, nothing, {});
}

template <typename Data>
Description<internal::ElementOf<Data>> Broadcast(Data&& data, Rank root) {
  return collective_internal::Describe<Data, Data>(
      collective_internal::Collective::kBroadcast, data, data, {.root = root});
}

template <typename In, typename Out, typename Function>
Description<internal::ElementOf<Out>> AllReduce(In&& in, Out&& out,
                                                Function function) {
  return collective_internal::Describe<In, Out>(
      collective_internal::Collective::kAllReduce, in, out, {},
      std::move(function));
}

template <typename In, typename Out, typename Function>
Description<internal::ElementOf<Out>> Reduce(In&& in, Out&& out,
                                             Function function, Rank root) {
  return collective_internal::Describe<In, Out>(
      collective_internal::Collective::kReduce, in, out, {.root = root},
      std::move(function));
}

template <typename In, typename Out, typename Function>
Description<internal::ElementOf<Out>> InclusiveScan(In&& in, Out&& out,
                                                    Function function) {
  return collective_internal::Describe<In, Out>(
      collective_internal::Collective::kInclusiveScan, in, out, {},
      std::move(function));
}

template <typename In, typename Out, typename Function>
Description<internal::ElementOf<Out>> ExclusiveScan(
    In&& in, Out&& out, const internal::ElementOf<Out>& initial,
    Function function) {
  return collective_internal::Describe<In, Out>(
      collective_internal::Collective::kExclusiveScan, in, out,
      {.initial = &initial}, std::move(function));
}

template <typename In, typename Out, typename Function>
Description<internal::ElementOf<Out>> ReduceScatter(In&& in, Out&& out,
                                                    Function function) {
  return collective_internal::Describe<In, Out>(
      collective_internal::Collective::kReduceScatter, in, out, {},
      std::move(function));
}

template <typename In, typename Out, typename Function>
Description<internal::ElementOf<Out>> ReduceScatterUneven(In&& in,
                                                          BlockCounts counts,
                                                          Out&& out,
                                                          Function function) {
  return collective_internal::Describe<In, Out>(
      collective_internal::Collective::kReduceScatterUneven, in, out,
      {.in_blocks = counts}, std::move(function));
}

template <typename In, typename Out>
Description<internal::ElementOf<Out>> Gather(In&& in, Out&& out, Rank root) {
  return collective_internal::Describe<In, Out>(
      collective_internal::Collective::kGather, in, out, {.root = root});
}

template <typename In, typename Out>
Description<internal::ElementOf<Out>> GatherUneven(In&& in, Out&& out,
                                                   BlockCounts counts,
                                                   Rank root) {
  return collective_internal::Describe<In, Out>(
      collective_internal::Collective::kGatherUneven, in, out,
      {.root = root, .out_blocks = counts});
}

template <typename In, typename Out>
Description<internal::ElementOf<Out>> AllGather(In&& in, Out&& out) {
  return collective_internal::Describe<In, Out>(
      collective_internal::Collective::kAllGather, in, out, {});
}

template <typename In, typename Out>
Description<internal::ElementOf<Out>> AllGatherUneven(In&& in, Out&& out,
                                                      BlockCounts counts) {
  return collective_internal::Describe<In, Out>(
      collective_internal::Collective::kAllGatherUneven, in, out,
      {.out_blocks = counts});
}

template <typename In, typename Out>
Description<internal::ElementOf<Out>> Scatter(In&& in, Out&& out, Rank root) {
  return collective_internal::Describe<In, Out>(
      collective_internal::Collective::kScatter, in, out, {.root = root});
}

template <typename In, typename Out>
Description<internal::ElementOf<Out>> ScatterUneven(In&& in, BlockCounts counts,
                                                    Out&& out, Rank root) {
  return collective_internal::Describe<In, Out>(
      collective_internal::Collective::kScatterUneven, in, out,
      {.root = root, .in_blocks = counts});
}

template <typename In, typename Out>
Description<internal::ElementOf<Out>> AllToAll(In&& in, Out&& out) {
  return collective_internal::Describe<In, Out>(
      collective_internal::Collective::kAllToAll, in, out, {});
}

template <typename In, typename Out>
Description<internal::ElementOf<Out>> AllToAllUneven(In&& in,
                                                     BlockCounts in_counts,
                                                     Out&& out,
                                                     BlockCounts out_counts) {
  return collective_internal::Describe<In, Out>(
      collective_internal::Collective::kAllToAllUneven, in, out,
      {.in_blocks = in_counts, .out_blocks = out_counts});
}

}  // namespace collective
}  // namespace pcomm

#endif  // PCOMM_COLLECTIVE_DESCRIPTIONS_H_
