// The processes below this one.

#ifndef PCOMM_TOOLS_LAUNCH_CHILDREN_H_
#define PCOMM_TOOLS_LAUNCH_CHILDREN_H_

#include <sys/types.h>

#include <string>

#include "tools/launch/options.h"

namespace pcomm::launch {

// "exited with code 3", or "was killed by signal 11 (Segmentation fault)".
std::string DescribeEnd(int wait_status);

// Returns the failure of a rank whose process has ended with this status.
Failure FailureOf(int rank, int wait_status);

// Signals the process group of a child that has not been reaped, or the child
// alone while it has yet to found one.
void SignalGroup(pid_t child, int signal);

// Kills and reaps every child. In a subreaper, that is every descendant.
void KillDescendants();

}  // namespace pcomm::launch

#endif  // PCOMM_TOOLS_LAUNCH_CHILDREN_H_
