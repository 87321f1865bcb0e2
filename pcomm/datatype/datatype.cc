#include "pcomm/datatype/datatype.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace pcomm::internal {

absl::StatusOr<Scatter> StridedScatter(std::span<const ViewAxis> axes,
                                       size_t element_size, size_t available) {
  if (axes.empty()) return absl::InvalidArgumentError("a view needs an axis");
  if (std::ranges::count(axes, 0, &ViewAxis::count) > 0) return Scatter();
  Scatter scatter = {.run = element_size, .size = element_size};
  size_t last = 0;
  for (const auto [count, stride] : axes) {
    size_t reach = 0;
    if (__builtin_mul_overflow(count - 1, stride, &reach) ||
        __builtin_add_overflow(last, reach, &last) ||
        __builtin_mul_overflow(scatter.size, count, &scatter.size)) {
      return absl::InvalidArgumentError("the view is larger than any array");
    }
    if (count > 1) scatter.axes.push_back({count, stride * element_size});
  }
  if (last >= available) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the view reaches element ", last, ", but the array has ", available));
  }
  for (; !scatter.axes.empty() && scatter.axes.back().stride == scatter.run;
       scatter.axes.pop_back()) {
    scatter.run *= scatter.axes.back().count;
  }
  if (scatter.axes.empty()) scatter.axes.push_back({1, 0});
  return scatter;
}

}  // namespace pcomm::internal
