// The launcher as a job of a shell on a terminal. A subprocess plays the shell.

#include <fcntl.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <string>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "gtest/gtest.h"
#include "pcomm/base/system_limits.h"
#include "tools/launch/test_support.h"

namespace pcomm::launch {
namespace {

class Shell {
 public:
  // Makes the terminal this process's own, and its standard input.
  explicit Shell(int keyboard) : keyboard_(keyboard) {
    setsid();
    dup2(open(ptsname(keyboard), O_RDWR), STDIN_FILENO);
  }

  void Start(bool in_foreground, const std::function<int(int)>& rank) {
    job_ = fork();
    if (job_ != 0) return;
    setpgid(0, 0);
    if (in_foreground) GiveTerminalTo(getpid());
    for (const int signal : {SIGINT, SIGTSTP, SIGTTIN})
      std::signal(signal, SIG_DFL);
    _exit(LauncherMain({.ranks = 2}, rank));
  }

  void Type(std::string_view keys) const {
    std::ignore = write(keyboard_, keys.data(), keys.size());
  }

  // Prints why the job has stopped, or its exit code.
  void AwaitJob() const {
    int status = 0;
    waitpid(job_, &status, WUNTRACED);
    GiveTerminalTo(getpid());
    Print(WIFSTOPPED(status)
              ? absl::StrCat("stopped by ", WSTOPSIG(status), "\n")
              : absl::StrCat("ended with ", status, "\n"));
  }

  void BringToForeground() const {
    GiveTerminalTo(job_);
    kill(-job_, SIGCONT);
  }

 private:
  static void GiveTerminalTo(pid_t group) {
    std::signal(SIGTTOU, SIG_IGN);
    tcsetpgrp(STDIN_FILENO, group);
    std::signal(SIGTTOU, SIG_DFL);
  }

  int keyboard_;
  pid_t job_ = 0;
};

class TerminalTest : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!keyboard_.valid() || unlockpt(keyboard_.get()) != 0 ||
        !internal::Descriptor(open(ptsname(keyboard_.get()), O_RDWR | O_NOCTTY))
             .valid()) {
      GTEST_SKIP() << "no pseudo-terminals here";
    }
  }

  std::string OutputOf(const std::function<void(Shell&)>& session) const {
    return Subprocess([&] {
             Shell shell(keyboard_.get());
             session(shell);
             return 0;
           })
        .Finish()
        .out;
  }

  static void EchoALine() {
    std::string line;
    std::getline(std::cin, line);
    Print(line + "\n");
  }

 private:
  const internal::Descriptor keyboard_{posix_openpt(O_RDWR | O_NOCTTY)};
};

TEST_F(TerminalTest, AJobInTheBackgroundLeavesTheInputAloneUntilItIsInFront) {
  const std::string output = OutputOf([](Shell& shell) {
    shell.Start(/*in_foreground=*/false, [](int rank) {
      if (rank == 0) EchoALine();
      return 0;
    });
    shell.Type("for the shell\n");
    shell.AwaitJob();
    EchoALine();
    shell.BringToForeground();
    shell.Type("for the rank\n");
    shell.AwaitJob();
  });
  EXPECT_EQ(output,
            absl::StrCat("stopped by ", SIGTTIN,
                         "\nfor the shell\nfor the rank\nended with 0\n"));
}

TEST_F(TerminalTest, OnlyRankZeroHasTheTerminal) {
  const std::string output = OutputOf([](Shell& shell) {
    shell.Start(/*in_foreground=*/true, [](int rank) {
      const internal::Descriptor terminal(open("/dev/tty", O_RDONLY));
      return terminal.valid() == (rank == 0) ? 0 : 1;
    });
    shell.AwaitJob();
  });
  EXPECT_EQ(output, "ended with 0\n");
}

TEST_F(TerminalTest, CtrlZStopsEveryRankAndCtrlCReachesEachOnce) {
  const std::string output = OutputOf([](Shell& shell) {
    int ids[2];
    if (pipe(ids) != 0) return;
    shell.Start(/*in_foreground=*/true, [&](int) {
      sigset_t interrupt;
      sigemptyset(&interrupt);
      sigaddset(&interrupt, SIGINT);
      sigprocmask(SIG_BLOCK, &interrupt, nullptr);
      const pid_t own = getpid();
      std::ignore = write(ids[1], &own, sizeof own);
      while (sigwaitinfo(&interrupt, nullptr) != SIGINT) {
      }
      Barrier();  // The launcher has passed the signal on by now.
      const timespec no_time = {};
      return sigtimedwait(&interrupt, nullptr, &no_time) == SIGINT ? 1 : 0;
    });
    pid_t ranks[2] = {};
    for (pid_t& rank : ranks) std::ignore = read(ids[0], &rank, sizeof rank);
    shell.Type("\x1a");
    shell.AwaitJob();
    for (const pid_t rank : ranks) {
      while (!absl::StrContains(
          internal::ReadSmallFile(absl::StrCat("/proc/", rank, "/stat")),
          ") T ")) {
        absl::SleepFor(absl::Milliseconds(1));
      }
    }
    shell.BringToForeground();
    shell.Type("\x03");
    shell.AwaitJob();
  });
  EXPECT_EQ(output, absl::StrCat("stopped by ", SIGTSTP, "\nended with 0\n"));
}

}  // namespace
}  // namespace pcomm::launch
