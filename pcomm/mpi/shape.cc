#include "pcomm/mpi/shape.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace pcomm::mpi_internal {
namespace {

// The difference of any two values up to this size fits, and no address is
// larger.
constexpr int64_t kLargestValue = (int64_t{1} << 62) - 1;

bool IsInRange(int64_t value) {
  return value >= -kLargestValue && value <= kLargestValue;
}

}  // namespace

// A dozen nested constructors reach the limit, where the list takes 4 GiB. That
// is more than a fuzzer may hold, so it meets the limit sooner.
#ifdef PCOMM_FUZZING
const size_t Shape::kMostListedRuns = size_t{1} << 18;
#else
const size_t Shape::kMostListedRuns = size_t{1} << 28;
#endif

Shape::Shape(int64_t size, int64_t alignment)
    : upper_(size), true_upper_(size), alignment_(alignment) {
  layout_.Append({0, static_cast<size_t>(size)});
}

int64_t Shape::Times(int64_t a, int64_t b) {
  int64_t product = 0;
  overflows_ |= __builtin_mul_overflow(a, b, &product) || !IsInRange(product);
  return overflows_ ? 0 : product;
}

int64_t Shape::Plus(int64_t a, int64_t b) {
  int64_t sum = 0;
  overflows_ |= __builtin_add_overflow(a, b, &sum) || !IsInRange(sum);
  return overflows_ ? 0 : sum;
}

void Shape::Cover(const Shape& other, int64_t first_shift, int64_t last_shift) {
  const int64_t low = std::min(first_shift, last_shift);
  const int64_t high = std::max(first_shift, last_shift);
  if (other.marked_lower_)
    marked_lower_ = std::min(marked_lower_.value_or(kLargestValue),
                             Plus(*other.marked_lower_, low));
  if (other.marked_upper_)
    marked_upper_ = std::max(marked_upper_.value_or(-kLargestValue),
                             Plus(*other.marked_upper_, high));
  if (other.size() == 0) return;
  const bool is_first = size() == 0;
  lower_ = std::min(is_first ? kLargestValue : lower_, Plus(other.lower_, low));
  upper_ =
      std::max(is_first ? -kLargestValue : upper_, Plus(other.upper_, high));
  true_lower_ = std::min(is_first ? kLargestValue : true_lower_,
                         Plus(other.true_lower_, low));
  true_upper_ = std::max(is_first ? -kLargestValue : true_upper_,
                         Plus(other.true_upper_, high));
  alignment_ = std::max(alignment_, other.alignment_);
}

void Shape::Repeat(int64_t count, int64_t stride) {
  if (count == 0) {
    *this = Shape();
    return;
  }
  Times(count, size());
  Cover(*this, 0, Times(count - 1, stride));
  if (!overflows_) layout_.Repeat({static_cast<size_t>(count), stride});
}

void Shape::Append(const Shape& other, int64_t count, int64_t displacement) {
  overflows_ |= other.overflows_;
  has_too_many_runs_ |= other.has_too_many_runs_;
  if (count == 0) return;
  const int64_t added = Times(count, other.size());
  Plus(size(), added);
  Cover(other, displacement,
        Plus(displacement, Times(count - 1, other.extent())));
  if (overflows_ || has_too_many_runs_ || added == 0) return;
  const bool is_one_run =
      other.is_one_piece() && (count == 1 || other.extent() == other.size());
  const size_t runs = is_one_run ? 1 : other.layout_.CountRuns() * count;
  if (size() > 0 && layout_.CountRuns() + runs > kMostListedRuns) {
    has_too_many_runs_ = true;
  } else if (is_one_run) {
    layout_.Append(
        {displacement + other.true_lower_, static_cast<size_t>(added)});
  } else {
    Layout block = other.layout_;
    block.Repeat({static_cast<size_t>(count), other.extent()});
    layout_.Append(block, displacement);
  }
}

void Shape::Resize(int64_t lower, int64_t extent) {
  MarkLower(Plus(lower, 0));
  MarkUpper(Plus(lower, extent));
}

void Shape::Pad() {
  if (marked_upper_ || size() == 0 || extent() < 0) return;
  upper_ = Plus(upper_, (alignment_ - extent() % alignment_) % alignment_);
}

}  // namespace pcomm::mpi_internal
