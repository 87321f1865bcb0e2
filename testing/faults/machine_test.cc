// Machines that are shared, crowded or locked down.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "gtest/gtest.h"
#include "pcomm/base/system_limits.h"
#include "pcomm/pcomm.h"
#include "pcomm/runtime/runtime.h"
#include "testing/faults/ranks.h"
#include "testing/suite/matchers.h"
#include "testing/suite/pattern.h"
#include "tools/launch/launch.h"
#include "tools/launch/subprocess.h"

namespace pcomm::faults {
namespace {

using launch::Subprocess;
using suite::Word;

// In a job of two: swaps a message of 4 MiB by each way that large ones take.
absl::Status SwapLargeMessages(Transport transport) {
  constexpr size_t kWords = 1 << 19;
  PCOMM_ASSIGN_OR_RETURN(Job job, Job::Join({.transport = transport,
                                             .timeout = absl::Minutes(1)}));
  Group& world = job.world();
  const int self = world.rank().value();
  PCOMM_RETURN_IF_ERROR(Greet(world));
  for (const bool pooled : {true, false}) {
    PCOMM_ASSIGN_OR_RETURN(auto region,
                           suite::PatternRegion(world, self, kWords, pooled));
    auto sending = StartSend(world, Rank(1 - self), Tag(), std::move(region));
    PCOMM_RETURN_IF_ERROR(
        suite::ReceivePattern(world, Rank(1 - self), Tag(), 1 - self, kWords));
    PCOMM_RETURN_IF_ERROR(sending.Wait());
  }
  return std::move(job).Leave();
}

// With a user namespace, in which this process keeps its ids.
bool EnterNamespaces(int others) {
  const uid_t user = geteuid();
  const gid_t group = getegid();
  const auto write = [](const char* path, const std::string& text) {
    return (std::ofstream(path) << text << std::flush).good();
  };
  return unshare(CLONE_NEWUSER | others) == 0 &&
         write("/proc/self/setgroups", "deny") &&
         write("/proc/self/uid_map", absl::StrCat(user, " ", user, " 1")) &&
         write("/proc/self/gid_map", absl::StrCat(group, " ", group, " 1"));
}

int ExitCodeOf(const std::function<void()>& body) {
  body();
  std::fflush(stdout);
  return ::testing::Test::HasFailure() ? 1 : 0;
}

void ExpectSuccess(Subprocess& process) {
  const Subprocess::Result result = process.Finish();
  EXPECT_EQ(result.exit_code, 0) << result.out << result.error;
}

void InAProcess(const std::function<void()>& body) {
  Subprocess process([&] { return ExitCodeOf(body); });
  ExpectSuccess(process);
}

class NamespacesTest : public ::testing::Test {
 protected:
  void SetUp() override {
    if (Subprocess([] { return EnterNamespaces(CLONE_NEWNS) ? 0 : 1; })
            .Finish()
            .exit_code != 0) {
      GTEST_SKIP() << "user namespaces are not to be had";
    }
  }
};

TEST_F(NamespacesTest, DevShmMayBeTinyOrReadOnly) {
  for (const unsigned long flags :
       {0UL, static_cast<unsigned long>(MS_RDONLY)}) {
    InAProcess([&] {
      ASSERT_TRUE(EnterNamespaces(CLONE_NEWNS));
      ASSERT_EQ(mount("tmpfs", "/dev/shm", "tmpfs", flags, "size=4k"), 0);
      for (const Transport transport : {Transport::kShm, Transport::kUcx}) {
        OnRanks({.ranks = 2},
                [&](int) { EXPECT_OK(SwapLargeMessages(transport)); });
      }
    });
  }
}

TEST_F(NamespacesTest, RanksMayHaveUserAndPidNamespacesOfTheirOwn) {
  for (const Transport transport : {Transport::kShm, Transport::kUcx}) {
    OnRanks({.ranks = 2}, [&](int) {
      ASSERT_TRUE(EnterNamespaces(CLONE_NEWPID));
      if (const pid_t child = fork(); child != 0) {
        int status = -1;
        ASSERT_EQ(waitpid(child, &status, 0), child);
        ASSERT_EQ(status, 0);
        return;
      }
      _exit(ExitCodeOf([&] {
        EXPECT_EQ(getpid(), 1);
        EXPECT_OK(SwapLargeMessages(transport));
      }));
    });
  }
}

// The ranks of a job that has memory in use, until they are killed.
[[noreturn]] void IdleInAJob(Transport transport) {
  absl::StatusOr<Job> job = Job::Join({.transport = transport});
  if (!job.ok() || !Barrier(job->world()).ok()) _exit(1);
  std::printf("%d\n", getpid());
  std::fflush(stdout);
  while (true) pause();
}

void KillAJob(Transport transport, bool by_its_launcher) {
  Subprocess launcher([&] {
    const auto outcome =
        launch::Run({.ranks = 2}, [&](int) -> int { IdleInAJob(transport); });
    return outcome.ok() ? outcome->exit_code() : 1;
  });
  const std::array ranks = {std::stoi(launcher.ReadLine()),
                            std::stoi(launcher.ReadLine())};
  if (by_its_launcher) {
    kill(launcher.pid(), SIGKILL);
  } else {
    for (const pid_t rank : ranks) kill(rank, SIGKILL);
  }
  EXPECT_EQ(launcher.Finish().exit_code, 128 + SIGKILL);
  // This returns once all orphans have ended.
  while (waitpid(-1, nullptr, __WALL) > 0) {
  }
}

TEST_F(NamespacesTest, AJobThatIsKilledLeavesNothingAndTheNextOneStarts) {
  InAProcess([] {
    ASSERT_TRUE(EnterNamespaces(CLONE_NEWNS | CLONE_NEWIPC));
    ASSERT_EQ(mount("tmpfs", "/dev/shm", "tmpfs", 0, ""), 0);
    ASSERT_EQ(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    setenv("TMPDIR", "/dev/shm", 1);
    for (const Transport transport : {Transport::kShm, Transport::kUcx}) {
      for (const bool by_its_launcher : {false, true}) {
        KillAJob(transport, by_its_launcher);
        EXPECT_TRUE(std::filesystem::is_empty("/dev/shm"));
        const std::vector<std::string> segments_and_heading =
            absl::StrSplit(internal::ReadSmallFile("/proc/sysvipc/shm"), '\n',
                           absl::SkipEmpty());
        EXPECT_LE(segments_and_heading.size(), 1);
      }
    }
    OnRanks({.ranks = 2}, [](int) { EXPECT_OK(Visit()); });
  });
}

void Deny(int call) {
  std::array<sock_filter, 4> steps = {{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<unsigned>(call), 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog filter = {steps.size(), steps.data()};
  ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
  EXPECT_EQ(syscall(call, -1, 0, 0, 0, 0, 0), -1);
  EXPECT_EQ(errno, EPERM);
}

TEST(MachineTest, NoRankNeedsToReachIntoAnother) {
  for (const Transport transport :
       {Transport::kShm, Transport::kUcxChunked, Transport::kUcxPut}) {
    OnRanks({.ranks = 2}, [&](int) {
      for (const int call : {SYS_process_vm_readv, SYS_process_vm_writev,
                             SYS_ptrace, SYS_pidfd_getfd}) {
        Deny(call);
      }
      EXPECT_OK(SwapLargeMessages(transport));
    });
  }
}

// Both jobs use the same names. Each says when it has joined and sent, and
// receives only after a line of input.
void BeOneOfTwoJobs(Transport transport, int number) {
  OnRanks({.ranks = 2}, [&](int rank) {
    ASSERT_OK_AND_ASSIGN(Job job, Job::Join({.transport = transport}));
    Group& world = job.world();
    const Rank peer(1 - rank);
    ASSERT_OK_AND_ASSIGN(auto out,
                         world.OpenSender<Word>(peer, "x", {.capacity = 9}));
    ASSERT_OK_AND_ASSIGN(auto in, world.OpenReceiver<Word>(peer, "x"));
    ASSERT_OK(suite::SendPattern(out, number, 9));
    ASSERT_OK(Barrier(world));
    if (rank == 0) {
      std::puts("sent");
      std::fflush(stdout);
      char line = 0;
      ASSERT_EQ(read(STDIN_FILENO, &line, 1), 1);
    }
    EXPECT_OK(suite::ReceivePattern(in, number, 9));
    EXPECT_OK(Barrier(world));
    EXPECT_OK(std::move(job).Leave());
  });
}

TEST(MachineTest, TwoJobsAtOnceNeverMeet) {
  for (const Transport transport : {Transport::kShm, Transport::kUcx}) {
    Subprocess first(
        [&] { return ExitCodeOf([&] { BeOneOfTwoJobs(transport, 1); }); });
    Subprocess second(
        [&] { return ExitCodeOf([&] { BeOneOfTwoJobs(transport, 2); }); });
    for (Subprocess* job : {&first, &second}) {
      EXPECT_EQ(job->ReadLine(), "sent");
    }
    for (Subprocess* job : {&second, &first}) {
      job->Write("\n");
      ExpectSuccess(*job);
    }
  }
}

TEST(MachineTest, RanksThatShareOneProcessorDoNotSpin) {
  static constexpr int kRanks = 8;
  static constexpr int kLaps = 200;
  cpu_set_t one = {};
  CPU_SET(sched_getcpu(), &one);
  OnRanks({.ranks = kRanks}, [&](int rank) {
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    ASSERT_OK_AND_ASSIGN(Job job, Job::Join());
    EXPECT_EQ(internal::RuntimeOf(*internal::StateOf(job))
                  ->platform()
                  .pacing()
                  .spin_until,
              internal::Nanos::zero());
    for (int lap = 0; lap < kLaps; ++lap) {
      ASSERT_OK_AND_ASSIGN(const int sum,
                           AllReduce(job.world(), rank + lap, Sum()));
      ASSERT_EQ(sum, kRanks * (kRanks - 1) / 2 + kRanks * lap);
    }
    EXPECT_OK(std::move(job).Leave());
  });
}

}  // namespace
}  // namespace pcomm::faults
