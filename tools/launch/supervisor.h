#ifndef PCOMM_TOOLS_LAUNCH_SUPERVISOR_H_
#define PCOMM_TOOLS_LAUNCH_SUPERVISOR_H_

#include <csignal>

#include "absl/status/statusor.h"
#include "pcomm/base/descriptor.h"
#include "tools/launch/options.h"
#include "tools/launch/rank_process.h"

namespace pcomm::launch {

// Runs the job as launch.h describes, with this process as the ranks' parent.
// It changes the process for good, so call it in one that was forked for this.
// `interrupts` are the signals to pass on. `caller` is a pidfd: when that
// process dies, so does the job.
absl::StatusOr<Outcome> Supervise(const Options& options,
                                  const Program& program,
                                  const Inheritance& inheritance,
                                  const sigset_t& interrupts,
                                  const internal::Descriptor& caller);

}  // namespace pcomm::launch

#endif  // PCOMM_TOOLS_LAUNCH_SUPERVISOR_H_
