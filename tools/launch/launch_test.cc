// The lives of ranks: how they start, fail and are ended.

#include "tools/launch/launch.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tools/launch/test_support.h"

namespace pcomm::launch {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::UnorderedElementsAre;

constexpr absl::Duration kNever = absl::InfiniteDuration();

// Shared by all processes that are forked while it exists.
class Lifeline {
 public:
  Lifeline() { EXPECT_EQ(pipe(fds_), 0); }
  ~Lifeline() { close(fds_[0]); }

  // Lets go, and returns when every other process has too.
  void AwaitTheOthers() {
    close(fds_[1]);
    char byte;
    EXPECT_EQ(read(fds_[0], &byte, 1), 0);
  }

 private:
  int fds_[2];
};

// Returns in every rank but `rank` once the launcher has seen that one end.
void AwaitEndOf(int rank) {
  const Bootstrap join = BeginJoin();
  const std::string pids =
      Gather(join, absl::StrCat(absl::Dec(getpid(), absl::kZeroPad10))).value();
  if (join.rank == rank) return;
  const pid_t pid = std::stoi(pids.substr(rank * 10UL, 10));
  while (kill(pid, 0) == 0) absl::SleepFor(absl::Milliseconds(1));
}

void LeaveADaemonBehind() {
  if (fork() != 0) return;
  setsid();
  fork();
  Hang();
}

TEST(LaunchTest, EachRankHasItsEnvironmentAndGroupInOneSession) {
  const auto result =
      Launcher({.ranks = 3, .environment = {{"FLAVOUR", "a b"}}}, [](int rank) {
        Print(absl::StrCat(rank, " ", std::getenv("PCOMM_RANK"), " ",
                           std::getenv("PCOMM_SIZE"), " ",
                           std::getenv("FLAVOUR"), "\n"));
        return getpgrp() == getpid() && getsid(0) == getppid() ? 0 : 1;
      }).Finish();
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_THAT(Lines(result.out),
              UnorderedElementsAre("0 0 3 a b", "1 1 3 a b", "2 2 3 a b"));
}

TEST(LaunchTest, OnlyRankZeroGetsTheInput) {
  Subprocess launcher = Launcher({.ranks = 2}, [](int rank) {
    AwaitEndOf(1);
    std::string line;
    std::getline(std::cin, line);
    Print(absl::StrCat(rank, ":", line, "\n"));
    return 0;
  });
  launcher.Write("text\n");
  EXPECT_THAT(Lines(launcher.Finish().out),
              UnorderedElementsAre("0:text", "1:"));
}

TEST(LaunchTest, RefusesBadOptions) {
  const auto error = [](const Options& options) {
    return launch::Run(options, [](int) { return 0; }).status().ToString();
  };
  EXPECT_THAT(error({.ranks = 0}), HasSubstr("ranks must be 1 to 4096, not 0"));
  EXPECT_THAT(error({.ranks = 2, .hosts = -1}), HasSubstr("hosts must be"));
  EXPECT_THAT(error({.ranks = 2, .rails = 0}), HasSubstr("rails must be"));
  EXPECT_THAT(error({.ranks = 1, .environment = {{"A=B", ""}}}),
              HasSubstr("'A=B' cannot name"));
  EXPECT_THAT(error({.ranks = 1, .log_folder = "/dev/null"}),
              HasSubstr("cannot open '/dev/null/rank0.log'"));
  EXPECT_THAT(Execute({.ranks = 1}, {}).status().ToString(),
              HasSubstr("no program"));
}

TEST(LaunchTest, TheFirstFailureEndsTheOthersEvenIfStubbornOrStopped) {
  const auto outcome = launch::Run(
      {.ranks = 3, .end_grace = absl::Milliseconds(50)}, [](int rank) {
        std::signal(SIGTERM, SIG_IGN);
        Barrier();
        if (rank == 1) return 5;
        if (rank == 2) raise(SIGSTOP);
        Hang();
      });
  ASSERT_TRUE(outcome.ok()) << outcome.status();
  EXPECT_THAT(outcome->wait_statuses,
              ElementsAre(SIGKILL, W_EXITCODE(5, 0), SIGKILL));
  EXPECT_EQ(outcome->failure.value().rank, 1);
  EXPECT_EQ(outcome->failure.value().cause, "exited with code 5");
  EXPECT_EQ(outcome->exit_code(), 5);
}

TEST(LaunchTest, ADeathBySignalWithinTheGraceIsTheCause) {
  const auto result =
      Launcher({.ranks = 3, .cause_grace = kNever}, [](int rank) {
        AwaitEndOf(0);
        if (rank == 0) return 1;
        if (rank == 2) raise(SIGKILL);
        Hang();
      }).Finish();
  EXPECT_EQ(result.exit_code, 128 + SIGKILL);
  EXPECT_EQ(result.error,
            "pcomm: rank 2 was killed by signal 9 (Killed); ending the other "
            "ranks\n");
}

TEST(LaunchTest, AnAnnouncedAbortIsTheCauseThoughAnotherRankExitsFirst) {
  const auto result =
      Launcher({.ranks = 2, .cause_grace = kNever}, [](int rank) {
        AwaitEndOf(0);
        if (rank == 0) return 1;
        return internal::AnnounceAbortToLauncher().ok() ? 42 : 2;
      }).Finish();
  EXPECT_EQ(result.exit_code, 42);
}

TEST(LaunchTest, AnAnnouncedAbortEndsAlsoAJobThatIsToKeepGoing) {
  const auto result =
      Launcher({.ranks = 2, .keep_going = true}, [](int rank) {
        if (rank == 0) pause();
        return internal::AnnounceAbortToLauncher().ok() ? 42 : 2;
      }).Finish();
  EXPECT_EQ(result.exit_code, 42);
}

TEST(LaunchTest, KeepGoingLetsTheSurvivorsFinish) {
  const auto outcome =
      launch::Run({.ranks = 3, .keep_going = true}, [](int rank) {
        AwaitEndOf(1);
        if (rank == 1) raise(SIGKILL);
        // A round trip, which a SIGTERM from the launcher would precede.
        return Gather(BeginJoin(), "").ok() ? 1 : 0;
      });
  ASSERT_TRUE(outcome.ok()) << outcome.status();
  EXPECT_THAT(outcome->wait_statuses, ElementsAre(0, SIGKILL, 0));
  EXPECT_EQ(outcome->failure.value().rank, 1);
}

TEST(LaunchTest, AnInterruptReachesEveryRank) {
  Subprocess launcher = Launcher({.ranks = 3}, [](int rank) {
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    sigprocmask(SIG_BLOCK, &interrupt, nullptr);
    Barrier();
    if (rank == 0) Print("ready\n");
    sigwaitinfo(&interrupt, nullptr);
    Print(absl::StrCat(rank, "\n"));
    return 0;
  });
  ASSERT_EQ(launcher.ReadLine(), "ready");
  kill(launcher.pid(), SIGINT);
  const auto result = launcher.Finish();
  EXPECT_THAT(Lines(result.out), UnorderedElementsAre("0", "1", "2"));
  EXPECT_EQ(result.exit_code, 0);
}

TEST(LaunchTest, TheUsersSignalsReachEveryRankAndEndNothing) {
  Subprocess launcher =
      Launcher({.ranks = 2, .end_grace = absl::ZeroDuration()}, [](int rank) {
        sigset_t users;
        sigemptyset(&users);
        sigaddset(&users, SIGUSR1);
        sigaddset(&users, SIGUSR2);
        sigprocmask(SIG_BLOCK, &users, nullptr);
        for (const int expected : {SIGUSR1, SIGUSR2, SIGUSR1}) {
          Barrier();
          if (rank == 0) Print("ready\n");
          if (sigwaitinfo(&users, nullptr) != expected) return 1;
        }
        Barrier();
        return 0;
      });
  for (const int signal : {SIGUSR1, SIGUSR2, SIGUSR1}) {
    ASSERT_EQ(launcher.ReadLine(), "ready");
    kill(launcher.pid(), signal);
  }
  EXPECT_EQ(launcher.Finish().exit_code, 0);
}

TEST(LaunchTest, ASecondInterruptKillsRanksThatIgnoreIt) {
  Subprocess launcher =
      Launcher({.ranks = 1, .end_grace = absl::ZeroDuration()}, [](int) -> int {
        std::signal(SIGINT, SIG_IGN);
        std::signal(SIGTERM, SIG_IGN);
        Print("ready\n");
        Hang();
      });
  ASSERT_EQ(launcher.ReadLine(), "ready");
  kill(launcher.pid(), SIGINT);
  kill(launcher.pid(), SIGTERM);
  EXPECT_EQ(launcher.Finish().exit_code, 128 + SIGKILL);
}

TEST(LaunchTest, NoDescendantOutlivesTheJob) {
  Lifeline lifeline;
  const auto outcome = launch::Run({.ranks = 2}, [](int) {
    LeaveADaemonBehind();
    return 0;
  });
  EXPECT_EQ(outcome.value().exit_code(), 0);
  lifeline.AwaitTheOthers();
}

TEST(LaunchTest, NoDescendantOutlivesALauncherThatIsKilled) {
  Lifeline lifeline;
  Subprocess launcher = Launcher({.ranks = 2}, [](int) -> int {
    LeaveADaemonBehind();
    Barrier();
    Print("ready\n");
    Hang();
  });
  ASSERT_EQ(launcher.ReadLine(), "ready");
  kill(launcher.pid(), SIGKILL);
  EXPECT_EQ(launcher.Finish().exit_code, 128 + SIGKILL);
  lifeline.AwaitTheOthers();
}

TEST(LaunchTest, NoRankOutlivesItsParent) {
  Lifeline lifeline;
  const auto outcome = launch::Run({.ranks = 2}, [](int rank) -> int {
    Barrier();
    if (rank == 0) kill(getppid(), SIGKILL);
    Hang();
  });
  EXPECT_TRUE(absl::IsAborted(outcome.status())) << outcome.status();
  lifeline.AwaitTheOthers();
}

TEST(LaunchTest, WorksForACallerThatIgnoresItsChildren) {
  const auto result =
      Subprocess([] {
        std::signal(SIGCHLD, SIG_IGN);
        return LauncherMain({.ranks = 2}, [](int rank) { return 4 * rank; });
      }).Finish();
  EXPECT_EQ(result.exit_code, 4);
}

TEST(LaunchTest, MoreRanksThanTheSoftDescriptorLimitStartAndKeepThatLimit) {
  const auto result = Subprocess([] {
                        rlimit limit{};
                        getrlimit(RLIMIT_NOFILE, &limit);
                        limit.rlim_cur = 32;
                        setrlimit(RLIMIT_NOFILE, &limit);
                        return LauncherMain({.ranks = 40}, [](int) {
                          Barrier();
                          return sysconf(_SC_OPEN_MAX) == 32 ? 0 : 1;
                        });
                      }).Finish();
  EXPECT_EQ(result.exit_code, 0) << result.error;
}

TEST(LaunchTest, LeavesTheCallerAsItWas) {
  const auto state = [] {
    namespace fs = std::filesystem;
    std::vector<std::string> facts;
    for (const char* folder : {"/proc/self/fd", "/proc/self/task"}) {
      for (const auto& entry : fs::directory_iterator(folder)) {
        facts.push_back(entry.path());
      }
    }
    for (const char* kind : {"user", "net", "mnt"}) {
      facts.push_back(fs::read_symlink(fs::path("/proc/self/ns") / kind));
    }
    sigset_t blocked;
    sigprocmask(SIG_SETMASK, nullptr, &blocked);
    facts.push_back(absl::StrCat(sigismember(&blocked, SIGINT), " ", getsid(0),
                                 " ", std::getenv("PCOMM_RANK") != nullptr, " ",
                                 waitpid(-1, nullptr, WNOHANG)));
    return facts;
  };
  const auto before = state();
  const auto outcome =
      launch::Run({.ranks = 2, .hosts = 2}, [](int) { return 0; });
  EXPECT_TRUE(outcome.ok() || absl::IsPermissionDenied(outcome.status()));
  EXPECT_EQ(state(), before);
}

}  // namespace
}  // namespace pcomm::launch
