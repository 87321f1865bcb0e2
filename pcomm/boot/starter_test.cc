// Joins without `pcomm run`. The test's own launcher only provides network
// namespaces, and barriers that put the processes in order.

#include <arpa/inet.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <functional>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "gtest/gtest.h"
#include "pcomm/base/descriptor.h"
#include "pcomm/base/wire.h"
#include "pcomm/boot/launcher/client.h"
#include "pcomm/boot/rendezvous/protocol.h"
#include "pcomm/pcomm.h"
#include "testing/faults/ranks.h"
#include "testing/suite/matchers.h"

namespace pcomm::internal {
namespace {

constexpr int kMasterPort = 29500;
constexpr int kFirstPort = 29631;
// What a rank of the default job claims to belong to.
constexpr std::string_view kJob = "29500\n\n";

using Barrier = std::function<void()>;

// Runs `body` in processes that see no launcher, with MASTER_ADDR set to the
// first host.
void OnProcesses(int count, int hosts,
                 const std::function<void(int, const Barrier&)>& body) {
  faults::OnRanks({.ranks = count, .hosts = hosts}, [&](int index) {
    const Bootstrap all = *BootstrapFromLauncher(absl::Minutes(1)).value();
    unsetenv("PCOMM_LAUNCHER");
    setenv("MASTER_ADDR", "10.0.0.1", 1);
    setenv("PCOMM_JOIN_TIMEOUT", "30s", 1);  // Reached only by a failing test.
    body(index, [&] { EXPECT_OK(all.all_gather({}, {})); });
  });
}

void Become(int rank, int size) {
  setenv("RANK", std::to_string(rank).c_str(), 1);
  setenv("WORLD_SIZE", std::to_string(size).c_str(), 1);
}

void JoinAndAddUp(int rank, int size) {
  Become(rank, size);
  ASSERT_OK_AND_ASSIGN(Job job, Job::Join());
  EXPECT_EQ(job.world().rank(), Rank(rank));
  ASSERT_OK_AND_ASSIGN(const int sum, AllReduce(job.world(), rank + 1, Sum()));
  EXPECT_EQ(sum, size * (size + 1) / 2);
  EXPECT_OK(std::move(job).Leave());
}

// Calls bind or connect for a port of the first host.
Descriptor Socket(int (*call)(int, const sockaddr*, socklen_t), int port) {
  Descriptor opened(socket(AF_INET, SOCK_STREAM, 0));
  const sockaddr_in address = {
      AF_INET, htons(static_cast<uint16_t>(port)), {inet_addr("10.0.0.1")}, {}};
  const auto* any = reinterpret_cast<const sockaddr*>(&address);
  return call(opened.get(), any, sizeof address) == 0 ? std::move(opened)
                                                      : Descriptor();
}

Descriptor Occupy(int port) {
  Descriptor listener = Socket(bind, port);
  EXPECT_EQ(listen(listener.get(), 64), 0);
  return listener;
}

// Waits for rank 0 to listen, and sends it `bytes`.
Descriptor Call(std::string_view bytes) {
  for (int tries = 0; tries < 30'000; ++tries) {
    if (Descriptor caller = Socket(connect, kFirstPort); caller.valid()) {
      send(caller.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
      return caller;
    }
    absl::SleepFor(absl::Milliseconds(1));
  }
  ADD_FAILURE() << "rank 0 does not listen";
  return {};
}

// Reads until `wanted` has come, or to the end if that is empty.
std::string Hear(const Descriptor& socket, std::string_view wanted = "") {
  std::string heard;
  for (char byte = 0; (wanted.empty() || !heard.ends_with(wanted)) &&
                      recv(socket.get(), &byte, 1, 0) == 1;) {
    heard += byte;
  }
  return heard;
}

std::string Record(const auto& value) {
  return ToWire(std::string_view(ToWire(value)));
}

// Returns once rank 0 has admitted it.
Descriptor ClaimRank(uint32_t rank, uint32_t size, uint64_t waited) {
  Descriptor admitted =
      Call(Record(rendezvous::Claim{kJob, size, rank, waited}));
  const std::string welcome =
      Record(rendezvous::Verdict(rendezvous::Welcome{}));
  EXPECT_TRUE(Hear(admitted, welcome).ends_with(welcome));
  return admitted;
}

TEST(VariablesTest, RanksOnThreeHostsMeetAgainAndAgain) {
  OnProcesses(4, 3, [](int rank, const Barrier&) {
    for (int round = 0; round < 3; ++round) JoinAndAddUp(rank, 4);
  });
}

TEST(StarterTest, ARanksChildIsAJobOfOne) {
  const auto join_twice_with_children = [](int /*rank*/) {
    for (int round = 0; round < 2; ++round) {
      ASSERT_OK_AND_ASSIGN(Job job,
                           Job::Join({.join_timeout = absl::Seconds(30)}));
      EXPECT_EQ(job.world().size(), 2);
      EXPECT_OK(std::move(job).Leave());
      const pid_t child = fork();
      if (child == 0) {
        absl::StatusOr<Job> alone =
            Job::Join({.join_timeout = absl::Seconds(30)});
        _exit(alone.ok() && alone->world().size() == 1 ? 0 : 1);
      }
      int status = -1;
      waitpid(child, &status, 0);
      EXPECT_EQ(status, 0);
    }
  };
  faults::OnRanks({.ranks = 2}, join_twice_with_children);
  OnProcesses(2, 1, [&](int rank, const Barrier&) {
    Become(rank, 2);
    join_twice_with_children(rank);
  });
}

// Process 3 is the newcomer, which takes the place of the one that is lost.
TEST(VariablesTest, ALostRankIsReplacedByJoiningAgain) {
  for (const int lost : {0, 2}) {
    OnProcesses(4, 2, [&](int process, const Barrier& barrier) {
      const int rank = process == 3 ? lost : process;

      if (process < 3) {
        Become(rank, 3);
        ASSERT_OK_AND_ASSIGN(Job job, Job::Join());
        if (process != lost) {
          EXPECT_FALSE(pcomm::Barrier(job.world()).ok());
          ASSERT_OK_AND_ASSIGN(const Survivors survivors, Shrink(job.world()));
          EXPECT_EQ(survivors.lost, std::vector{Rank(lost)});
          std::move(job).Leave().IgnoreError();
        }
      }
      barrier();
      // A new rank 0 may be on another host.
      if (lost == 0) setenv("MASTER_ADDR", "10.0.0.2", 1);
      if (process != lost) JoinAndAddUp(rank, 3);
    });
  }
}

TEST(VariablesTest, RankZeroMayComeLast) {
  OnProcesses(2, 2, [](int rank, const Barrier& barrier) {
    Descriptor impostor = rank == 0 ? Occupy(kFirstPort) : Descriptor();
    barrier();
    if (rank == 0) {
      // Shows that the other has begun, and that it tells a stranger nothing.
      const Descriptor early(accept(impostor.get(), nullptr, nullptr));
      shutdown(early.get(), SHUT_WR);
      EXPECT_EQ(Hear(early), "");
      impostor = {};
    }
    JoinAndAddUp(rank, 2);
  });
}

TEST(VariablesTest, LeavesMasterPortAloneAndPassesOverAPortThatIsTaken) {
  OnProcesses(2, 2, [](int rank, const Barrier& barrier) {
    const Descriptor store = rank == 0 ? Occupy(kMasterPort) : Descriptor();
    const Descriptor silent = rank == 0 ? Occupy(kFirstPort) : Descriptor();
    barrier();
    JoinAndAddUp(rank, 2);
    pollfd called = {store.get(), POLLIN, 0};
    EXPECT_EQ(poll(&called, 1, 0), 0);
  });
}

TEST(VariablesTest, TwoJobsShareAnAddressAndItsPorts) {
  OnProcesses(4, 1, [](int index, const Barrier&) {
    setenv("PCOMM_JOB_ID", index < 2 ? "one" : "two", 1);
    Become(index % 2, 2);
    ASSERT_OK_AND_ASSIGN(Job job, Job::Join());
    ASSERT_OK_AND_ASSIGN(const int sum, AllReduce(job.world(), index, Sum()));
    EXPECT_EQ(sum, index < 2 ? 1 : 5);
    EXPECT_OK(std::move(job).Leave());
  });
}

TEST(VariablesTest, AddressesAndNumbersWorkAsPeopleTypeThem) {
  OnProcesses(2, 1, [](int rank, const Barrier&) {
    setenv("MASTER_PORT", " 65535\r", 1);
    for (const char* address : {"LocalHost\r\n", " 127.0.0.1"}) {
      setenv("MASTER_ADDR", address, 1);
      JoinAndAddUp(rank, 2);
    }
    setenv("PCOMM_PORT", "7000", 1);
    JoinAndAddUp(rank, 2);
  });
}

TEST(VariablesTest, ATimeoutNamesTheMissingRanks) {
  OnProcesses(2, 2, [](int index, const Barrier&) {
    // Rank 0 waits, so the other's time runs out whether or not it was
    // admitted.
    Become(index * 2, 5);
    if (index == 1) {
      Call("");
      setenv("PCOMM_JOIN_TIMEOUT", "50ms", 1);
    }
    absl::Status status = Job::Join().status();
    while (index == 1 &&
           status.message().find("for rank 0") != std::string::npos) {
      status = Job::Join().status();
    }
    EXPECT_FAILS(status, kDeadlineExceeded,
                 "rank 2 timed out waiting for ranks 1, 3, 4 to join");
  });
  OnProcesses(2, 2, [](int index, const Barrier&) {
    setenv("PCOMM_JOB_ID", std::to_string(index).c_str(), 1);
    Become(index, 3);
    EXPECT_FAILS(Job::Join({.join_timeout = absl::Milliseconds(50)}),
                 kDeadlineExceeded, "the limit is 50ms",
                 index == 0 ? "waiting for ranks 1, 2 to join"
                            : "rank 0 to join at '10.0.0.1', ports 29631 to");
  });
}

TEST(VariablesTest, OneRanksBadSettingReachesAll) {
  OnProcesses(2, 2, [](int rank, const Barrier&) {
    setenv("PCOMM_PORT", "7000", 1);
    if (rank == 1) setenv("PCOMM_JOIN_TIMEOUT", "soon", 1);
    Become(rank, 2);
    EXPECT_FAILS(Job::Join(), kInvalidArgument, "rank 1", "cannot be 'soon'");
  });
}

// What a scanner, a mangled rank or a rank of another job might send.
std::string Garbage(std::mt19937& random) {
  const auto below = [&](size_t limit) {
    return static_cast<uint32_t>(random() % limit);
  };
  // The rank that a sound claim takes is lost to the real one, which is newer.
  std::string bytes =
      Record(rendezvous::Claim{below(2) == 0 ? kJob : "other", 1 + below(3),
                               below(4), uint64_t{0x7f7f7f7f7f7f7f7f}});
  if (below(2) == 0) bytes += Record(launcher::Request(launcher::GiveUp{}));
  if (below(2) == 0) bytes += Record(launcher::Request(launcher::Hello{1, 1}));
  for (uint32_t edits = below(4); edits > 0 && !bytes.empty(); --edits) {
    const size_t at = below(bytes.size());
    switch (below(3)) {
      case 0:
        bytes[at] = static_cast<char>(random());
        break;
      case 1:
        bytes.resize(at);
        break;
      default:
        bytes.insert(at, below(100), static_cast<char>(1 + below(255)));
    }
  }
  return bytes;
}

TEST(VariablesTest, GarbageNeitherJoinsNorStallsTheJob) {
  OnProcesses(2, 2, [](int rank, const Barrier&) {
    std::vector<Descriptor> lingering;
    if (rank == 1) {
      lingering.push_back(Call("GET / HTTP/1.1\r\n\r\n"));
      std::mt19937 random(1);
      for (int i = 0; i < 2000; ++i) {
        Descriptor caller = Call(Garbage(random));
        Hear(caller, rendezvous::kGreeting);
        if (i % 5 == 0) lingering.push_back(std::move(caller));
      }
    }
    JoinAndAddUp(rank, 2);
  });
}

TEST(VariablesTest, ARankKeepsLookingPastAPortThatAnswersWithGarbage) {
  OnProcesses(2, 2, [](int rank, const Barrier& barrier) {
    const Descriptor impostor = rank == 0 ? Occupy(kFirstPort) : Descriptor();
    barrier();
    const std::string greeting = ToWire(rendezvous::kGreeting);
    const std::string answers[] = {
        "SSH-2.0-OpenSSH\r\n",
        Record(42),
        greeting + Record(42),
        greeting + greeting,
        greeting + "\xff\xff\xff\xff",
        greeting + Record(rendezvous::Verdict(launcher::Refusal{}))};
    for (const std::string& answer : answers) {
      if (rank != 0) break;
      const Descriptor caller(accept(impostor.get(), nullptr, nullptr));
      send(caller.get(), answer.data(), answer.size(), MSG_NOSIGNAL);
      Hear(caller);  // Until the rank hangs up.
    }
    JoinAndAddUp(rank, 2);
  });
}

TEST(VariablesTest, SilentCallersCannotUseUpRankZerosDescriptors) {
  OnProcesses(2, 1, [](int rank, const Barrier&) {
    std::vector<Descriptor> silent;
    if (rank == 0) {
      const rlimit few = {64, 64};
      ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &few), 0);
    }
    while (rank == 1 && silent.size() < 400) silent.push_back(Call(""));
    JoinAndAddUp(rank, 2);
  });
}

TEST(VariablesTest, ARankOfAnotherJobIsToldWhyItHasNoPlace) {
  OnProcesses(2, 1, [](int rank, const Barrier&) {
    if (rank == 1) {
      EXPECT_PRED_FORMAT2(
          ::testing::IsSubstring, "rank 1 with another PCOMM_JOB_ID",
          Hear(Call(Record(rendezvous::Claim{"29500\n\nold", 2, 1, 0}))));
      EXPECT_PRED_FORMAT2(::testing::IsSubstring, "WORLD_SIZE=3, not 2",
                          Hear(Call(Record(rendezvous::Claim{kJob, 3, 1, 0}))));
    }
    JoinAndAddUp(rank, 2);
  });
}

TEST(VariablesTest, OfTwoThatClaimOneRankTheNewerStays) {
  OnProcesses(2, 1, [](int rank, const Barrier&) {
    if (rank == 0) return JoinAndAddUp(0, 2);
    constexpr uint64_t kAnHour = 3'600'000'000;
    const Descriptor stale = ClaimRank(1, 2, kAnHour);
    EXPECT_PRED_FORMAT2(
        ::testing::IsSubstring, "began later also has RANK=1",
        Hear(Call(Record(rendezvous::Claim{kJob, 2, 1, 2 * kAnHour, 7}))));
    // The same client by another address is no rival.
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, "another call of this rank",
                        Hear(Call(Record(rendezvous::Claim{kJob, 2, 1, 0}))));
    JoinAndAddUp(1, 2);
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, "began later also has RANK=1",
                        Hear(stale));
  });
}

TEST(VariablesTest, ARankThatDropsOutAfterTheFirstRoundIsNamed) {
  OnProcesses(2, 1, [](int rank, const Barrier&) {
    Become(rank, 2);
    if (rank == 0) {
      EXPECT_FAILS(Job::Join(), kUnavailable, "rank 1 dropped out");
      return;
    }
    const Descriptor admitted = ClaimRank(1, 2, 0);
    const std::string announcement = ToWire(1) + ToWire(0) + ToWire(0);
    const std::string share =
        Record(launcher::Request(launcher::Share{announcement}));
    send(admitted.get(), share.data(), share.size(), MSG_NOSIGNAL);
    Hear(admitted, announcement);
  });
}

TEST(VariablesTest, ABadVariableIsNamed) {
  const struct {
    const char* name;
    std::string value;
    const char* cause;
  } cases[] = {
      {"RANK", "2", "RANK must be a number from 0 to 1, but it is '2'"},
      {"RANK", "", "RANK must be a number from 0 to 1, but it is unset"},
      {"WORLD_SIZE", "two", "WORLD_SIZE must be a number from 1 to 4096"},
      {"MASTER_ADDR", " ", "MASTER_ADDR must name rank 0's host"},
      {"MASTER_ADDR", "10.0.0.1:29500", "the port belongs in MASTER_PORT"},
      {"MASTER_PORT", "65536", "MASTER_PORT must be a number from 1 to 65535"},
      {"PCOMM_JOB_ID", std::string(256, 'x'), "the limit is 255"}};
  OnProcesses(std::size(cases), 1, [&](int index, const Barrier&) {
    Become(0, 2);
    setenv(cases[index].name, cases[index].value.c_str(), 1);
    EXPECT_FAILS(Job::Join(), kInvalidArgument, cases[index].cause);
  });
}

TEST(VariablesTest, AChosenPortThatIsTakenIsNamed) {
  OnProcesses(1, 1, [](int, const Barrier&) {
    const Descriptor other = Occupy(7000);
    setenv("PCOMM_PORT", "7000", 1);
    Become(0, 2);
    EXPECT_FAILS(Job::Join(), kUnavailable, "another program has port 7000");
  });
}

TEST(StarterTest, ALauncherThatCannotBeUsedIsNoJobOfOne) {
  OnProcesses(1, 1, [](int, const Barrier&) {
    setenv("SLURM_STEP_NUM_TASKS", "4", 1);
    EXPECT_FAILS(Job::Join(), kFailedPrecondition, "one of 4 ranks",
                 "--mpi=pmix");
    setenv("PMIX_NAMESPACE", "job", 1);
    setenv("PMIX_RANK", "0", 1);
    setenv("PCOMM_PMIX_LIBRARY", "/absent/libpmix.so.2", 1);
    EXPECT_FAILS(Job::Join(), kFailedPrecondition, "cannot be loaded (/absent/",
                 "PCOMM_PMIX_LIBRARY");
    setenv("PCOMM_PMIX_LIBRARY", "libm.so.6", 1);
    EXPECT_FAILS(Job::Join(), kFailedPrecondition, "lacks PMIx_");
    // torchrun's workers are not the rank that srun started.
    setenv("TORCHELASTIC_RUN_ID", "none", 1);
    JoinAndAddUp(0, 1);
  });
}

TEST(StarterTest, WorkersThatOutnumberTheTasksDoNotClaimTheirTasksPmixRank) {
  OnProcesses(2, 1, [](int rank, const Barrier&) {
    setenv("PMIX_NAMESPACE", "job", 1);
    setenv("PMIX_RANK", "0", 1);
    setenv("PCOMM_PMIX_LIBRARY", "/absent/libpmix.so.2", 1);
    setenv("SLURM_STEP_NUM_TASKS", "1", 1);
    JoinAndAddUp(rank, 2);
    // These variables may count the hosts on which mpirun starts its ranks.
    setenv("OMPI_COMM_WORLD_SIZE", "16", 1);
    EXPECT_FAILS(Job::Join(), kFailedPrecondition, "offers PMIx");
  });
}

// Makes this rank 0 of two under a PMI launcher, whose end it returns.
Descriptor UnderPmiLauncher() {
  int ends[2] = {};
  EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
  setenv("PMI_FD", std::to_string(ends[0]).c_str(), 1);
  setenv("PMI_RANK", "0", 1);
  setenv("PMI_SIZE", "2", 1);
  return Descriptor(ends[1]);
}

// tools/deployments joins through the real one.
TEST(StarterTest, APmiLauncherThatRefusesOrEndsOrIsSilentIsAnError) {
  OnProcesses(3, 1, [](int index, const Barrier&) {
    const Descriptor launcher = UnderPmiLauncher();
    if (index == 0) {
      constexpr std::string_view kRefusal = "cmd=response_to_init rc=-1\n";
      send(launcher.get(), kRefusal.data(), kRefusal.size(), 0);
      EXPECT_FAILS(Job::Join(), kUnavailable, "answered", "rc=-1");
    } else if (index == 1) {
      shutdown(launcher.get(), SHUT_WR);
      EXPECT_FAILS(Job::Join(), kUnavailable, "lost the PMI launcher");
    } else {
      EXPECT_FAILS(Job::Join({.join_timeout = absl::Milliseconds(50)}),
                   kDeadlineExceeded, "the limit is 50ms");
    }
    EXPECT_EQ(Hear(launcher, "\n"),
              "cmd=init pmi_version=1 pmi_subversion=1\n");
    EXPECT_FALSE(Job::Join().ok());
  });
}

}  // namespace
}  // namespace pcomm::internal
