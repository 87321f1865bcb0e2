#include "pcomm/datatype/cursor.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>

#include "pcomm/datatype/datatype.h"

namespace pcomm::internal {
namespace {

// A list of pieces has runs in unrelated objects, between which pointer
// arithmetic is undefined.
std::byte* Displaced(std::byte* base, ptrdiff_t offset) {
  return std::bit_cast<std::byte*>(std::bit_cast<uintptr_t>(base) + offset);
}

template <typename Packed>
void Copy(std::byte* scattered, Packed* packed, size_t size) {
  if constexpr (std::is_const_v<Packed>) {
    std::memcpy(scattered, packed, size);
  } else {
    std::memcpy(packed, scattered, size);
  }
}

// Calls `copy(size)`. Most short runs are a single number, and with a constant
// size their copy is one instruction and no call.
template <typename Function>
void WithKnownSize(size_t size, Function copy) {
  if (size == 8) {
    copy(std::integral_constant<size_t, 8>());
  } else if (size == 4) {
    copy(std::integral_constant<size_t, 4>());
  } else {
    copy(size);
  }
}

// Copies one run at each of `axis.count` places.
template <typename Packed>
void CopyAlongAxis(std::byte* first, Datatype::Axis axis, size_t run_size,
                   Packed* packed) {
  WithKnownSize(run_size, [&](auto size) {
    for (size_t i = 0; i < axis.count; ++i) {
      Copy(first + static_cast<ptrdiff_t>(i) * axis.stride, packed + i * size,
           size);
    }
  });
}

// Copies the first of `runs` that fit `room` whole, and removes them. Returns
// how many bytes they had.
template <typename Packed>
size_t CopyWholeRuns(std::byte* base, std::span<const Datatype::Run>& runs,
                     Packed* packed, size_t room) {
  size_t done = 0;
  auto run = runs.begin();
  for (; run != runs.end() && run->size <= room - done; ++run) {
    const auto [offset, run_size] = *run;
    WithKnownSize(run_size, [&, at = offset](auto size) {
      Copy(Displaced(base, at), packed + done, size);
    });
    done += run_size;
  }
  runs = {run, runs.end()};
  return done;
}

}  // namespace

template <typename Packed>
void Cursor::Walk(Packed* packed, size_t size) {
  const std::span<const Datatype::Run> runs = layout_->runs();
  const std::span<const Datatype::Axis> axes = layout_->axes();
  if (!axes.empty()) index_on_axis_.resize(axes.size());
  for (size_t step = 0; size > 0; packed += step, size -= step) {
    std::byte* const base = Displaced(at_, repetition_offset_);
    const Datatype::Run run = runs[run_];
    if (done_in_run_ > 0 || size < run.size) {
      step = std::min(size, run.size - done_in_run_);
      Copy(Displaced(base, run.offset) + done_in_run_, packed, step);
      done_in_run_ = (done_in_run_ + step) % run.size;
      if (done_in_run_ == 0) ++run_;
    } else if (runs.size() == 1 && !axes.empty()) {
      const size_t count =
          std::min(size / run.size, axes.back().count - index_on_axis_.back());
      CopyAlongAxis(Displaced(base, run.offset), {count, axes.back().stride},
                    run.size, packed);
      step = count * run.size;
      SkipRepetitions(count);
    } else {
      std::span<const Datatype::Run> rest = runs.subspan(run_);
      step = CopyWholeRuns(base, rest, packed, size);
      run_ = runs.size() - rest.size();
    }
    if (run_ == runs.size()) {
      run_ = 0;
      SkipRepetitions(1);
    }
  }
}

template void Cursor::Walk(std::byte*, size_t);
template void Cursor::Walk(const std::byte*, size_t);

void Cursor::SkipRepetitions(size_t count) {
  for (size_t axis = index_on_axis_.size(); axis-- > 0; count = 1) {
    const auto [repetitions, stride] = layout_->axes()[axis];
    index_on_axis_[axis] += count;
    repetition_offset_ += static_cast<ptrdiff_t>(count) * stride;
    if (index_on_axis_[axis] < repetitions) return;
    index_on_axis_[axis] = 0;
    repetition_offset_ -= static_cast<ptrdiff_t>(repetitions) * stride;
  }
}

}  // namespace pcomm::internal
