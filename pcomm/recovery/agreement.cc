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

// A vote travels as a verdict whose lost ranks are those that its member knows.
using Words = Council::Words;
constexpr size_t kHeadWords = Council::kWordsBesideRanks;

Words ToWords(const Verdict& verdict) {
  Words words = {verdict.bits, verdict.was_known ? 1U : 0U};
  for (const Rank rank : verdict.lost) words.push_back(rank.value());
  return words;
}

// Returns nothing if the peer is gone, and had not sent the message.
absl::StatusOr<std::optional<Verdict>> HearVerdict(Council& council,
                                                   Council::Line& line,
                                                   Tag tag) {
  PCOMM_ASSIGN_OR_RETURN(const std::optional<Words> words,
                         council.Hear(line, tag));
  if (!words) return std::nullopt;
  const auto ranks =
      std::span(*words).subspan(std::min(kHeadWords, words->size()));
  if (words->size() < kHeadWords ||
      std::ranges::adjacent_find(ranks, std::greater_equal()) != ranks.end() ||
      (!ranks.empty() &&
       std::cmp_greater_equal(ranks.back(), council.size()))) {
    return absl::DataLossError("a peer's list of lost ranks is malformed");
  }
  Verdict verdict = {.bits = (*words)[0], .was_known = (*words)[1] != 0};
  for (const uint64_t rank : ranks)
    verdict.lost.emplace_back(static_cast<int>(rank));
  return verdict;
}

// Returns whether `proposal` stands; if not, the leader is gone.
absl::StatusOr<bool> Follow(Council& council, Rank leader, const Vote& vote,
                            std::optional<Verdict>& proposal) {
  PCOMM_ASSIGN_OR_RETURN(Council::Line line, council.LineTo(leader));
  council.RestartSilence();
  PCOMM_RETURN_IF_ERROR(
      council.Hand(line, kReport, ToWords({vote.bits, vote.known_lost})));
  PCOMM_ASSIGN_OR_RETURN(std::optional<Verdict> heard,
                         HearVerdict(council, line, kProposal));
  if (!heard) return false;
  proposal = std::move(heard);
  council.RestartSilence();
  PCOMM_ASSIGN_OR_RETURN(const auto stands, council.Hear(line, kItStands));
  return stands.has_value();
}

absl::StatusOr<Verdict> CountVotes(Council& council,
                                   std::span<Council::Line> lines,
                                   const Vote& own) {
  Verdict verdict = {.bits = own.bits};
  for (int rank = 0; rank < council.rank(); ++rank)
    verdict.lost.emplace_back(rank);
  std::vector<Rank> known_to_all = own.known_lost;
  // The members report at the same time, so they share one limit.
  council.RestartSilence();
  for (Council::Line& line : lines) {
    PCOMM_ASSIGN_OR_RETURN(const auto vote,
                           HearVerdict(council, line, kReport));
    if (!vote) {
      verdict.lost.push_back(line.peer);
      continue;
    }
    verdict.bits &= vote->bits;
    std::erase_if(known_to_all, [&](Rank rank) {
      return !std::ranges::binary_search(vote->lost, rank);
    });
  }
  verdict.was_known = std::ranges::includes(known_to_all, verdict.lost);
  return verdict;
}

absl::StatusOr<Verdict> Lead(Council& council, const Vote& vote,
                             std::optional<Verdict> proposal) {
  PCOMM_ASSIGN_OR_RETURN(const std::span<Council::Line> lines, council.Lead());
  if (!proposal) {
    PCOMM_ASSIGN_OR_RETURN(proposal, CountVotes(council, lines, vote));
  }
  const Words words = ToWords(*proposal);
  for (Council::Line& line : lines) {
    council.RestartSilence();
    PCOMM_RETURN_IF_ERROR(council.Hand(line, kProposal, words));
  }
  for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
    council.RestartSilence();
    PCOMM_RETURN_IF_ERROR(council.Hand(*line, kItStands));
  }
  return *std::move(proposal);
}

}  // namespace

absl::StatusOr<Verdict> Agree(internal::GroupState& group, const Vote& vote,
                              absl::Duration evict_after,
                              const internal::Deadline& deadline) {
  Council council(group, evict_after, deadline);
  std::optional<Verdict> proposal;
  for (int leader = 0; leader < council.rank(); ++leader) {
    PCOMM_ASSIGN_OR_RETURN(const bool stands,
                           Follow(council, Rank(leader), vote, proposal));
    if (stands) return *std::move(proposal);
  }
  return Lead(council, vote, std::move(proposal));
}

}  // namespace pcomm::recovery_internal
