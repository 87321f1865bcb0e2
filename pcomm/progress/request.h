#ifndef PCOMM_PROGRESS_REQUEST_H_
#define PCOMM_PROGRESS_REQUEST_H_

#include <cstddef>
#include <utility>

#include "absl/status/status.h"
#include "pcomm/base/assertion.h"
#include "pcomm/peer/group_table.h"
#include "pcomm/progress/waitable.h"

namespace pcomm::internal {

// Counts for an owner of many requests, so that it need not look at each.
struct RequestTally {
  size_t pending = 0;
  size_t failed = 0;  // A cancellation is no failure.
};

// A request is an operation that has been started and ends once, with a status:
// a send, a receive, an access to a peer's region, or a message to all. A
// blocking call keeps its request on the stack.
//
// To destroy a request is to detach it. An operation on a storage then goes on
// in the background, and one on borrowed memory never touches that again. All
// calls, the destructor included, need the job's lock.
class Request : public Waitable {
 public:
  // A request is also ready, and goes on, once a revocation says that nobody
  // waits for transfers any more.
  bool Ready() override {
    return ended_ || (group != nullptr && group->revocation_scope().transfers);
  }

  // Asks the operation to end with Cancelled, and does not wait. One that is
  // too far along ends as it would have.
  virtual void Cancel() {}

  bool ended() const { return ended_; }
  const absl::Status& status() const { return status_; }

  bool has_failed() const {
    return !status_.ok() && !absl::IsCancelled(status_);
  }

  void End(absl::Status status) {
    PCOMM_ASSERT(!ended_);
    status_ = std::move(status);
    ended_ = true;
    if (tally != nullptr) {
      --tally->pending;
      if (has_failed()) ++tally->failed;
    }
    Signal();
  }

  // Makes a request that has ended fit to be started again.
  void Restart() { ended_ = false; }

  // The owner keeps this alive. It is null for the engine's own requests.
  GroupRecord* group = nullptr;

  // An owner that sets this has counted the request as pending.
  RequestTally* tally = nullptr;

 private:
  absl::Status status_;
  bool ended_ = false;
};

}  // namespace pcomm::internal

#endif  // PCOMM_PROGRESS_REQUEST_H_
