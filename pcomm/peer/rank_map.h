#ifndef PCOMM_PEER_RANK_MAP_H_
#define PCOMM_PEER_RANK_MAP_H_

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
class RankMap {
 public:
  static RankMap OfJob(int rank, int size) { return RankMap(rank, size); }

  // The members at `places` of this roster, in that order.
  absl::StatusOr<RankMap> Select(std::span<const int> group_ranks) const;
  bool is_whole_job() const { return ranks_.empty(); }
  int own_group_rank() const { return own_group_rank_; }
  int size() const { return size_; }

  // InvalidArgument unless there is such a place.
  absl::StatusOr<int> CheckedJobRankOf(int group_rank) const {
    if (group_rank < 0 || group_rank >= size_) return NoSuchRank(group_rank);
    return JobRankOf(group_rank);
  }
  int JobRankOf(int group_rank) const {
    return ranks_.empty() ? group_rank : ranks_[group_rank];
  }
  std::optional<int> GroupRankOf(int rank) const;

 private:
  RankMap(int own_group_rank, int size)
      : own_group_rank_(own_group_rank), size_(size) {}

  absl::Status NoSuchRank(int group_rank) const;

  int own_group_rank_;
  int size_;
  // Both are empty if the members are the whole job, in order.
  std::vector<int> ranks_;
  absl::flat_hash_map<int, int> group_ranks_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_PEER_RANK_MAP_H_
