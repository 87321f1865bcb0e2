// What a launch is asked to do, and how it ended.

#ifndef PCOMM_TOOLS_LAUNCH_OPTIONS_H_
#define PCOMM_TOOLS_LAUNCH_OPTIONS_H_

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/time.h"

namespace pcomm::launch {

// What each rank is confined to, among the processors that the caller may use.
enum class Binding { kNone, kCore, kSocket };

struct Options {
  // 1 to 4,096.
  int ranks = 0;
  // 0: the ranks use this machine's network. Otherwise they are spread, in
  // blocks, over this many network namespaces that reach only each other.
  int hosts = 0;
  // Each host's interfaces besides lo. Rail r is eth<r>, where host h has the
  // address 10.<r>.0.<h+1>/16.
  int rails = 1;
  // Ranks are placed without regard to their hosts.
  Binding binding = Binding::kNone;
  // Whether the other ranks go on after one has failed.
  bool keep_going = false;
  // Set in every rank, on top of this process's environment.
  std::vector<std::pair<std::string, std::string>> environment = {};
  // Whether each line of output starts with its rank, as in "[2] ".
  bool label_output = false;
  // If not empty, rank r's output is also appended to rank<r>.log there.
  std::string log_folder = {};
  // After a rank has exited with an error, how long to wait for a death by
  // signal, which would be the likelier cause, before ending the others.
  absl::Duration cause_grace = absl::Milliseconds(100);
  // How long ranks that are told to end have, before SIGKILL.
  absl::Duration end_grace = absl::Seconds(2);
  // How long other ranks' output waits for the end of a line that is shown in
  // part.
  absl::Duration line_grace = absl::Seconds(2);
};

// The host that `rank` runs on. Earlier hosts get no fewer ranks than later.
inline int HostOf(int rank, const Options& options) {
  if (options.hosts == 0) return 0;
  const int few = options.ranks / options.hosts;
  const int fuller_hosts = options.ranks % options.hosts;
  return rank < fuller_hosts * (few + 1) ? rank / (few + 1)
                                         : (rank - fuller_hosts) / few;
}

struct Failure {
  int rank = 0;
  // Completes "rank 2 ...", as "exited with code 3" does.
  std::string cause;
  // Never 0: the rank's own, or 128 plus its signal, or else 1.
  int exit_code = 1;
};

struct Outcome {
  // By rank, as from waitpid.
  std::vector<int> wait_statuses;
  // The first cause, if any rank failed.
  std::optional<Failure> failure;
  // The first signal that this process got to end the job, or 0.
  int interrupt = 0;
  // Whether some of the output could not be written. The cause has been named.
  bool has_lost_output = false;

  // What a launcher should exit with.
  int exit_code() const {
    if (failure.has_value()) return failure->exit_code;
    return has_lost_output ? 1 : 0;
  }
};

}  // namespace pcomm::launch

#endif  // PCOMM_TOOLS_LAUNCH_OPTIONS_H_
