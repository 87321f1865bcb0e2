#include "pcomm/datatype/cursor.h"

#include <cstring>
#include <type_traits>

namespace pcomm::internal {
namespace {

template <typename Flat>
void Copy(std::byte* scattered, Flat* flat, size_t size) {
  if constexpr (std::is_const_v<Flat>) {
    std::memcpy(scattered, flat, size);
  } else {
    std::memcpy(flat, scattered, size);
  }
}

// With a constant `run`, each copy is one instruction.
template <typename Flat>
void CopyRuns(std::byte* scattered, size_t stride, Flat* flat, size_t runs,
              auto run) {
  for (size_t i = 0; i < runs; ++i) {
    Copy(scattered + i * stride, flat + i * run, run);
  }
}

template <size_t kSize>
constexpr std::integral_constant<size_t, kSize> kConstant;

}  // namespace

template <bool kGather>
void Cursor::Walk(Flat<kGather> flat, size_t size) {
  const size_t run = scatter_->run;
  position_.resize(scatter_->axes.size());
  for (size_t step = 0; size > 0; flat += step, size -= step) {
    if (run != 0 && within_ == 0 && size >= run) {
      const auto [count, stride] = scatter_->axes.back();
      const size_t runs = std::min(size / run, count - position_.back());
      std::byte* const first = at_ + run_offset_;
      if (run == 8) {
        CopyRuns(first, stride, flat, runs, kConstant<8>);
      } else if (run == 4) {
        CopyRuns(first, stride, flat, runs, kConstant<4>);
      } else {
        CopyRuns(first, stride, flat, runs, run);
      }
      step = runs * run;
      SkipRuns(runs);
      continue;
    }
    const std::span<std::byte> piece =
        run == 0 ? scatter_->pieces[piece_] : std::span(at_ + run_offset_, run);
    step = std::min(size, piece.size() - within_);
    if (step > 0) Copy(piece.data() + within_, flat, step);
    within_ += step;
    if (within_ < piece.size()) continue;
    within_ = 0;
    ++piece_;
    if (run != 0) SkipRuns(1);
  }
}

template void Cursor::Walk<true>(std::byte*, size_t);
template void Cursor::Walk<false>(const std::byte*, size_t);

void Cursor::SkipRuns(size_t runs) {
  for (size_t axis = position_.size(); axis-- > 0; runs = 1) {
    const auto [count, stride] = scatter_->axes[axis];
    position_[axis] += runs;
    run_offset_ += runs * stride;
    if (position_[axis] < count) return;
    position_[axis] = 0;
    run_offset_ -= count * stride;
  }
}

}  // namespace pcomm::internal
