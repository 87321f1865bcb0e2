#include "tools/launch/rank_process.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <termios.h>
#include <unistd.h>

#include <cstdlib>

#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/boot/launcher/protocol.h"

namespace pcomm::launch {

absl::Status SetEnvironment(const Variables& variables) {
  for (const auto& [name, value] : variables) {
    if (setenv(name.c_str(), value.c_str(), /*replace=*/1) != 0) {
      return internal::SystemError("set an environment variable");
    }
  }
  return absl::OkStatus();
}

Inheritance Inheritance::OfThisThread() {
  Inheritance inheritance{};
  pthread_sigmask(SIG_SETMASK, nullptr, &inheritance.signal_mask);
  sigaction(SIGCHLD, nullptr, &inheritance.on_child_exit);
  getrlimit(RLIMIT_NOFILE, &inheritance.descriptor_limit);
  if (tcgetsid(STDIN_FILENO) == getsid(0))
    inheritance.terminal_group = getpgrp();
  return inheritance;
}

absl::Status BecomeRank(const Options& options, const Inheritance& inheritance,
                        RankSetup setup) {
  if (setup.rank != 0 || inheritance.terminal_group == 0 ||
      setpgid(0, inheritance.terminal_group) != 0) {
    // Ranks share the supervisor's session, because Linux may schedule each
    // session as a group, and a rank that yields its core then hands it only
    // to a rank of the same session.
    setpgid(0, 0);
    // A group in the background would be stopped for reading /dev/tty.
    if (inheritance.terminal_group != 0) ioctl(STDIN_FILENO, TIOCNOTTY);
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != setup.supervisor) raise(SIGKILL);  // It died too early.

  if (dup2(setup.out.get(), STDOUT_FILENO) < 0 ||
      dup2(setup.error.get(), STDERR_FILENO) < 0) {
    return internal::SystemError("redirect a rank's output");
  }
  if (setup.rank != 0) {
    const internal::Descriptor nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
    if (!nothing.valid() || dup2(nothing.get(), STDIN_FILENO) < 0) {
      return internal::SystemError("open /dev/null");
    }
  }

  namespace protocol = internal::launcher;
  auto environment = options.environment;
  environment.emplace_back(protocol::kRankVariable, std::to_string(setup.rank));
  environment.emplace_back(protocol::kSizeVariable,
                           std::to_string(options.ranks));
  environment.emplace_back(protocol::kSocketVariable, setup.socket_name);
  PCOMM_RETURN_IF_ERROR(SetEnvironment(environment));

  setrlimit(RLIMIT_NOFILE, &inheritance.descriptor_limit);
  sigaction(SIGCHLD, &inheritance.on_child_exit, nullptr);
  pthread_sigmask(SIG_SETMASK, &inheritance.signal_mask, nullptr);
  return absl::OkStatus();
}

}  // namespace pcomm::launch
