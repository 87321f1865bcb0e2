#ifndef PCOMM_ENGINE_ROSTER_H_
#define PCOMM_ENGINE_ROSTER_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"

namespace pcomm::internal {

// Which ranks of the job are a group's members. The engine
// works in job ranks; only users see places in a group. Immutable.
class Roster {
 public:
  static Roster OfJob(int rank, int size) { return Roster(rank, size); }

  // The members at `places` of this roster, in that order.
  absl::StatusOr<Roster> Select(std::span<const int> places) const;
  bool is_whole_job() const { return ranks_.empty(); }
  int own_place() const { return own_place_; }
  int size() const { return size_; }

  // InvalidArgument unless there is such a place.
  absl::StatusOr<int> CheckedRankAt(int place) const {
    if (place < 0 || place >= size_) return NoSuchPlace(place);
    return RankAt(place);
  }
  int RankAt(int place) const { return ranks_.empty() ? place : ranks_[place]; }
  std::optional<int> PlaceOf(int rank) const;

 private:
  Roster(int own_place, int size) : own_place_(own_place), size_(size) {}

  absl::Status NoSuchPlace(int place) const;

  int own_place_;
  int size_;
  // Both are empty if the members are the whole job, in order.
  std::vector<int> ranks_;
  absl::flat_hash_map<int, int> places_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_ENGINE_ROSTER_H_
