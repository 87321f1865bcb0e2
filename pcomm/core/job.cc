#include "pcomm/core/job.h"

#include <memory>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/options.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/group.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/states.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/runtime/engine_setup.h"
#include "pcomm/runtime/join.h"
#include "pcomm/runtime/runtime.h"

namespace pcomm::internal {

void Drop(JobState* job) {
  job->runtime->Abandon();
  job->runtime->JoinProgressThread();
  delete job;
}

namespace {

CallFacts FactsOf(const JobState* job, const char* name) {
  return {name, {job == nullptr ? nullptr : job->runtime.get()}};
}

}  // namespace

absl::StatusOr<Handle<JobState>> JoinJob(const JobOptions& options) {
  PCOMM_ASSIGN_OR_RETURN(EngineSetup setup, Join(options));
  const bool with_thread = setup.progress_thread;
  if (setup.trace) some_job_is_traced = true;
  Handle<JobState> job = AdoptRuntime(Runtime::Create(std::move(setup)));
  if (with_thread) PCOMM_RETURN_IF_ERROR(job->runtime->StartProgressThread());
  return job;
}

Handle<JobState> AdoptRuntime(std::shared_ptr<Runtime> runtime) {
  return Handle<JobState>(new JobState{{std::move(runtime)}});
}

const std::shared_ptr<Runtime>& RuntimeOf(const JobState& job) {
  return job.runtime;
}

Handle<GroupState> MakeWorld(const JobState& job) {
  const Call call(*job.runtime);
  return Handle<GroupState>(new GroupState{job, call->groups().World()});
}

absl::Status Flush(JobState* job, const Deadline& deadline) {
  const NamedCall named(deadline, [&] { return FactsOf(job, "Flush"); });
  PCOMM_ENTER(call, job);
  return call->Flush(deadline);
}

absl::Status PollOnce(JobState* job) {
  PCOMM_ENTER(call, job);
  call.KeepQuiet();
  call->progress().Drain();
  return call->status();
}

absl::StatusOr<Traffic> CountTraffic(JobState* job) {
  PCOMM_ENTER(call, job);
  PCOMM_RETURN_IF_ERROR(call->status());
  return call->CountTraffic();
}

absl::StatusOr<int> ArmDescriptor(JobState* job, WaitTarget awaited) {
  PCOMM_ENTER(call, job);
  call.KeepQuiet();
  if (awaited.runtime != nullptr && *awaited.runtime != job->runtime) {
    return absl::InvalidArgumentError("the WaitSet belongs to another Job");
  }
  PCOMM_RETURN_IF_ERROR(call->status());
  return call->progress().ArmDescriptor(awaited.waitable);
}

absl::Status Leave(JobState* job, const Deadline& deadline) {
  const NamedCall named(deadline, [&] { return FactsOf(job, "Leave"); });
  PCOMM_ENTER(call, job);
  return call->Leave(deadline);
}

}  // namespace pcomm::internal
