#include "pcomm/mpi/io/view.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

namespace pcomm::mpi_internal::io {
namespace {

// Both terms are at most kOffsetLimit, and so is the result.
int64_t CappedSum(int64_t a, int64_t b) {
  return std::min(a, kOffsetLimit - b) + b;
}

}  // namespace

Order OrderOf(const Shape& shape) {
  const std::span<const Layout::Run> runs = shape.layout().runs();
  if (runs.empty()) return Order::kAscending;
  Order order = Order::kAscending;
  Range last = {runs.front().offset, 0};
  const auto follow_with = [&](int64_t offset) {
    if (offset < last.end()) {
      order = std::max(order, offset < last.offset ? Order::kDescending
                                                   : Order::kOverlapping);
    }
  };
  for (const auto [offset, size] : runs) {
    follow_with(offset);
    last = {offset, static_cast<int64_t>(size)};
  }
  const std::span<const Layout::Axis> axes = shape.layout().axes();
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    follow_with(runs.front().offset + axis->stride);
    last.offset += static_cast<int64_t>(axis->count - 1) * axis->stride;
  }
  return order;
}

View::View(int64_t displacement, std::shared_ptr<const Shape> filetype)
    : displacement_(displacement),
      filetype_(std::move(filetype)),
      is_dense_(!is_empty() && filetype_->is_one_piece() &&
                filetype_->size() == filetype_->extent()),
      overlaps_(OrderOf(*filetype_) != Order::kAscending) {
  for (const Layout::Run run : filetype_->layout().runs())
    starts_.push_back(starts_.back() + static_cast<int64_t>(run.size));
}

int64_t View::BaseOf(int64_t repetition) const {
  int64_t within_copy = 0;
  const std::span<const Layout::Axis> axes = filetype_->layout().axes();
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    const auto count = static_cast<int64_t>(axis->count);
    within_copy += repetition % count * axis->stride;
    repetition /= count;
  }
  // A filetype without a positive extent has only its first copy.
  const int64_t extent = filetype_->extent();
  if (repetition > 0 && (extent <= 0 || repetition > kOffsetLimit / extent))
    return kOffsetLimit;
  return CappedSum(CappedSum(displacement_, repetition * extent), within_copy);
}

size_t View::RunAt(int64_t byte) const {
  return std::ranges::upper_bound(starts_, byte) - starts_.begin() - 1;
}

int64_t View::OffsetOf(int64_t position) const {
  if (is_empty()) return position == 0 ? displacement_ : kOffsetLimit;
  const int64_t byte = position % starts_.back();
  const size_t run = RunAt(byte);
  return CappedSum(
      BaseOf(position / starts_.back()),
      filetype_->layout().runs()[run].offset + byte - starts_[run]);
}

int64_t View::BytesBefore(int64_t offset) const {
  int64_t low = 0;
  for (int64_t high = is_empty() ? 0 : kOffsetLimit; low < high;) {
    const int64_t middle = low + (high - low) / 2;
    if (OffsetOf(middle) < offset) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

bool View::Ascends(int64_t position, int64_t size) const {
  const int64_t each = filetype_->size();
  return !overlaps_ && (filetype_->extent() >= filetype_->true_extent() ||
                        position / each == (position + size - 1) / each);
}

Range View::SpanOf(int64_t position, int64_t size) const {
  if (!Ascends(position, size)) return {0, kOffsetLimit};
  const int64_t first = OffsetOf(position);
  return {first, OffsetOf(position + size - 1) + 1 - first};
}

int64_t View::EstimateRuns(int64_t size) const {
  if (is_dense_) return 1;
  const int64_t mean_run = starts_.back() / (std::ssize(starts_) - 1);
  return (size - 1) / mean_run + 1;
}

View::Walker::Walker(const View& view, int64_t position, int64_t size)
    : view_(view), left_(size) {
  if (size == 0) return;
  rest_ = {view.OffsetOf(position), size};
  if (view.is_dense_) return;
  const int64_t byte = position % view.starts_.back();
  run_ = view.RunAt(byte);
  rest_.size = view.starts_[run_ + 1] - byte;
  EnterRepetition(position / view.starts_.back());
}

void View::Walker::EnterRepetition(int64_t repetition) {
  repetition_ = repetition;
  base_ = view_.BaseOf(repetition);
  const std::span<const Layout::Axis> axes = view_.filetype_->layout().axes();
  if (axes.empty()) {
    left_in_row_ = kOffsetLimit;
    stride_ = view_.filetype_->extent();
  } else {
    const auto count = static_cast<int64_t>(axes.back().count);
    left_in_row_ = count - repetition % count;
    stride_ = axes.back().stride;
  }
}

void View::Walker::EnterNextRun() {
  const std::span<const Layout::Run> runs = view_.filetype_->layout().runs();
  if (++run_ == runs.size()) {
    run_ = 0;
    ++repetition_;
    base_ += stride_;
    if (--left_in_row_ == 0) EnterRepetition(repetition_);
  }
  rest_ = {base_ + runs[run_].offset, static_cast<int64_t>(runs[run_].size)};
}

}  // namespace pcomm::mpi_internal::io
