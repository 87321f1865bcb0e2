#include "pcomm/engine/roster.h"

#include <array>
#include <random>
#include <string>

#include "absl/strings/str_cat.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/base/wire.h"

namespace pcomm::internal {

absl::StatusOr<Roster> Roster::Select(std::span<const int> places) const {
  Roster selected(0, static_cast<int>(places.size()));

  for (const int place : places) {
    PCOMM_ASSIGN_OR_RETURN(const int rank, CheckedRankAt(place));
    if (!selected.places_.emplace(rank, selected.ranks_.size()).second) {
      return absl::InvalidArgumentError(
          absl::StrCat("rank ", place, " is listed twice"));
    }
    selected.ranks_.push_back(rank);
  }
  const auto own = selected.places_.find(RankAt(own_place_));
  if (own == selected.places_.end()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the list lacks the calling rank, ", own_place_,
                     "; only a group's members make it"));
  }
  selected.own_place_ = own->second;

  return selected;
}

absl::Status Roster::NoSuchPlace(int place) const {
  return absl::InvalidArgumentError(absl::StrCat(
      "there is no rank ", place, "; the ranks are 0 to ", size_ - 1));
}

std::optional<int> Roster::PlaceOf(int rank) const {
  if (ranks_.empty()) return rank;
  const auto found = places_.find(rank);
  return found == places_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace pcomm::internal
