#include "pcomm/job.h"

#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/access.h"
#include "pcomm/base/options.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/job.h"
#include "pcomm/core/wait_set.h"
#include "pcomm/group.h"
#include "pcomm/wait_set.h"

namespace pcomm {

using internal::Access;

absl::StatusOr<Job> Job::Join(const JobOptions& options) {
  return internal::Wrap<Job>(internal::JoinJob(options));
}

Job::Job(internal::Handle<internal::JobState> state)
    : world_(std::make_unique<Group>(Access::Make<Group>(MakeWorld(*state)))),
      state_(std::move(state)) {}

Job::Job(Job&&) noexcept = default;

Job& Job::operator=(Job other) noexcept {
  std::swap(world_, other.world_);
  std::swap(state_, other.state_);
  return *this;
}

Job::~Job() = default;

Group& Job::world() & {
  if (world_ == nullptr)
    world_ = std::make_unique<Group>(Access::Make<Group>(nullptr));
  return *world_;
}

absl::Status Job::Flush(const WaitOptions& wait) {
  return internal::Flush(state_.get(), wait);
}

absl::StatusOr<int> Job::ArmDescriptor(WaitSet* awaited) {
  return internal::ArmDescriptor(
      state_.get(), awaited == nullptr
                        ? internal::WaitTarget()
                        : WaitTargetOf(internal::StateOf(*awaited)));
}

absl::Status Job::Poll() { return internal::PollOnce(state_.get()); }

absl::StatusOr<Traffic> Job::CountTraffic() {
  return internal::CountTraffic(state_.get());
}

absl::Status Job::Leave(const WaitOptions& wait) && {
  return internal::Leave(state_.get(), wait);
}

}  // namespace pcomm
