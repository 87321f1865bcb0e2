#ifndef PCOMM_PEER_RANK_MAP_H_
#define PCOMM_PEER_RANK_MAP_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace pcomm::internal {

// Translates between a group's ranks and the job's. The engine works in job
// ranks, and only users see group ranks. A rank map never changes.
class RankMap {
 public:
  static RankMap OfJob(int rank, int size) { return RankMap(rank, size); }

  // Returns the map of these members of this one, in that order.
  absl::StatusOr<RankMap> Select(std::span<const int> group_ranks) const;
  bool is_whole_job() const { return ranks_.empty(); }
  int own_group_rank() const { return own_group_rank_; }
  int size() const { return size_; }

  // Returns InvalidArgument unless the group has that rank.
  [[gnu::always_inline]] absl::StatusOr<int> CheckedJobRankOf(
      int group_rank) const {
    if (group_rank < 0 || group_rank >= size_) return NoSuchRank(group_rank);
    return JobRankOf(group_rank);
  }
  int JobRankOf(int group_rank) const {
    return ranks_.empty() ? group_rank : ranks_[group_rank];
  }
  std::optional<int> GroupRankOf(int rank) const {
    const int group_rank = GroupRankOrNone(rank);
    return group_rank < 0 ? std::nullopt : std::optional(group_rank);
  }
  // Returns -1 in place of nothing, which spares a hot path the optional's trip
  // through memory.
  int GroupRankOrNone(int rank) const {
    return ranks_.empty() ? rank : LookUp(rank);
  }

  // Returns "the world", or the members' job ranks in words like "ranks 0-3,
  // 8".
  std::string Describe() const;

 private:
  RankMap(int own_group_rank, int size)
      : own_group_rank_(own_group_rank), size_(size) {}

  absl::Status NoSuchRank(int group_rank) const;
  int LookUp(int rank) const;

  int own_group_rank_;
  int size_;
  // Both are empty if the members are the whole job, in order.
  std::vector<int> ranks_;
  absl::flat_hash_map<int, int> group_ranks_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_PEER_RANK_MAP_H_
