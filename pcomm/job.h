// A Job is this process's place among the ranks of a job.
//
//   PCOMM_ASSIGN_OR_RETURN(pcomm::Job job, pcomm::Job::Join());
//   PCOMM_RETURN_IF_ERROR(Simulate(job.world()));
//   return std::move(job).Leave();

#ifndef PCOMM_JOB_H_
#define PCOMM_JOB_H_

#include <memory>

#include "absl/base/attributes.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/access.h"
#include "pcomm/base/options.h"
#include "pcomm/base/traffic.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/job.h"
#include "pcomm/group.h"
#include "pcomm/wait_set.h"

namespace pcomm {

// It is thread-safe. A process may be in several jobs. Dropped without Leave,
// the other ranks see this one as failed.
class [[nodiscard]] Job {
 public:
  // Meets the other ranks: through `options.bootstrap`, or else through the
  // launcher that started the program. Started bare, it is a job of one rank.
  // If one rank cannot join, all fail with its reason.
  static absl::StatusOr<Job> Join(const JobOptions& options = {});

  Job(Job&&) noexcept;
  Job& operator=(Job other) noexcept;
  ~Job();

  // Returns the group of all ranks. The reference follows the job when that is
  // moved.
  Group& world() & ABSL_ATTRIBUTE_LIFETIME_BOUND;

  // Returns once all that this rank has sent will arrive without its help; for
  // a large tagged message, once that is received. Call it before blocking
  // outside pcomm, unless the progress thread runs.
  absl::Status Flush(const WaitOptions& wait = {});

  // This is for a program that sleeps in its own epoll or poll. Call it just
  // before each such sleep: the descriptor, which is always the same and stays
  // the job's, then turns readable once Poll has work or a member of `awaited`
  // may be ready.
  absl::StatusOr<int> ArmDescriptor(WaitSet* awaited = nullptr);

  // Runs handlers and advances this rank's work, without waiting. Blocking
  // calls do so by themselves.
  absl::Status Poll();

  // Returns what this rank has sent and received so far, by channel and by
  // peer. It takes time in proportion to the channels.
  absl::StatusOr<Traffic> CountTraffic();

  // Closes every channel of this rank, ends the waits of its other threads, and
  // waits until what it sent is in the peers' memory; not until that is read.
  // Fails with DataLoss if messages were lost and no call has said so.
  absl::Status Leave(const WaitOptions& wait = {}) &&;

 private:
  friend struct internal::Access;
  explicit Job(internal::Handle<internal::JobState> state);

  // The job ends first, so that its peers see it fail, and not drop its world.
  std::unique_ptr<Group> world_;
  internal::Handle<internal::JobState> state_;
};

}  // namespace pcomm

#endif  // PCOMM_JOB_H_
