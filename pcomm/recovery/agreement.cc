#include "pcomm/recovery/agreement.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "pcomm/base/envelope.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/group.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/recovery/council.h"

namespace pcomm::recovery_internal {
namespace {

constexpr Tag kReport(0);
constexpr Tag kProposal(1);
constexpr Tag kItStands(2);

using Lost = Council::Ranks;

absl::Status CheckProposal(const Lost& lost, int group_size) {
  if (lost.empty() ||
      (lost.front() >= Rank(0) && lost.back() < Rank(group_size) &&
       std::ranges::adjacent_find(lost, std::greater_equal()) == lost.end())) {
    return absl::OkStatus();
  }
  return absl::DataLossError("a peer's list of lost ranks is malformed");
}

// Returns whether `proposal` stands; if not, the leader is gone.
absl::StatusOr<bool> Follow(Council& council, Rank leader,
                            std::optional<Lost>& proposal) {
  PCOMM_ASSIGN_OR_RETURN(Council::Line line, council.LineTo(leader));
  council.RestartSilence();
  PCOMM_RETURN_IF_ERROR(council.Hand(line, kReport));
  PCOMM_ASSIGN_OR_RETURN(std::optional<Lost> heard,
                         council.Hear(line, kProposal));
  if (!heard) return false;
  PCOMM_RETURN_IF_ERROR(CheckProposal(*heard, council.size()));
  proposal = std::move(heard);
  council.RestartSilence();
  PCOMM_ASSIGN_OR_RETURN(heard, council.Hear(line, kItStands));
  return heard.has_value();
}

absl::StatusOr<Lost> Lead(Council& council, std::optional<Lost> proposal) {
  PCOMM_ASSIGN_OR_RETURN(const std::span<Council::Line> lines, council.Lead());
  if (!proposal) {
    proposal.emplace();
    for (int rank = 0; rank < council.rank(); ++rank)
      proposal->emplace_back(rank);
    // The members report at the same time, so they share one limit.
    council.RestartSilence();
    for (Council::Line& line : lines) {
      PCOMM_ASSIGN_OR_RETURN(const auto report, council.Hear(line, kReport));
      if (!report) proposal->push_back(line.peer);
    }
  }
  for (Council::Line& line : lines) {
    council.RestartSilence();
    PCOMM_RETURN_IF_ERROR(council.Hand(line, kProposal, *proposal));
  }
  for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
    council.RestartSilence();
    PCOMM_RETURN_IF_ERROR(council.Hand(*line, kItStands));
  }
  return *std::move(proposal);
}

}  // namespace

absl::StatusOr<std::vector<Rank>> AgreeOnTheLost(
    internal::GroupState& group, absl::Duration evict_after,
    const internal::Deadline& deadline) {
  Council council(group, evict_after, deadline);
  std::optional<Lost> proposal;
  for (int leader = 0; leader < council.rank(); ++leader) {
    PCOMM_ASSIGN_OR_RETURN(const bool stands,
                           Follow(council, Rank(leader), proposal));
    if (stands) return *std::move(proposal);
  }
  return Lead(council, std::move(proposal));
}

}  // namespace pcomm::recovery_internal
