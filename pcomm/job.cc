#include "pcomm/job.h"

#include <utility>

#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/runtime/engine.h"
#include "pcomm/runtime/join.h"

namespace pcomm {

using internal::Access;

absl::StatusOr<Job> Job::Join(const JobOptions& options) {
  PCOMM_ASSIGN_OR_RETURN(internal::EngineSetup setup, internal::Join(options));
  const bool with_thread = setup.progress_thread;
  Job job(internal::Engine::Create(std::move(setup)));
  if (with_thread) PCOMM_RETURN_IF_ERROR(job.state_->StartProgressThread());
  return job;
}

Job::Job(std::shared_ptr<internal::Engine> engine)
    : state_(std::move(engine)),
      world_(std::make_unique<Group>(
          Access::Make<Group>(internal::NewWorld(state_)))) {}

Job::Job(Job&&) noexcept = default;

Job& Job::operator=(Job other) noexcept {
  std::swap(state_, other.state_);
  std::swap(world_, other.world_);
  return *this;
}

Job::~Job() {
  if (state_ == nullptr) return;
  state_->Abandon();
  state_->JoinProgressThread();
}

Group& Job::world() & {
  if (world_ == nullptr) {
    world_ = std::make_unique<Group>(Access::Make<Group>(nullptr));
  }
  return *world_;
}

absl::Status Job::Flush(const WaitOptions& wait) {
  if (state_ == nullptr) return internal::MovedFromError("Job");
  return state_->Flush(wait);
}

absl::StatusOr<int> Job::ArmDescriptor(WaitSet* awaited) {
  if (state_ == nullptr) return internal::MovedFromError("Job");
  const internal::Member member = internal::AsMember(
      awaited == nullptr ? nullptr : Access::StateOf(*awaited).get());
  if (member.engine != nullptr && *member.engine != state_) {
    return absl::InvalidArgumentError("the WaitSet belongs to another Job");
  }
  return state_->ArmDescriptor(member.waitable);
}

absl::StatusOr<Traffic> Job::CountTraffic() {
  if (state_ == nullptr) return internal::MovedFromError("Job");
  return state_->CountTraffic();
}

absl::Status Job::Poll() {
  if (state_ == nullptr) return internal::MovedFromError("Job");
  return state_->PollOnce();
}

absl::Status Job::Leave(const WaitOptions& wait) && {
  // The engine stays, because other threads may be polling or using the world.
  if (state_ == nullptr) return internal::MovedFromError("Job");
  return state_->Leave(wait);
}

}  // namespace pcomm
