// This is the untyped half of pcomm/job.h, which has the contracts.

#ifndef PCOMM_CORE_JOB_H_
#define PCOMM_CORE_JOB_H_

#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/options.h"
#include "pcomm/base/traffic.h"
#include "pcomm/core/handle.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::internal {

struct GroupState;
struct JobState;

// Ends the rank's links without a goodbye, unless it has left.
void Drop(JobState* job);

absl::StatusOr<Handle<JobState>> JoinJob(const JobOptions& options);

// Makes a job of a runtime that the caller has set up, as the simulator does.
Handle<JobState> AdoptRuntime(std::shared_ptr<Runtime> runtime);
const std::shared_ptr<Runtime>& RuntimeOf(const JobState& job);

// Call this once for a job.
Handle<GroupState> MakeWorld(const JobState& job);

absl::Status Flush(JobState* job, const Deadline& deadline);
absl::Status PollOnce(JobState* job);
absl::StatusOr<Traffic> CountTraffic(JobState* job);

// `awaited` may be empty.
absl::StatusOr<int> ArmDescriptor(JobState* job, WaitTarget awaited);

// The job stays valid, because other threads may be using it.
absl::Status Leave(JobState* job, const Deadline& deadline);

}  // namespace pcomm::internal

#endif  // PCOMM_CORE_JOB_H_
