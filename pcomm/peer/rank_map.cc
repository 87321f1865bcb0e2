#include "pcomm/peer/rank_map.h"

#include <optional>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/status_macros.h"

namespace pcomm::internal {

absl::StatusOr<RankMap> RankMap::Select(
    std::span<const int> group_ranks) const {
  RankMap selected(0, static_cast<int>(group_ranks.size()));

  for (const int group_rank : group_ranks) {
    PCOMM_ASSIGN_OR_RETURN(const int rank, CheckedJobRankOf(group_rank));
    if (!selected.group_ranks_.emplace(rank, selected.ranks_.size()).second) {
      return absl::InvalidArgumentError(
          absl::StrCat("rank ", group_rank, " is listed twice"));
    }
    selected.ranks_.push_back(rank);
  }
  const auto own = selected.group_ranks_.find(JobRankOf(own_group_rank_));
  if (own == selected.group_ranks_.end()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the list lacks the calling rank, ", own_group_rank_,
                     "; only a group's members make it"));
  }
  selected.own_group_rank_ = own->second;

  return selected;
}

std::string RankMap::Describe() const {
  if (is_whole_job()) return "the world";
  constexpr int kMostRuns = 6;
  std::string text = size_ == 1 ? "rank " : "ranks ";
  for (int first = 0, runs = 0; first < size_; ++runs) {
    if (runs == kMostRuns)
      return absl::StrCat(text, " and ", size_ - first, " more");
    int last = first;
    while (last + 1 < size_ && ranks_[last + 1] == ranks_[last] + 1) ++last;
    absl::StrAppend(&text, runs == 0 ? "" : ", ", ranks_[first]);
    if (last > first) absl::StrAppend(&text, "-", ranks_[last]);
    first = last + 1;
  }
  return text;
}

absl::Status RankMap::NoSuchRank(int group_rank) const {
  return absl::InvalidArgumentError(absl::StrCat(
      "there is no rank ", group_rank, "; the ranks are 0 to ", size_ - 1));
}

int RankMap::LookUp(int rank) const {
  const auto found = group_ranks_.find(rank);
  return found == group_ranks_.end() ? -1 : found->second;
}

}  // namespace pcomm::internal
