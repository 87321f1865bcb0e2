#include "pcomm/window/attachments.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <mutex>
#include <optional>
#include <span>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace pcomm::window_internal {

absl::Status Attachments::Attach(std::span<std::byte> memory) {
  const auto address = std::bit_cast<int64_t>(memory.data());
  const std::optional<Reach> reach = ReachOf({address, memory.size()});
  if (!reach) return absl::InvalidArgumentError("no memory is that large");
  const std::lock_guard lock(mutex_);
  if (memory.empty()) {
    empty_.insert(address);
    return absl::OkStatus();
  }
  const auto behind = ends_by_address_.lower_bound(reach->end);
  if (behind != ends_by_address_.begin() && std::prev(behind)->second > address)
    return absl::AlreadyExistsError("some of that memory is attached already");
  ends_by_address_.emplace_hint(behind, address, reach->end);
  return absl::OkStatus();
}

bool Attachments::Detach(const void* address) {
  const auto key = std::bit_cast<int64_t>(address);
  const std::lock_guard lock(mutex_);
  return !empty_.extract(key).empty() || ends_by_address_.erase(key) > 0;
}

bool Attachments::Cover(const Piece& piece) const {
  const auto address = std::bit_cast<int64_t>(piece.data);
  const std::optional<Reach> reach =
      ReachOf({address, piece.size, piece.layout});
  if (!reach) return false;
  const std::lock_guard lock(mutex_);
  return CoverRow(reach->first, reach->end) ||
         (piece.layout != nullptr &&
          CoverRuns(address, piece.layout->runs(), piece.layout->axes()));
}

bool Attachments::CoverRow(int64_t first, int64_t end) const {
  auto next = ends_by_address_.upper_bound(first);
  if (next == ends_by_address_.begin()) return false;
  int64_t covered = std::prev(next)->second;
  for (; covered < end && next != ends_by_address_.end() &&
         next->first == covered;
       ++next) {
    covered = next->second;
  }
  return covered >= end;
}

// The sums are unsigned, since only the last is known not to overflow.
bool Attachments::CoverRuns(int64_t address, std::span<const Layout::Run> runs,
                            std::span<const Layout::Axis> axes) const {
  const auto moved = [&](uint64_t shift) {
    return static_cast<int64_t>(static_cast<uint64_t>(address) + shift);
  };
  if (axes.empty()) {
    return std::ranges::all_of(runs, [&](const Layout::Run& run) {
      return CoverRow(moved(run.offset), moved(run.offset + run.size));
    });
  }
  for (size_t copy = 0; copy < axes.front().count; ++copy) {
    if (!CoverRuns(moved(copy * axes.front().stride), runs, axes.subspan(1)))
      return false;
  }
  return true;
}

absl::Status NotAttachedError(int target, int64_t offset, size_t size) {
  return absl::OutOfRangeError(
      absl::StrCat("an access of ", size, " bytes at 0x", absl::Hex(offset),
                   " was refused, since it reaches memory that rank ", target,
                   " has not attached to the window"));
}

}  // namespace pcomm::window_internal
