#include "tools/launch/signals.h"

#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <iterator>

#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"

namespace pcomm::launch {
namespace {

using internal::Descriptor;

void PassOn(const Descriptor& supervisor, int signal, bool is_from_terminal) {
  siginfo_t info{};
  info.si_signo = signal;
  info.si_code = SI_QUEUE;
  info.si_value.sival_int = is_from_terminal ? 1 : 0;
  syscall(SYS_pidfd_send_signal, supervisor.get(), signal, &info, 0);
}

// Stops by the very signal, so that the shell says why. Returns once continued.
void StopBy(int signal) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  raise(signal);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  pthread_sigmask(SIG_BLOCK, &only, nullptr);
}

}  // namespace

sigset_t SignalsToPassOn() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2,
                           SIGTSTP, SIGTTIN, SIGTTOU}) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&signals, signal);
  }
  return signals;
}

bool IsStopSignal(int signal) {
  return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

bool IsUsersSignal(int signal) {
  return signal == SIGUSR1 || signal == SIGUSR2;
}

absl::StatusOr<Descriptor> WatchProcess(pid_t pid) {
  return Descriptor::FromCall(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)),
                              "watch a process, which takes Linux 5.3");
}

absl::Status PassSignalsUntilExit(const sigset_t& signals, pid_t supervisor) {
  PCOMM_ASSIGN_OR_RETURN(
      const Descriptor pending,
      Descriptor::FromCall(signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC),
                           "wait for signals"));
  PCOMM_ASSIGN_OR_RETURN(const Descriptor process, WatchProcess(supervisor));
  pollfd watched[] = {{process.get(), POLLIN, 0}, {pending.get(), POLLIN, 0}};
  while (watched[0].revents == 0) {
    if (poll(watched, std::size(watched), -1) < 0 && errno != EINTR) {
      return internal::SystemError("wait for the job");
    }
    for (signalfd_siginfo info{};
         read(pending.get(), &info, sizeof info) > 0;) {
      const int signal = static_cast<int>(info.ssi_signo);
      PassOn(process, signal, info.ssi_code == SI_KERNEL);
      if (!IsStopSignal(signal)) continue;
      StopBy(signal);
      PassOn(process, SIGCONT, /*is_from_terminal=*/false);
    }
  }
  return absl::OkStatus();
}

bool IsFromTerminal(const signalfd_siginfo& passed_on) {
  // A terminal that hangs up may tell only the leader of its session.
  return passed_on.ssi_code == SI_QUEUE && passed_on.ssi_int == 1 &&
         passed_on.ssi_signo != SIGHUP;
}

}  // namespace pcomm::launch
