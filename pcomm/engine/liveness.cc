#include "pcomm/engine/liveness.h"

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

bool Liveness::AllAreGone() const {
  return !gone_.empty() && static_cast<int>(gone_.size()) >= job_size_ - 1;
}

bool Liveness::HasNewsForAnyPeer(size_t reported) const {
  return reported < failed_.size() || AllAreGone();
}

absl::Status Liveness::ReportForAnyPeer(size_t& reported) const {
  if (reported < failed_.size()) return StatusOf(failed_[reported++]);
  if (AllAreGone()) {
    return absl::UnavailableError("every other rank has left or failed");
  }
  return absl::OkStatus();
}

}  // namespace pcomm::internal
