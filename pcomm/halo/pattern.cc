#include "pcomm/halo/pattern.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/status_macros.h"

namespace pcomm::collective_internal {
namespace {

// Across the fastest axis and in index lists most runs are a single number, for
// which a call would cost more than the copy.
void CopyRun(std::byte* to, const std::byte* from, size_t size) {
  if (size == sizeof(uint64_t)) {
    std::memcpy(to, from, sizeof(uint64_t));
  } else if (size == sizeof(uint32_t)) {
    std::memcpy(to, from, sizeof(uint32_t));
  } else {
    std::memcpy(to, from, size);
  }
}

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

void Cells::Append(size_t first, size_t count) {
  count_ += count;
  if (!runs_.empty() && runs_.back().first + runs_.back().count == first) {
    runs_.back().count += count;
  } else {
    runs_.push_back({first, count});
  }
}

std::vector<size_t> Cells::Indices() const {
  std::vector<size_t> indices;
  indices.reserve(count_);
  for (const Run run : runs_) {
    for (size_t i = 0; i < run.count; ++i) indices.push_back(run.first + i);
  }
  return indices;
}

std::byte* Cells::Pack(const std::byte* field, size_t size,
                       std::byte* packed) const {
  for (const Run run : runs_) {
    CopyRun(packed, field + run.first * size, run.count * size);
    packed += run.count * size;
  }
  return packed;
}

const std::byte* Cells::Unpack(const std::byte* packed, size_t size,
                               std::byte* field) const {
  for (const Run run : runs_) {
    CopyRun(field + run.first * size, packed, run.count * size);
    packed += run.count * size;
  }
  return packed;
}

const std::byte* Cells::Accumulate(const std::byte* packed, size_t size,
                                   const Reducer& reducer,
                                   std::byte* field) const {
  for (const Run run : runs_) {
    const ByteSpan cells(field + run.first * size, run.count * size);
    reducer(cells.data(), packed, cells);
    packed += cells.size();
  }
  return packed;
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
