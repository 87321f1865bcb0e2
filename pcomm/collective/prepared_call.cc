#include "pcomm/collective/prepared_call.h"

#include <cstring>
#include <utility>

#include "pcomm/base/status_macros.h"

namespace pcomm::collective_internal {

absl::Status PreparedCall::Prepare(const CollectiveCall& call,
                                   std::shared_ptr<const void> kept_function) {
  function = std::move(kept_function);
  buffers = call.buffers;
  if (buffers.in_layout != nullptr)
    buffers.in_layout = &(in_layout = *buffers.in_layout);
  if (buffers.out_layout != nullptr)
    buffers.out_layout = &(out_layout = *buffers.out_layout);
  if (buffers.initial != nullptr) {
    PCOMM_ASSIGN_OR_RETURN(const ByteSpan copy,
                           initial.Provide(call.type.size()));
    buffers.initial = std::memcpy(copy.data(), buffers.initial, copy.size());
  }
  return PlanInto(planned, planner, ShapeOf(call), call.check);
}

}  // namespace pcomm::collective_internal
