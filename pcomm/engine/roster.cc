#include "pcomm/engine/roster.h"

#include <array>
#include <random>
#include <string>

#include "absl/strings/str_cat.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/base/wire.h"

namespace pcomm::internal {

uint64_t DeriveId(uint64_t id, std::string_view text) {
  // Unlike any hash in the standard library or Abseil, its result is specified.
  const std::string input = ToWire(id).append(text);
  const std::vector<uint8_t> bytes(input.begin(), input.end());
  std::array<uint32_t, 8> mixed = {};
  std::seed_seq(bytes.begin(), bytes.end())
      .generate(mixed.begin(), mixed.end());
  return uint64_t{mixed[0]} << 32 | mixed[1];
}

absl::StatusOr<Roster> Roster::Select(std::span<const int> places) const {
  Roster selected(0, 0, static_cast<int>(places.size()));
  std::string listed;
  for (const int place : places) {
    PCOMM_ASSIGN_OR_RETURN(const int rank, CheckedRankAt(place));
    if (!selected.places_.emplace(rank, selected.ranks_.size()).second) {
      return absl::InvalidArgumentError(
          absl::StrCat("rank ", place, " is listed twice"));
    }
    selected.ranks_.push_back(rank);
    WireWriter(listed).Write(place);
  }
  const auto own = selected.places_.find(RankAt(own_place_));
  if (own == selected.places_.end()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the list lacks the calling rank, ", own_place_,
                     "; only a group's members make it"));
  }
  selected.own_place_ = own->second;
  selected.id_ = DeriveId(id_, listed);
  return selected;
}

Roster Roster::Derive(std::string_view purpose, uint64_t serial) const {
  Roster derived = *this;
  derived.id_ = DeriveId(id_, absl::StrCat(purpose, " #", serial));
  return derived;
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
