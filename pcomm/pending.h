// A Pending is an operation in flight, and the region that it works on.
//
//   pcomm::Pending<float> sending =
//       pcomm::StartSend(world, peer, tag, std::move(gradients));
//   Compute();
//   const absl::Status sent = sending.Wait();
//   PCOMM_ASSIGN_OR_RETURN(gradients, std::move(sending).Take());

#ifndef PCOMM_PENDING_H_
#define PCOMM_PENDING_H_

#include <ranges>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/access.h"
#include "pcomm/base/envelope.h"
#include "pcomm/base/options.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/region.h"
#include "pcomm/core/request.h"
#include "pcomm/region.h"

namespace pcomm {

// Starting never fails: whatever is wrong is how the operation ends, so the
// region always comes back. Dropped, a send or a matched receive finishes in
// the background; an unmatched receive or an exposure is cancelled.
template <typename T>
class [[nodiscard]] Pending {
 public:
  // Returns how the operation ended. If it is the wait that gives up, the
  // operation goes on.
  absl::Status Wait(const WaitOptions& wait = {}) {
    return internal::Wait(state_.get(), wait);
  }

  // Returns the same, or false if it goes on. Does not wait, but advances it.
  absl::StatusOr<bool> TryWait() {
    if (internal::Test(state_.get()) == internal::RequestStage::kPending)
      return false;
    PCOMM_RETURN_IF_ERROR(Wait());
    return true;
  }

  // Asks it to end with Cancelled, and does not wait. One that is too far along
  // ends as it would have. What a peer already knows of ends only once that
  // peer answers.
  void Cancel() { internal::Cancel(state_.get()); }

  // Returns the envelope of a receive, once Wait or TryWait has seen it end
  // well.
  Envelope envelope() const { return internal::EnvelopeOf(state_.get()); }

  // Fails, and leaves all as it is, unless the operation has ended.
  absl::StatusOr<Region<T>> Take() && {
    if (state_ == nullptr) return Wait();
    if (internal::Test(state_.get()) != internal::RequestStage::kEnded) {
      return absl::FailedPreconditionError(
          "the operation has not ended; call Wait first");
    }
    PCOMM_RETURN_IF_ERROR(internal::Reclaim(internal::StateOf(region_)));
    state_.reset();
    return std::move(region_);
  }

 private:
  friend struct internal::Access;
  Pending(internal::Handle<internal::RequestState> state, Region<T>&& region)
      : region_(std::move(region)), state_(std::move(state)) {}

  Region<T> region_;
  internal::Handle<internal::RequestState> state_;
};

// Waits until all of a range of Pendings have ended, and returns the first
// failure.
template <std::ranges::sized_range Pendings>
absl::Status WaitAll(Pendings&& pendings, const WaitOptions& wait = {}) {
  std::vector<internal::RequestState*> requests;
  requests.reserve(std::ranges::size(pendings));
  for (auto& pending : pendings) {
    requests.push_back(internal::StateOf(pending));
  }
  return internal::WaitAll(requests, wait);
}

}  // namespace pcomm

#endif  // PCOMM_PENDING_H_
