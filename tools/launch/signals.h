// The launcher's caller is the process that shells and batch systems know, so
// it gets the job's signals. It passes them on to the supervisor, and that to
// the ranks:
//
//   SIGINT, SIGTERM, SIGHUP, SIGQUIT   ask the job to end
//   SIGUSR1, SIGUSR2                   are the program's own business
//   SIGTSTP, SIGTTIN, SIGTTOU          stop the ranks and then the caller, and
//                                      SIGCONT follows when the caller goes on
//
// Ranks have process groups of their own, and no terminal. But a rank 0 that
// reads the caller's terminal joins the caller's process group, since only
// there does the kernel keep it from reading in the background. It then gets
// the terminal's signals at first hand.

#ifndef PCOMM_TOOLS_LAUNCH_SIGNALS_H_
#define PCOMM_TOOLS_LAUNCH_SIGNALS_H_

#include <sys/signalfd.h>
#include <sys/types.h>

#include <csignal>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/descriptor.h"

namespace pcomm::launch {

// Leaves out those that this process ignores, as it does SIGHUP under nohup.
sigset_t SignalsToPassOn();

bool IsStopSignal(int signal);
bool IsUsersSignal(int signal);

// Returns a descriptor that turns readable when the process ends.
absl::StatusOr<internal::Descriptor> WatchProcess(pid_t pid);

// For the caller, which must have blocked `signals`.
absl::Status PassSignalsUntilExit(const sigset_t& signals, pid_t supervisor);

// For the supervisor: did a terminal send this to the caller's whole group?
bool IsFromTerminal(const signalfd_siginfo& passed_on);

}  // namespace pcomm::launch

#endif  // PCOMM_TOOLS_LAUNCH_SIGNALS_H_
