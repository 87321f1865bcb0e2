#include "pcomm/halo/pattern.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/datatype/datatype.h"

namespace pcomm::collective_internal {
namespace {

absl::Status AppendEach(std::span<const size_t> indices, Cells& cells,
                        size_t& field_size) {
  for (const size_t index : indices) {
    if (index > std::numeric_limits<ptrdiff_t>::max()) {
      return absl::InvalidArgumentError(absl::StrCat(
          "the index ", static_cast<ptrdiff_t>(index), " is negative"));
    }
    cells.Append(index, 1);
    field_size = std::max(field_size, index + 1);
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<size_t> Cells::Indices() const {
  std::vector<size_t> indices;
  indices.reserve(count());
  for (const auto [first, count] : cells_.runs()) {
    for (size_t i = 0; i < count; ++i) indices.push_back(first + i);
  }
  return indices;
}

internal::Datatype Cells::LayoutFor(size_t cell_size) const {
  // An offset that wraps around is beyond any field, and so is never used.
  internal::Datatype layout;
  for (const auto [first, count] : cells_.runs()) {
    layout.Append(
        {static_cast<ptrdiff_t>(first * cell_size), count * cell_size});
  }
  return layout;
}

absl::StatusOr<Pattern> PatternOf(std::span<const Neighbor> neighbors,
                                  int ranks) {
  Pattern pattern = {.borders = {}, .from_lists = true};
  for (const Neighbor& neighbor : neighbors) {
    const int peer = neighbor.rank.value();
    if (peer < 0 || peer >= ranks) {
      return absl::InvalidArgumentError(absl::StrCat(
          "there is no rank ", peer, "; the ranks are 0 to ", ranks - 1));
    }
    const auto [entry, is_new] = pattern.borders.try_emplace(peer);
    if (!is_new) {
      return absl::InvalidArgumentError(absl::StrCat(
          "rank ", peer,
          " is listed twice; join its lists, in the order that it expects"));
    }
    Border& border = entry->second;
    PCOMM_RETURN_IF_ERROR(
        AppendEach(neighbor.send, border.owned, pattern.field_size));
    PCOMM_RETURN_IF_ERROR(
        AppendEach(neighbor.receive, border.ghosts, pattern.field_size));
  }
  std::erase_if(pattern.borders, [](const auto& entry) {
    return entry.second.owned.count() + entry.second.ghosts.count() == 0;
  });
  return pattern;
}

}  // namespace pcomm::collective_internal
