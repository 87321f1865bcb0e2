#include "pcomm/window/piece.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <memory>
#include <optional>
#include <ranges>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/status_macros.h"

namespace pcomm::window_internal {

absl::StatusOr<Piece> Piece::Allocate(size_t size) {
  void* const memory = std::malloc(std::max<size_t>(size, 1));
  if (memory == nullptr) {
    return absl::ResourceExhaustedError(
        absl::StrCat("there is no memory for a copy of ", size, " bytes"));
  }
  return Piece{static_cast<std::byte*>(memory), size, nullptr,
               std::shared_ptr<void>(memory, std::free)};
}

void CopyBetweenLayouts(const Piece& from, const Piece& to) {
  std::byte packed[8 << 10];
  internal::Cursor source = from.cursor();
  internal::Cursor target = to.cursor();
  while (source.left() > 0) {
    const std::span step(packed, std::min(sizeof packed, source.left()));
    source.Pack(step);
    target.Unpack(step);
  }
}

std::optional<Reach> ReachOfLayout(const Layout& layout, int64_t offset) {
  Reach reach = {std::numeric_limits<int64_t>::max(),
                 std::numeric_limits<int64_t>::min()};
  for (const Layout::Run run : layout.runs()) {
    int64_t end = 0;
    if (__builtin_add_overflow(run.offset, run.size, &end)) return std::nullopt;
    reach = {std::min(reach.first, run.offset), std::max(reach.end, end)};
  }
  for (const Layout::Axis axis : layout.axes()) {
    int64_t shift = 0;
    int64_t& bound = axis.stride < 0 ? reach.first : reach.end;
    if (__builtin_mul_overflow(axis.count - 1, axis.stride, &shift) ||
        __builtin_add_overflow(bound, shift, &bound)) {
      return std::nullopt;
    }
  }
  if (__builtin_add_overflow(reach.first, offset, &reach.first) ||
      __builtin_add_overflow(reach.end, offset, &reach.end)) {
    return std::nullopt;
  }
  return reach;
}

// A layout travels as the number of its runs, those runs, and its axes from the
// innermost on.

absl::StatusOr<Piece> EncodeLayout(const Layout& layout) {
  const uint64_t runs = layout.runs().size();
  PCOMM_ASSIGN_OR_RETURN(
      Piece encoded, Piece::Allocate(sizeof runs + layout.runs().size_bytes() +
                                     layout.axes().size_bytes()));
  internal::Cursor cursor = encoded.cursor();
  cursor.Unpack(std::as_bytes(std::span(&runs, 1)));
  cursor.Unpack(std::as_bytes(layout.runs()));
  for (const Layout::Axis& axis : std::views::reverse(layout.axes()))
    cursor.Unpack(std::as_bytes(std::span(&axis, 1)));
  return encoded;
}

std::optional<Layout> DecodeLayout(const Piece& encoded) {
  internal::Cursor cursor = encoded.cursor();
  const auto read = [&](auto& value) {
    if (cursor.left() < sizeof value) return false;
    cursor.Pack(std::as_writable_bytes(std::span(&value, 1)));
    return true;
  };
  uint64_t runs = 0;
  if (!read(runs) || runs == 0) return std::nullopt;
  Layout layout;
  int64_t size = 0;
  for (Layout::Run run = {}; runs > 0; --runs) {
    if (!read(run) || run.size == 0 ||
        __builtin_add_overflow(size, run.size, &size)) {
      return std::nullopt;
    }
    layout.Append(run);
  }
  for (Layout::Axis axis = {}; cursor.left() > 0;) {
    if (!read(axis) || axis.count < 2 ||
        __builtin_mul_overflow(size, axis.count, &size)) {
      return std::nullopt;
    }
    layout.Repeat(axis);
  }
  return layout;
}

}  // namespace pcomm::window_internal
