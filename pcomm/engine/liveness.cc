#include "pcomm/engine/liveness.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"

namespace pcomm::internal {
namespace {

absl::Status Explain(int peer, Departure departure, const absl::Status& cause) {
  const std::string rank = absl::StrCat("rank ", peer);
  if (departure == Departure::kLeft) {
    return absl::UnavailableError(rank + " has left the job");
  }
  // These say more about the link than about the peer.
  if (absl::IsResourceExhausted(cause) || absl::IsDataLoss(cause)) {
    return InContext("the link to " + rank + " broke", cause);
  }
  return absl::UnavailableError(absl::StrCat(
      rank,
      departure == Departure::kFailed ? " has failed" : " has left or failed",
      " (", cause.message(), ")"));
}

}  // namespace

void Liveness::Record(int peer, Departure departure,
                      const absl::Status& cause) {
  const bool is_news =
      gone_.try_emplace(peer, Explain(peer, departure, cause)).second;
  if (is_news && departure == Departure::kFailed) failed_.push_back(peer);
}

absl::Status Liveness::StatusOf(int peer) const {
  const auto found = gone_.find(peer);
  return found == gone_.end() ? absl::OkStatus() : found->second;
}

absl::Status Liveness::StatusOfGroup(uint64_t group) const {
  const auto found = revoked_.find(group);
  return found == revoked_.end() ? absl::OkStatus() : found->second;
}

size_t Liveness::NextFailureAmong(const Roster& members,
                                  size_t reported) const {
  while (reported < failed_.size() && !members.PlaceOf(failed_[reported])) {
    ++reported;
  }
  return reported;
}

bool Liveness::AllAreGone(const Roster& members) const {
  if (members.size() == 1 || std::cmp_less(gone_.size(), members.size() - 1)) {
    return false;
  }
  for (int place = 0; place < members.size(); ++place) {
    if (place != members.own_place() && !IsGone(members.RankAt(place))) {
      return false;
    }
  }
  return true;
}

bool Liveness::HasNewsOfAny(const Roster& members, size_t reported) const {
  return NextFailureAmong(members, reported) < failed_.size() ||
         AllAreGone(members);
}

absl::Status Liveness::ReportOfAny(const Roster& members,
                                   size_t& reported) const {
  reported = NextFailureAmong(members, reported);
  if (reported < failed_.size()) return StatusOf(failed_[reported++]);
  if (AllAreGone(members)) {
    return absl::UnavailableError("every other rank has left or failed");
  }
  return absl::OkStatus();
}

}  // namespace pcomm::internal
