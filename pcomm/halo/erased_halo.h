// This is the untyped half of halo_plan.h. Each function takes a null exchange
// for a plan that was moved from.

#ifndef PCOMM_HALO_ERASED_HALO_H_
#define PCOMM_HALO_ERASED_HALO_H_

#include <cstddef>
#include <memory>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/collective/erased.h"
#include "pcomm/core/group.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/halo/layouts.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::collective_internal {

class HaloExchange;

struct HaloDeleter {
  void operator()(HaloExchange* exchange) const;
};
using HaloHandle = std::unique_ptr<HaloExchange, HaloDeleter>;

enum class Direction { kForward, kReverse };

struct ErasedFields {
  size_t count;
  absl::FunctionRef<ByteSpan(size_t)> at;
};

absl::StatusOr<HaloHandle> NewHalo(GroupState* group, const ElementType& type,
                                   const Grid& grid, const Deadline& deadline);
absl::StatusOr<HaloHandle> NewHalo(GroupState* group, const ElementType& type,
                                   std::span<const Neighbor> neighbors,
                                   const Deadline& deadline);
absl::Status ReindexHalo(HaloExchange* exchange,
                         std::span<const Neighbor> neighbors,
                         const Deadline& deadline);

absl::Status StartHalo(HaloExchange* exchange, Direction direction,
                       ErasedFields fields, const Deadline& deadline);
// Finishes a forward exchange if `reducer` is null, and else a reverse one.
absl::Status FinishHalo(HaloExchange* exchange, ErasedFields fields,
                        const Reducer* reducer, const Deadline& deadline);

internal::WaitTarget WaitTargetOf(HaloExchange* exchange);

}  // namespace pcomm::collective_internal

#endif  // PCOMM_HALO_ERASED_HALO_H_
