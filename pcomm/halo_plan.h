// Keeps a rank's ghost cells equal to the cells that its neighbours own.
//
//   const pcomm::Grid grid = {.axes = {{.ranks = 2, .cells = rows},
//                                      {.ranks = 3, .cells = columns}}};
//   PCOMM_ASSIGN_OR_RETURN(auto halo, pcomm::PlanHalo<double>(world, grid));
//   for (int step = 0; step < steps; ++step) {
//     PCOMM_RETURN_IF_ERROR(halo.Start({pressure, density}));
//     ComputeInterior();
//     PCOMM_RETURN_IF_ERROR(halo.Finish({pressure, density}));
//     ComputeRim();
//   }
//
// PlanHalo and Reindex are collectives of the group; see collectives.h. An
// exchange involves only neighbours, and other plans and collectives may run
// between its Start and Finish. Calls out of order fail with FailedPrecondition
// and do no harm. Any other error fails the group as a collective's does.

#ifndef PCOMM_HALO_PLAN_H_
#define PCOMM_HALO_PLAN_H_

#include <cstddef>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "pcomm/access.h"
#include "pcomm/base/options.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective/erased.h"
#include "pcomm/group.h"
#include "pcomm/halo/erased_halo.h"
#include "pcomm/halo/layouts.h"
#include "pcomm/reductions.h"

namespace pcomm {

// PlanHalo makes a plan, which one thread at a time may use. It may outlive its
// group.
template <typename T>
class [[nodiscard]] HaloPlan {
 public:
  // Fields are arrays of the plan's layout, which travel in one message for
  // each neighbour. They are borrowed for one call only, so Finish may get
  // others than Start, though as many.
  using Fields = absl::Span<const std::span<T>>;

  // Sends the cells that others need, and changes none. Waits only for a
  // neighbour that lags by two exchanges; or, if the message has outgrown its
  // channel, for that neighbour to be in any pcomm call.
  absl::Status Start(Fields fields, const WaitOptions& wait = {}) {
    return collective_internal::StartHalo(
        state_.get(), collective_internal::Direction::kForward,
        {fields.size(), Eraser{fields}}, wait);
  }

  // Fills the ghost cells. A cell that is in several `receive` lists gets the
  // value of the highest rank. Afterwards no neighbour needs this rank's help.
  absl::Status Finish(Fields fields, const WaitOptions& wait = {}) {
    return collective_internal::FinishHalo(
        state_.get(), {fields.size(), Eraser{fields}}, nullptr, wait);
  }

  // Sends the other way, from the ghost cells to their owners.
  absl::Status StartReverse(Fields fields, const WaitOptions& wait = {}) {
    return collective_internal::StartHalo(
        state_.get(), collective_internal::Direction::kReverse,
        {fields.size(), Eraser{fields}}, wait);
  }

  // Sets each owned cell to function(cell, ghost) for each of its ghosts, in
  // the order of their ranks, so that every run gives the same bits.
  //
  // A cell that is in both lists for one neighbour is a shared node. It becomes
  // the fold of all its shares in rank order, with this rank's own at its
  // place, and those of one rank in the order of their indices there. So all
  // copies get the same bits if each lists all the others, and none changes
  // between StartReverse and this call.
  template <typename Function>
  absl::Status FinishReverse(Fields fields, Function function,
                             const WaitOptions& wait = {}) {
    using collective_internal::Reduction;
    constexpr Reduction kName = collective_internal::kReductionOf<Function>;
    static_assert(
        kName != Reduction::kMean && kName != Reduction::kOnWholeArrays,
        "FinishReverse combines one cell with one ghost at a time; pass "
        "pcomm::Sum() or another function of two elements");
    const auto reducer = collective_internal::ReducerOf<T>(function);
    return collective_internal::FinishHalo(
        state_.get(), {fields.size(), Eraser{fields}}, &reducer, wait);
  }

  // Replaces the layout, between exchanges. Open channels are kept.
  absl::Status Reindex(std::span<const Neighbor> neighbors,
                       const WaitOptions& wait = {}) {
    return collective_internal::ReindexHalo(state_.get(), neighbors, wait);
  }

 private:
  friend struct internal::Access;
  explicit HaloPlan(collective_internal::HaloHandle state)
      : state_(std::move(state)) {}

  struct Eraser {
    collective_internal::ByteSpan operator()(size_t field) const {
      return std::as_writable_bytes(fields[field]);
    }
    Fields fields;
  };

  collective_internal::HaloHandle state_;
};

// A field has exactly the size of this rank's box with its ghost cells.
template <typename T>
absl::StatusOr<HaloPlan<T>> PlanHalo(Group& group, const Grid& grid,
                                     const WaitOptions& wait = {}) {
  PCOMM_ASSIGN_OR_RETURN(
      collective_internal::HaloHandle state,
      collective_internal::NewHalo(internal::StateOf(group),
                                   internal::ElementTypeOf<T>(), grid, wait));
  return internal::Access::Make<HaloPlan<T>>(std::move(state));
}

// Each rank is listed at most once. A field is long enough for every index.
template <typename T>
absl::StatusOr<HaloPlan<T>> PlanHalo(Group& group,
                                     std::span<const Neighbor> neighbors,
                                     const WaitOptions& wait = {}) {
  PCOMM_ASSIGN_OR_RETURN(collective_internal::HaloHandle state,
                         collective_internal::NewHalo(
                             internal::StateOf(group),
                             internal::ElementTypeOf<T>(), neighbors, wait));
  return internal::Access::Make<HaloPlan<T>>(std::move(state));
}

}  // namespace pcomm

#endif  // PCOMM_HALO_PLAN_H_
