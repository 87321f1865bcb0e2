#ifndef PCOMM_TORCH_REDUCERS_H_
#define PCOMM_TORCH_REDUCERS_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "pcomm/reduction/reducer.h"

namespace pcomm::torch_internal {

// Returns the reducer for the names of a torch.dtype and of a ReduceOp, such as
// "float32" and "SUM", or InvalidArgument if there is none.
absl::StatusOr<collective_internal::Reducer> FindReducer(
    std::string_view dtype, std::string_view reduction);

}  // namespace pcomm::torch_internal

#endif  // PCOMM_TORCH_REDUCERS_H_
