// Starts the ranks of a job on this machine, and sees them to their end.
//
//   absl::StatusOr<Outcome> outcome = Run({.ranks = 4, .hosts = 2}, [](int) {
//     absl::StatusOr<Job> job = Job::Join();
//     ...
//     return 0;
//   });
//
// Each rank is a process. Its output is forwarded as output.h says, and rank 0
// alone gets the standard input. The signals in signals.h go to all ranks
// instead of to the calling thread; a second one to end the job starts
// `end_grace`.
//
// A rank fails by a signal, by an exit code other than 0, or by exiting without
// joining while others wait for it. Failures are named on the standard error.
//
// No process of the job, however far descended, outlives the call or a caller
// that is killed. The caller is left as it was, and gets no thread: the work is
// done by one child, which is the parent of the ranks.
//
// An error means that the job could not be run. It is PermissionDenied if the
// system forbids the namespaces that `hosts` needs.

#ifndef PCOMM_TOOLS_LAUNCH_LAUNCH_H_
#define PCOMM_TOOLS_LAUNCH_LAUNCH_H_

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tools/launch/options.h"

namespace pcomm::launch {

// Runs `body` in forked copies of this process. It returns its rank's exit
// code. C streams are then flushed, but no exit handler runs, so neither does
// LeakSanitizer unless `body` calls it or `exit`.
absl::StatusOr<Outcome> Run(const Options& options,
                            const std::function<int(int rank)>& body);

// Executes `command`, whose first word is looked up as a shell does. NotFound
// or FailedPrecondition if that cannot be executed.
absl::StatusOr<Outcome> Execute(const Options& options,
                                const std::vector<std::string>& command);

// What some of a job's ranks execute.
struct Application {
  int ranks = 0;
  std::vector<std::string> command = {};
  // If not empty, the ranks start there.
  std::string folder = {};
  // Set on top of the job's.
  std::vector<std::pair<std::string, std::string>> environment = {};
};

// Gives each application the next of the ranks. Their sum replaces
// `options.ranks`.
absl::StatusOr<Outcome> ExecuteSeveral(
    Options options, const std::vector<Application>& applications);

// Replaces this process with `command`, or returns an error as `Execute` does.
absl::Status Become(const std::vector<std::string>& command);

// Returns the code with which a shell exits on such an error, or else nothing.
std::optional<int> ShellsExitCode(const absl::Status& error);

}  // namespace pcomm::launch

#endif  // PCOMM_TOOLS_LAUNCH_LAUNCH_H_
