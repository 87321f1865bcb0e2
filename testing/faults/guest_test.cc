// A program that forks, takes signals or is stopped.

#include <fcntl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "gtest/gtest.h"
#include "pcomm/base/system_limits.h"
#include "pcomm/pcomm.h"
#include "testing/faults/ranks.h"
#include "testing/suite/channel_ends.h"
#include "testing/suite/matchers.h"
#include "testing/suite/pattern.h"
#include "testing/suite/rig.h"

namespace pcomm::faults {
namespace {

using suite::ReceivePattern;
using suite::Rig;
using suite::SendPattern;
using suite::SetupsNamed;
using suite::WithChannel;
using suite::Word;

void InChild(const std::function<void()>& body) {
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    body();
    std::fflush(stdout);
    _exit(::testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

absl::Status SendProcessId(Sender<Word>& sender, pid_t process) {
  const Word word = process;
  PCOMM_RETURN_IF_ERROR(sender.Send({&word, 1}));
  return sender.Flush();
}

absl::StatusOr<pid_t> ReceiveProcessId(Receiver<Word>& receiver) {
  PCOMM_ASSIGN_OR_RETURN(const Message<Word> in, receiver.Receive());
  return static_cast<pid_t>(in.span()[0]);
}

// As ps shows it: T if it is stopped, and Z if it has ended.
bool IsInState(pid_t process, const char* state) {
  return absl::StrContains(
      internal::ReadSmallFile(absl::StrCat("/proc/", process, "/status")),
      absl::StrCat("State:\t", state));
}

PCOMM_SUITE_ON(Forks, SetupsNamed({"Shm"}));

TEST_P(Forks, AChildCannotUseItsParentsHandlesAndDropsThemHarmlessly) {
  Run(2, WithChannel(
             {.capacity = 4, .depth = 1},
             [](Rig& rig, Sender<Word>& sender) {
               ASSERT_OK_AND_ASSIGN(Loan<Word> out, sender.Reserve());
               suite::Fill(out.span(), 0);
               InChild([&] {
                 EXPECT_FAILS(std::move(out).Send(1), kFailedPrecondition,
                              "forked child");
                 EXPECT_FAILS(sender.Reserve(), kFailedPrecondition,
                              "forked child");
                 EXPECT_FAILS(rig.job().Poll(), kFailedPrecondition,
                              "forked child");
                 {
                   const Sender<Word> dropped = std::move(sender);
                 }
                 rig.DropJob();
               });
               ASSERT_OK(std::move(out).Send(4));
               rig.Meet();
               ASSERT_OK_AND_ASSIGN(const auto early, sender.TryReserve());
               EXPECT_FALSE(early.has_value()) << "the child returned a credit";
               rig.Meet();
               EXPECT_OK(SendPattern(sender, 1, 4));
             },
             [](Rig& rig, Receiver<Word>& receiver) {
               {
                 ASSERT_OK_AND_ASSIGN(Message<Word> in, receiver.Receive());
                 InChild([&] {
                   {
                     const Message<Word> dropped = std::move(in);
                   }
                   EXPECT_FAILS(receiver.Receive(), kFailedPrecondition,
                                "forked child");
                   {
                     const Receiver<Word> dropped = std::move(receiver);
                   }
                   rig.DropJob();
                 });
                 rig.Meet();
                 rig.Meet();
                 EXPECT_OK(suite::Verify(in.span(), 0, 4));
               }
               EXPECT_OK(ReceivePattern(receiver, 1, 4));
             }));
}

TEST_P(Forks, AChildDoesNotHideItsParentsDeath) {
  Run(2,
      WithChannel(
          {.capacity = 1},
          [](Rig& rig, Sender<Word>& sender) {
            const pid_t child = fork();
            if (child == 0) {
              while (true) pause();  // The launcher ends it.
            }
            ASSERT_OK(SendProcessId(sender, child));
            rig.Meet();
            rig.Die();
          },
          [](Rig& rig, Receiver<Word>& receiver) {
            ASSERT_OK_AND_ASSIGN(const pid_t child, ReceiveProcessId(receiver));
            rig.Meet();
            EXPECT_FAILS(receiver.Receive(), kUnavailable, "rank 0 has failed");
            EXPECT_EQ(kill(child, 0), 0);
            EXPECT_FALSE(IsInState(child, "Z"));
          }));
}

TEST(GuestTest, ACommandInheritsNoDescriptorAndTheJobGoesOn) {
  OnRanks({.ranks = 2}, [](int) {
    const std::vector<int> before = OpenDescriptors();
    ASSERT_OK_AND_ASSIGN(Job job, Job::Join());
    ASSERT_OK(Greet(job.world()));
    std::string command = "true";
    for (const int fd : OpenDescriptors()) {
      if (std::ranges::count(before, fd) == 0) {
        absl::StrAppend(&command, " && [ ! -e /proc/self/fd/", fd, " ]");
      }
    }
    ASSERT_NE(command, "true");
    // NOLINTNEXTLINE(bugprone-command-processor): as a user's program may.
    EXPECT_EQ(std::system(command.c_str()), 0) << command;
    EXPECT_OK(Greet(job.world()));
    EXPECT_OK(std::move(job).Leave());
  });
}

std::atomic<int> alarms = 0;

void CountAlarm(int) { ++alarms; }

std::vector<void (*)(int)> Handlers() {
  std::vector<void (*)(int)> handlers;
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action = {};
    sigaction(signal, nullptr, &action);
    handlers.push_back(action.sa_handler);
  }
  return handlers;
}

// Every millisecond from now on, a system call may fail with EINTR.
void StartAlarms() {
  struct sigaction action = {};
  action.sa_handler = CountAlarm;
  ASSERT_EQ(sigaction(SIGALRM, &action, nullptr), 0);
  const itimerval every = {{0, 1000}, {0, 1000}};
  ASSERT_EQ(setitimer(ITIMER_REAL, &every, nullptr), 0);
}

void AwaitAlarms(int count) {
  for (const int last = alarms + count; alarms < last;) pause();
}

TEST(GuestTest, HandlersAndTimersStayAndInterruptionsChangeNothing) {
  static constexpr size_t kWords = 1 << 19;
  static constexpr int kMessages = 4;
  for (const Transport transport :
       {Transport::kShm, Transport::kUcxChunked, Transport::kUcxPut}) {
    OnRanks({.ranks = 2}, [&](int rank) {
      StartAlarms();
      const auto handlers = Handlers();
      // Each rank in turn is late, so that the other is interrupted asleep.
      if (rank == 0) AwaitAlarms(10);
      ASSERT_OK_AND_ASSIGN(Job job, Job::Join({.transport = transport}));
      if (rank == 0) {
        ASSERT_OK_AND_ASSIGN(
            auto sender,
            job.world().OpenSender<Word>(Rank(1), "data",
                                         {.capacity = kWords, .depth = 1}));
        for (int i = 0; i < kMessages; ++i) {
          if (i < kMessages / 2) AwaitAlarms(10);
          ASSERT_OK(SendPattern(sender, i, kWords));
        }
        ASSERT_OK(std::move(sender).Close());
      } else {
        ASSERT_OK_AND_ASSIGN(auto receiver,
                             job.world().OpenReceiver<Word>(Rank(0), "data"));
        for (int i = 0; i < kMessages; ++i) {
          if (i >= kMessages / 2) AwaitAlarms(10);
          ASSERT_OK(ReceivePattern(receiver, i, kWords));
        }
      }
      EXPECT_EQ(Handlers(), handlers);
      EXPECT_OK(std::move(job).Leave());
      EXPECT_EQ(Handlers(), handlers);
      itimerval timer = {};
      getitimer(ITIMER_REAL, &timer);
      EXPECT_EQ(timer.it_interval.tv_usec, 1000);
    });
  }
}

PCOMM_SUITE_ON(Stops, SetupsNamed({"Shm", "TwoHosts", "PutsOnPosix", "Verbs"}));

TEST_P(Stops, AStoppedPeerIsNotDeadAndLosesNothing) {
  static constexpr size_t kWords = 1 << 17;
  Run(2, [](Rig& rig) {
    ASSERT_OK_AND_ASSIGN(
        auto sender,
        rig.world().OpenSender<Word>(rig.peer(), "data", {.capacity = kWords}));
    ASSERT_OK_AND_ASSIGN(auto receiver,
                         rig.world().OpenReceiver<Word>(rig.peer(), "data"));
    ASSERT_OK(SendProcessId(sender, getpid()));
    ASSERT_OK_AND_ASSIGN(const pid_t peer, ReceiveProcessId(receiver));
    rig.Meet();
    if (rig.rank() == 1) {
      raise(SIGSTOP);
    } else {
      while (!IsInState(peer, "T")) absl::SleepFor(absl::Milliseconds(1));
      EXPECT_OK(SendPattern(sender, 1, kWords));
      // Longer than two rounds of UCX's keepalive.
      EXPECT_FAILS(receiver.Receive({.timeout = absl::Seconds(1)}),
                   kDeadlineExceeded);
      kill(peer, SIGCONT);
    }
    ASSERT_OK(ReceivePattern(receiver, rig.rank(), kWords));
    if (rig.rank() == 1) EXPECT_OK(SendPattern(sender, 0, kWords));
  });
}

}  // namespace
}  // namespace pcomm::faults
