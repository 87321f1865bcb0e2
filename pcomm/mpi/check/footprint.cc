#include "pcomm/mpi/check/footprint.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>

namespace pcomm::mpi_internal::check {

Footprint::Footprint(const void* base, size_t size,
                     const internal::Datatype* layout)
    : base_(std::bit_cast<uintptr_t>(base)),
      layout_(layout),
      bounds_{base_, base_ + size} {
  if (layout == nullptr) return;
  ptrdiff_t lowest = PTRDIFF_MAX;
  ptrdiff_t highest = PTRDIFF_MIN;
  for (const auto& [offset, run_size] : layout->runs()) {
    lowest = std::min(lowest, offset);
    highest = std::max(highest, offset + static_cast<ptrdiff_t>(run_size));
  }
  for (const auto& [count, stride] : layout->axes())
    (stride < 0 ? lowest : highest) +=
        static_cast<ptrdiff_t>(count - 1) * stride;
  bounds_ = {base_ + lowest, base_ + highest};
}

const std::vector<Footprint::Run>& Footprint::runs() const {
  if (!runs_.empty()) return runs_;
  if (layout_ == nullptr) return runs_ = {bounds_};
  runs_.reserve(layout_->CountRuns());
  for (const auto& [offset, size] : layout_->runs())
    runs_.push_back({base_ + offset, base_ + offset + size});
  const auto axes = layout_->axes();
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    const size_t inner = runs_.size();
    for (size_t i = 0; i < inner * (axis->count - 1); ++i)
      runs_.push_back(
          {runs_[i].begin + axis->stride, runs_[i].end + axis->stride});
  }
  if (!std::ranges::is_sorted(runs_, {}, &Run::begin))
    std::ranges::sort(runs_, {}, &Run::begin);
  return runs_;
}

bool Footprint::Overlaps(const Footprint& other) const {
  if (begin() >= other.end() || other.begin() >= end()) return false;
  auto own = runs().begin();
  auto theirs = other.runs().begin();
  while (own != runs_.end() && theirs != other.runs_.end()) {
    if (own->end <= theirs->begin) {
      ++own;
    } else if (theirs->end <= own->begin) {
      ++theirs;
    } else {
      return true;
    }
  }
  return false;
}

bool Footprint::OverlapsItself() const {
  const std::vector<Run>& all = runs();
  return std::ranges::adjacent_find(all, [](const Run& a, const Run& b) {
           return b.begin < a.end;
         }) != all.end();
}

bool IsMapped(uintptr_t begin, uintptr_t end) {
  begin -= begin % getpagesize();
  return msync(std::bit_cast<void*>(begin), end - begin, MS_ASYNC) == 0 ||
         errno != ENOMEM;
}

}  // namespace pcomm::mpi_internal::check
