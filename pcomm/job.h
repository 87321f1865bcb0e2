// This process's place among the ranks of a job.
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
#include "pcomm/group.h"
#include "pcomm/wait_set.h"

namespace pcomm {

// Thread-safe. A process may be in several jobs. Dropped without Leave, the
// other ranks see this one as failed.
class [[nodiscard]] Job {
 public:
  // Meets the other ranks: through `options.bootstrap`, or else through the
  // launcher that started the program. Started bare, it is a job of one rank.
  // If one rank cannot join, all fail with its reason.
  static absl::StatusOr<Job> Join(const JobOptions& options = {});

  Job(Job&&) noexcept;
  Job& operator=(Job other) noexcept;
  ~Job();

  // All ranks. The reference follows the job when that is moved.
  Group& world() & ABSL_ATTRIBUTE_LIFETIME_BOUND;

  // Returns once all that this rank has sent will arrive without its help; for
  // a large tagged message, once that is received. Call it before blocking
  // outside pcomm, unless the progress thread runs.
  absl::Status Flush(const WaitOptions& wait = {});

  // For a program that sleeps in its own epoll or poll. Call it just before
  // each such sleep: the descriptor, which is always the same and stays the
  // job's, then turns readable once Poll has work or a member of `awaited` may
  // be ready.
  absl::StatusOr<int> ArmDescriptor(WaitSet* awaited = nullptr);

  // Runs handlers and advances this rank's work, without waiting. Blocking
  // calls do so by themselves.
  absl::Status Poll();

  // What this rank has sent and received so far, by channel and by peer. Takes
  // time in proportion to the channels.
  absl::StatusOr<Traffic> CountTraffic();

  // Closes every channel of this rank, ends the waits of its other threads, and
  // waits until what it sent is in the peers' memory; not until that is read.
  // Fails with DataLoss if messages were lost and no call has said so.
  absl::Status Leave(const WaitOptions& wait = {}) &&;

 private:
  friend struct internal::Access;
  explicit Job(std::shared_ptr<internal::Engine> engine);

  std::shared_ptr<internal::Engine> state_;
  std::unique_ptr<Group> world_;
};

}  // namespace pcomm

#endif  // PCOMM_JOB_H_
