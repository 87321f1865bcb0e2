#include "pcomm/peer/liveness.h"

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

void Liveness::Record(int peer, Departure departure, const absl::Status& cause,
                      bool may_be_alive) {
  if (may_be_alive) perhaps_alive_.insert(peer);
  const bool is_news =
      gone_.try_emplace(peer, Explain(peer, departure, cause)).second;
  if (is_news && departure == Departure::kFailed) failed_.push_back(peer);
}

absl::Status Liveness::StatusOf(int peer) const {
  const auto found = gone_.find(peer);
  return found == gone_.end() ? absl::OkStatus() : found->second;
}

}  // namespace pcomm::internal
