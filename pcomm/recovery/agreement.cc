#include "pcomm/recovery/agreement.h"

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "pcomm/base/envelope.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/multicast.h"
#include "pcomm/tagged.h"

namespace pcomm::recovery_internal {
namespace {

constexpr Tag kReport(0);
constexpr Tag kProposal(1);
constexpr Tag kItStands(2);

using internal::Countdown;
using Lost = std::vector<Rank>;

// This rank's talk with one other. A peer that is gone is no error here.
class Line {
 public:
  static absl::StatusOr<Line> To(Rank peer, Group& group, Countdown& wait) {
    const Rank self = group.rank();
    PCOMM_ASSIGN_OR_RETURN(
        Group pair,
        group.Subgroup(std::array{std::min(self, peer), std::max(self, peer)}));
    return Line(std::move(pair), wait);
  }

  // Returns once the peer has the message, or is gone. Unlike Send, a message
  // to all is confirmed by the peer's engine, also if the peer has returned.
  absl::Status Hand(Tag tag, std::span<const Rank> ranks = {}) {
    const absl::Status status = SendToAll(pair_, tag, ranks, wait_->Rest());
    return absl::IsUnavailable(status) ? absl::OkStatus() : status;
  }

  // Empty if the peer is gone, and had not sent it.
  absl::StatusOr<std::optional<Lost>> Hear(Tag tag) {
    const auto message = Receive<Rank>(pair_, Rank(1 - pair_.rank().value()),
                                       tag, wait_->Rest());
    // A peer that has dropped the group will take no more part.
    if (absl::IsUnavailable(message.status()) ||
        absl::IsAborted(message.status()))
      return std::nullopt;
    PCOMM_RETURN_IF_ERROR(message.status());
    return Lost(message->span().begin(), message->span().end());
  }

 private:
  Line(Group pair, Countdown& wait) : pair_(std::move(pair)), wait_(&wait) {}

  Group pair_;
  Countdown* wait_;
};

absl::Status CheckProposal(const Lost& lost, const Group& group) {
  if (lost.empty() ||
      (lost.front() >= Rank(0) && lost.back() < Rank(group.size()) &&
       std::ranges::adjacent_find(lost, std::greater_equal()) == lost.end())) {
    return absl::OkStatus();
  }
  return absl::DataLossError("a peer's list of lost ranks is malformed");
}

// Returns whether `proposal` stands; if not, the leader is gone.
absl::StatusOr<bool> Follow(Rank leader, Group& group, Countdown& wait,
                            std::optional<Lost>& proposal) {
  PCOMM_ASSIGN_OR_RETURN(Line line, Line::To(leader, group, wait));
  PCOMM_RETURN_IF_ERROR(line.Hand(kReport));
  PCOMM_ASSIGN_OR_RETURN(std::optional<Lost> heard, line.Hear(kProposal));
  if (!heard) return false;
  PCOMM_RETURN_IF_ERROR(CheckProposal(*heard, group));
  proposal = std::move(heard);
  PCOMM_ASSIGN_OR_RETURN(heard, line.Hear(kItStands));
  return heard.has_value();
}

absl::StatusOr<Lost> Lead(Group& group, Countdown& wait,
                          std::optional<Lost> proposal) {
  const int self = group.rank().value();
  std::vector<Line> lines;
  for (int rank = self + 1; rank < group.size(); ++rank) {
    PCOMM_ASSIGN_OR_RETURN(Line line, Line::To(Rank(rank), group, wait));
    lines.push_back(std::move(line));
  }
  if (!proposal) {
    proposal.emplace();
    for (int rank = 0; rank < self; ++rank) proposal->emplace_back(rank);
    for (int rank = self + 1; Line & line : lines) {
      PCOMM_ASSIGN_OR_RETURN(const auto report, line.Hear(kReport));
      if (!report) proposal->emplace_back(rank);
      ++rank;
    }
  }
  for (Line& line : lines) {
    PCOMM_RETURN_IF_ERROR(line.Hand(kProposal, *proposal));
  }
  for (; !lines.empty(); lines.pop_back()) {
    PCOMM_RETURN_IF_ERROR(lines.back().Hand(kItStands));
  }
  return *std::move(proposal);
}

}  // namespace

absl::StatusOr<std::vector<Rank>> AgreeOnTheLost(Group& group,
                                                 Countdown& wait) {
  std::optional<Lost> proposal;
  for (int leader = 0; leader < group.rank().value(); ++leader) {
    PCOMM_ASSIGN_OR_RETURN(const bool stands,
                           Follow(Rank(leader), group, wait, proposal));
    if (stands) return *std::move(proposal);
  }
  return Lead(group, wait, std::move(proposal));
}

}  // namespace pcomm::recovery_internal
