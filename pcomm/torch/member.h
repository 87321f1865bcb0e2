// A member is one process's place in one of PyTorch's process groups. Each
// group is a job of its own, as PyTorch gives each its own store and lifetime.

#ifndef PCOMM_TORCH_MEMBER_H_
#define PCOMM_TORCH_MEMBER_H_

#include <memory>
#include <span>
#include <stop_token>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "pcomm/base/options.h"
#include "pcomm/base/rank.h"
#include "pcomm/core/group.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/job.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::torch_internal {

// It is thread-safe.
class Member {
 public:
  static absl::StatusOr<std::shared_ptr<Member>> Join(Bootstrap bootstrap);

  explicit Member(internal::Handle<internal::JobState> job);

  internal::GroupState* group() const { return world_.get(); }

  // Every wait passes this, so that Leave ends it.
  std::stop_token stop() const { return stop_.get_token(); }

  // Joins a new job with the other `survivors`, who make the same call. They
  // meet through this job, so they need no store. `revokes` first ends the
  // waits of all members in this group.
  absl::StatusOr<std::shared_ptr<Member>> Shrink(
      std::span<const Rank> survivors, bool revokes,
      const internal::Deadline& deadline);

  // Fails this member's calls, and waits for at most `grace` until its messages
  // have arrived.
  void Leave(absl::Duration grace);

 private:
  std::stop_source stop_;
  // The job ends first, so that its peers see it fail, and not drop its world.
  internal::Handle<internal::GroupState> world_;
  internal::Handle<internal::JobState> job_;
};

}  // namespace pcomm::torch_internal

#endif  // PCOMM_TORCH_MEMBER_H_
