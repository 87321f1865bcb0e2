#include "pcomm/torch/member.h"

#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective/call.h"
#include "pcomm/recovery/shrink.h"

namespace pcomm::torch_internal {

absl::StatusOr<std::shared_ptr<Member>> Member::Join(Bootstrap bootstrap) {
  // A send has to go on while its rank computes, or waits in another group.
  PCOMM_ASSIGN_OR_RETURN(internal::Handle<internal::JobState> job,
                         internal::JoinJob({.bootstrap = std::move(bootstrap),
                                            .progress_thread = true}));
  return std::make_shared<Member>(std::move(job));
}

Member::Member(internal::Handle<internal::JobState> job)
    : world_(MakeWorld(*job)), job_(std::move(job)) {}

absl::StatusOr<std::shared_ptr<Member>> Member::Shrink(
    std::span<const Rank> survivors, bool revokes,
    const internal::Deadline& deadline) {
  PCOMM_ASSIGN_OR_RETURN(const internal::Handle<internal::GroupState> meeting,
                         NewSubgroup(group(), survivors));
  if (revokes) {
    PCOMM_RETURN_IF_ERROR(recovery_internal::RevokeGroup(
        group(), absl::AbortedError("a member has called shrink_group"), {}));
  }
  const auto all_gather = [&](std::span<const std::byte> mine,
                              std::span<std::byte> all) {
    return collective_internal::Perform(
        meeting.get(),
        {collective_internal::Collective::kAllGather,
         internal::ElementType::Of<std::byte>(),
         {mine, all}},
        deadline);
  };
  return Join({RankIn(meeting.get()), SizeOf(meeting.get()), all_gather});
}

void Member::Leave(absl::Duration grace) {
  stop_.request_stop();
  // Programs also destroy a group that has failed, and expect no error of that.
  internal::Leave(job_.get(), WaitOptions{.timeout = grace}).IgnoreError();
}

}  // namespace pcomm::torch_internal
