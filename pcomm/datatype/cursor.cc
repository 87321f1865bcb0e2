#include "pcomm/datatype/cursor.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <span>
#include <type_traits>

#include "pcomm/datatype/datatype.h"

namespace pcomm::internal {
namespace {

// Beyond this size, the wider registers of memcpy pay for the call.
constexpr size_t kLongestShortRun = 192;

// Prefetching runs this many elements ahead.
constexpr ptrdiff_t kPrefetchDistance = 4;

// A list of pieces has runs in unrelated objects, between which pointer
// arithmetic is undefined.
std::byte* Displaced(std::byte* base, ptrdiff_t offset) {
  return std::bit_cast<std::byte*>(std::bit_cast<uintptr_t>(base) + offset);
}

template <size_t kSize>
void MoveExactly(std::byte* to, const std::byte* from, size_t /*size*/) {
  std::memcpy(to, from, kSize);
}

// The size must be at least 32.
inline void MoveInBlocks(std::byte* to, const std::byte* from, size_t size) {
  const size_t last = size - 32;
  for (size_t at = 0; at < last; at += 32) std::memcpy(to + at, from + at, 32);
  std::memcpy(to + last, from + last, 32);
}

void MoveByCall(std::byte* to, const std::byte* from, size_t size) {
  std::memcpy(to, from, size);
}

// This is for lists, whose runs vary in size. A loop over blocks would be
// mispredicted there, and lose to memcpy.
[[gnu::always_inline]] inline void MoveAnyRun(std::byte* to,
                                              const std::byte* from,
                                              size_t size) {
  if (size == 8) [[likely]] {
    std::memcpy(to, from, 8);
  } else if (size == 4) [[likely]] {
    std::memcpy(to, from, 4);
  } else if (size > 32) {
    std::memcpy(to, from, size);
  } else if (size >= 16) {
    MoveBothEnds<16>(to, from, size);
  } else {
    MoveBytes(to, from, size);
  }
}

template <auto kMove, typename Packed>
[[gnu::always_inline]] inline void Copy(std::byte* scattered, Packed* packed,
                                        size_t size) {
  if constexpr (std::is_const_v<Packed>) {
    kMove(scattered, packed, size);
  } else {
    kMove(packed, scattered, size);
  }
}

// A plane is the two innermost axes, and a row the innermost one. This is the
// part of a plane from some repetition on.
struct Plane {
  std::byte* first;
  size_t count = 1;
  size_t left_in_row = 1;
  Datatype::Axis row = {1, 0};
  // This leads from a stride beyond the end of a row to the start of the next.
  ptrdiff_t row_gap = 0;
};

[[gnu::always_inline]] inline Plane PlaneFrom(
    size_t repetition, std::span<const Datatype::Axis> axes, std::byte* base) {
  Plane plane = {base};
  for (size_t depth = 0; depth < axes.size(); ++depth) {
    const auto [count, stride] = axes[axes.size() - 1 - depth];
    // Division is slow, and most steps can do without.
    const size_t outer = repetition < count ? 0 : repetition / count;
    const size_t index = repetition - outer * count;
    repetition = outer;
    plane.first =
        Displaced(plane.first, static_cast<ptrdiff_t>(index) * stride);
    if (depth == 0) {
      plane.row = {count, stride};
      plane.count = plane.left_in_row = count - index;
    } else if (depth == 1) {
      plane.count += (count - index - 1) * plane.row.count;
      plane.row_gap =
          stride - static_cast<ptrdiff_t>(plane.row.count) * plane.row.stride;
    }
  }
  return plane;
}

// Copies a run of `size` bytes at each repetition. Each loop is a function of
// its own, so that it has all the registers.
template <auto kMove, bool kPrefetch = false, typename Packed>
[[gnu::noinline]] void CopyPlaneWith(const Plane& plane, Packed* packed,
                                     size_t size) {
  auto [at, left, in_row, row, row_gap] = plane;
  for (; left > 0; in_row = row.count, at = Displaced(at, row_gap)) {
    in_row = std::min(in_row, left);
    left -= in_row;
#pragma GCC unroll 4
    for (; in_row > 0; --in_row) {
      if constexpr (kPrefetch) {
        __builtin_prefetch(Displaced(at, kPrefetchDistance * row.stride),
                           std::is_const_v<Packed> ? 1 : 0);
      }
      Copy<kMove>(at, packed, size);
      at = Displaced(at, row.stride);
      packed += size;
    }
  }
}

// Prefetching pays for stores that miss the first cache, and for loads that
// soon leave a page. At other strides it was measured to cost a little.
template <typename Packed>
bool PrefetchPays(ptrdiff_t stride) {
  const ptrdiff_t distance = std::abs(stride);
  return std::is_const_v<Packed> ? distance >= 128 && distance <= 512
                                 : distance >= 1024;
}

template <typename Packed>
[[gnu::always_inline]] inline void CopyPlane(const Plane& plane, Packed* packed,
                                             size_t size) {
  if (size == 8 && PrefetchPays<Packed>(plane.row.stride)) {
    return CopyPlaneWith<MoveExactly<8>, /*kPrefetch=*/true>(plane, packed,
                                                             size);
  }
  if (size == 8) return CopyPlaneWith<MoveExactly<8>>(plane, packed, size);
  if (size == 4) return CopyPlaneWith<MoveExactly<4>>(plane, packed, size);
  if (size == 16) return CopyPlaneWith<MoveExactly<16>>(plane, packed, size);
  if (size == 2) return CopyPlaneWith<MoveExactly<2>>(plane, packed, size);
  if (size == 1) return CopyPlaneWith<MoveExactly<1>>(plane, packed, size);
  if (size < 4) return CopyPlaneWith<MoveBothEnds<2>>(plane, packed, size);
  if (size < 8) return CopyPlaneWith<MoveBothEnds<4>>(plane, packed, size);
  if (size < 16) return CopyPlaneWith<MoveBothEnds<8>>(plane, packed, size);
  if (size <= 32) return CopyPlaneWith<MoveBothEnds<16>>(plane, packed, size);
  if (size <= kLongestShortRun) {
    return CopyPlaneWith<MoveInBlocks>(plane, packed, size);
  }
  CopyPlaneWith<MoveByCall>(plane, packed, size);
}

// Copies all of `runs` at each repetition.
template <typename Packed>
[[gnu::noinline]] void CopyPlaneOfLists(const Plane& plane,
                                        std::span<const Datatype::Run> runs,
                                        Packed* packed) {
  auto [at, left, in_row, row, row_gap] = plane;
  for (; left > 0; --left) {
    for (const auto [offset, size] : runs) {
      Copy<MoveAnyRun>(Displaced(at, offset), packed, size);
      packed += size;
    }
    at = Displaced(at, row.stride);
    if (--in_row == 0) {
      in_row = row.count;
      at = Displaced(at, row_gap);
    }
  }
}

struct Progress {
  size_t runs;
  size_t bytes;
};

// Copies the first of `runs` that fit `room` whole.
template <typename Packed>
[[gnu::noinline]] Progress CopyWholeRuns(std::byte* base,
                                         std::span<const Datatype::Run> runs,
                                         Packed* packed, size_t room) {
  size_t count = 0;
  size_t left = room;
#pragma GCC unroll 4
  for (const auto [offset, size] : runs) {
    if (size > left) break;
    Copy<MoveAnyRun>(Displaced(base, offset), packed, size);
    packed += size;
    left -= size;
    ++count;
  }
  return {count, room - left};
}

size_t RepetitionSize(const Datatype& layout) {
  if (layout.runs().size() == 1) return layout.runs().front().size;
  size_t size = layout.size();
  for (const Datatype::Axis axis : layout.axes()) size /= axis.count;
  return size;
}

}  // namespace

template <typename Packed>
void Cursor::Walk(Packed* packed, size_t size) {
  const std::span<const Datatype::Run> runs = layout_->runs();
  const size_t each = RepetitionSize(*layout_);
  for (size_t step = 0; size > 0; packed += step, size -= step) {
    Plane plane = PlaneFrom(repetition_, layout_->axes(), at_);
    if (run_ > 0 || done_in_run_ > 0 || size < each) {
      step = WalkRuns(plane.first, packed, size);
      continue;
    }
    if (plane.count * each > size) plane.count = size / each;
    if (runs.size() == 1) {
      plane.first = Displaced(plane.first, runs.front().offset);
      CopyPlane(plane, packed, each);
    } else {
      CopyPlaneOfLists(plane, runs, packed);
    }
    repetition_ += plane.count;
    step = plane.count * each;
  }
}

template <typename Packed>
[[gnu::always_inline]] inline size_t Cursor::WalkRuns(std::byte* base,
                                                      Packed* packed,
                                                      size_t room) {
  const std::span<const Datatype::Run> runs = layout_->runs();
  size_t done = 0;
  while (done < room && run_ < runs.size()) {
    const auto [offset, size] = runs[run_];
    if (done_in_run_ == 0 && size <= room - done) {
      const Progress whole =
          CopyWholeRuns(base, runs.subspan(run_), packed + done, room - done);
      run_ += whole.runs;
      done += whole.bytes;
      continue;
    }
    const size_t part = std::min(size - done_in_run_, room - done);
    Copy<MoveByCall>(Displaced(base, offset) + done_in_run_, packed + done,
                     part);
    done += part;
    done_in_run_ += part;
    if (done_in_run_ == size) {
      done_in_run_ = 0;
      ++run_;
    }
  }
  if (run_ == runs.size()) {
    run_ = 0;
    ++repetition_;
  }
  return done;
}

template void Cursor::Walk(std::byte*, size_t);
template void Cursor::Walk(const std::byte*, size_t);

}  // namespace pcomm::internal
