#include "pcomm/datatype/datatype.h"

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace pcomm::internal {

absl::StatusOr<Datatype> Datatype::Strided(std::span<const ViewAxis> axes,
                                           size_t element_size,
                                           size_t available) {
  if (axes.empty()) return absl::InvalidArgumentError("a view needs an axis");
  Datatype datatype;
  if (std::ranges::count(axes, 0, &ViewAxis::count) > 0) return datatype;
  size_t last = 0;
  size_t size = element_size;
  for (const auto [count, stride] : axes) {
    size_t reach = 0;
    if (__builtin_mul_overflow(count - 1, stride, &reach) ||
        __builtin_add_overflow(last, reach, &last) ||
        __builtin_mul_overflow(size, count, &size)) {
      return absl::InvalidArgumentError("the view is larger than any array");
    }
  }
  if (last >= available) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the view reaches element ", last, ", but the array has ", available));
  }
  datatype.Append({0, element_size});
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    datatype.Repeat(
        {axis->count, static_cast<ptrdiff_t>(axis->stride * element_size)});
  }
  return datatype;
}

void Datatype::Append(Run run) {
  if (run.size == 0) return;
  if (!axes_.empty()) Flatten();
  size_ += run.size;
  if (!runs_.empty() &&
      static_cast<size_t>(run.offset) ==
          static_cast<size_t>(runs_.back().offset) + runs_.back().size) {
    runs_.back().size += run.size;
  } else {
    runs_.push_back(run);
  }
}

void Datatype::Append(const Datatype& other, ptrdiff_t shift) {
  if (other.size_ == 0) return;
  if (size_ == 0) {
    *this = other;
    for (Run& run : runs_) run.offset += shift;
  } else if (other.axes_.empty()) {
    for (const Run run : other.runs_) Append({run.offset + shift, run.size});
  } else {
    Datatype flat = other;
    flat.Flatten();
    Append(flat, shift);
  }
}

size_t Datatype::CountRuns() const {
  size_t runs = runs_.size();
  for (const Axis axis : axes_) runs *= axis.count;
  return runs;
}

void Datatype::Repeat(Axis axis) {
  if (axis.count == 0) *this = Datatype();
  if (axis.count == 1 || size_ == 0) return;
  size_ *= axis.count;
  if (axes_.empty() && runs_.size() == 1 &&
      std::cmp_equal(axis.stride, runs_.front().size)) {
    runs_.front().size = size_;
  } else {
    axes_.insert(axes_.begin(), axis);
  }
}

void Datatype::Flatten() {
  auto axes = axes_;
  axes_.clear();
  for (; !axes.empty(); axes.pop_back()) {
    const auto once = runs_;
    runs_.clear();
    size_ = 0;
    ptrdiff_t shift = 0;
    for (size_t copy = 0; copy < axes.back().count; ++copy) {
      for (const Run run : once) Append({run.offset + shift, run.size});
      shift += axes.back().stride;
    }
  }
}

}  // namespace pcomm::internal
