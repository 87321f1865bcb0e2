#include "pcomm/testing/simulator.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "gtest/gtest.h"
#include "pcomm/base/mutex.h"
#include "pcomm/pcomm.h"
#include "pcomm/ring/gate.h"
#include "testing/suite/matchers.h"
#include "testing/suite/pattern.h"

namespace pcomm::testing {
namespace {

using suite::Word;

// So many seeds draw machines with and without fences and spins.
constexpr uint64_t kMachineSeeds = 40;

// Passes messages around a ring, and notes in `trace` who gets one when.
absl::Status Circulate(Group& world, int steps, std::string& trace) {
  constexpr size_t kWords = 20;
  const int rank = world.rank().value();
  const int left = (rank + world.size() - 1) % world.size();
  PCOMM_ASSIGN_OR_RETURN(auto to_right,
                         world.OpenSender<Word>(Rank((rank + 1) % world.size()),
                                                "east", {.capacity = kWords}));
  PCOMM_ASSIGN_OR_RETURN(auto from_left,
                         world.OpenReceiver<Word>(Rank(left), "east"));
  for (int step = 0; step < steps; ++step) {
    PCOMM_RETURN_IF_ERROR(
        suite::SendPattern(to_right, rank * steps + step, kWords));
    PCOMM_RETURN_IF_ERROR(
        suite::ReceivePattern(from_left, left * steps + step, kWords));
    absl::StrAppend(&trace, rank, " ");
  }
  return std::move(to_right).Close();
}

// All that can be seen of a run in which ranks may be killed.
std::string TraceOf(const SimulationOptions& options) {
  std::string trace;
  const auto report = Simulate(options, [&](Job& job) {
    absl::Status status = Circulate(job.world(), 10, trace);
    if (status.ok()) status = std::move(job).Leave();
    absl::StrAppend(&trace, status.ToString(), "\n");
    return absl::OkStatus();
  });
  if (!EXPECT_OK(report)) return "";
  for (const Rank rank : report->killed) {
    absl::StrAppend(&trace, "killed ", rank, "\n");
  }
  return trace + absl::FormatDuration(report->elapsed);
}

TEST(SimulatorTest, ASeedReplaysItsRunAndNoOtherSeedDoes) {
  for (const int kills : {0, 1}) {
    std::set<std::string> traces;
    for (uint64_t seed = 0; seed < 20; ++seed) {
      const SimulationOptions options = {
          .ranks = 6, .hosts = 3, .seed = seed, .kills = kills};
      const std::string trace = TraceOf(options);
      EXPECT_EQ(TraceOf(options), trace);
      EXPECT_TRUE(traces.insert(trace).second) << "seed " << seed;
    }
  }
}

TEST(SimulatorTest, KillsEndInErrorsAndNeverInHangsOrTornMessages) {
  for (uint64_t seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    const int kills = 1 + static_cast<int>(seed % 2);
    int told = 0;
    std::string trace;
    ASSERT_OK_AND_ASSIGN(
        const SimulationReport report,
        Simulate({.ranks = 5,
                  .hosts = 1 + static_cast<int>(seed % 3),
                  .seed = seed,
                  .kills = kills,
                  .faults_within = absl::Microseconds(30)},
                 [&](Job& job) {
                   const absl::Status status =
                       Circulate(job.world(), 100'000, trace);
                   // From the dead, from those that gave up, or about oneself.
                   EXPECT_TRUE(absl::IsUnavailable(status) ||
                               absl::IsAborted(status) ||
                               absl::IsFailedPrecondition(status))
                       << status;
                   told += absl::IsFailedPrecondition(status) ? 0 : 1;
                   std::move(job).Leave().IgnoreError();
                   return absl::OkStatus();
                 }));
    ASSERT_FALSE(report.killed.empty());
    EXPECT_GE(told, 5 - kills);
  }
}

TEST(SimulatorTest, APartitionIsSilentUntilEachSideGivesTheOtherUp) {
  for (uint64_t seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    int told = 0;
    ASSERT_OK_AND_ASSIGN(
        const SimulationReport report,
        Simulate({.ranks = 4,
                  .hosts = 2,
                  .seed = seed,
                  .host_timeout = absl::Seconds(7),
                  .partitions = 1},
                 [&](Job& job) -> absl::Status {
                   Group& world = job.world();
                   const Rank across((world.rank().value() + 2) % 4);
                   std::array<int, 1> in = {};
                   absl::Status status;
                   while (status.ok()) {
                     status = SendAndReceive(world, across, Tag(),
                                             std::array{1}, across, Tag(), in)
                                  .status();
                   }
                   told += EXPECT_FAILS(status, kUnavailable, "not answer");
                   PCOMM_ASSIGN_OR_RETURN(Group host, world.OnThisHost());
                   PCOMM_RETURN_IF_ERROR(Barrier(host));
                   std::move(job).Leave().IgnoreError();
                   return absl::OkStatus();
                 }));
    EXPECT_EQ(told, 4);
    EXPECT_EQ(report.cut_off, (std::vector{Rank(2), Rank(3)}));
    EXPECT_EQ(absl::ToInt64Seconds(report.elapsed), 7);
  }
}

TEST(SimulatorTest, AShortageRefusesOneRequestOfOneRank) {
  std::vector<Rank> refused;
  const auto allocate = [&](Job& job) {
    for (int i = 0; i < 2000; ++i) {
      const auto region = Region<int>::Allocate(job.world(), 1);
      if (region.ok()) continue;
      EXPECT_FAILS(region, kResourceExhausted, "simulated shortage");
      refused.push_back(job.world().rank());
    }
    return absl::OkStatus();
  };
  ASSERT_OK_AND_ASSIGN(const SimulationReport report,
                       Simulate({.ranks = 3, .shortages = 1}, allocate));
  EXPECT_EQ(refused.size(), 1);
  EXPECT_EQ(report.short_of_memory, refused);
}

TEST(SimulatorTest, AFailureNamesTheFaultsThatCameBeforeIt) {
  std::string trace;
  EXPECT_FAILS(Simulate({.seed = 4, .kills = 1},
                        [&](Job& job) {
                          return Circulate(job.world(), 100'000, trace);
                        }),
               kUnavailable, "seed 4 (rank ", " killed at ");
}

absl::Status AwaitNeighbour(Job& job, const WaitOptions& wait) {
  const int rank = job.world().rank().value();
  if (rank == 0) return absl::OkStatus();
  PCOMM_ASSIGN_OR_RETURN(
      auto receiver, job.world().OpenReceiver<Word>(Rank(3 - rank), "never"));
  return receiver.Receive(wait).status();
}

TEST(SimulatorTest, ADeadlockNamesTheSeedAndWhatEachRankWaitsFor) {
  for (uint64_t seed = 0; seed < kMachineSeeds; ++seed) {
    EXPECT_FAILS(Simulate({.ranks = 3,
                           .seed = seed,
                           .progress_thread = seed % 2 == 0,
                           .time_limit = absl::Milliseconds(5)},
                          [](Job& job) { return AwaitNeighbour(job, {}); }),
                 kDeadlineExceeded, "deadlock");
  }
  EXPECT_FAILS(Simulate({.ranks = 3, .seed = 7},
                        [](Job& job) { return AwaitNeighbour(job, {}); }),
               kDeadlineExceeded, "seed 7", "deadlock", "1, 2",
               "rank 2 waits on channel 'never' from rank 1",
               "cycle: rank 1 -> rank 2 -> rank 1");
}

TEST(SimulatorTest, TimeIsVirtualAndHasALimit) {
  const auto program = [](Job& job) {
    AwaitNeighbour(job, {.timeout = absl::Minutes(30)}).IgnoreError();
    return absl::OkStatus();
  };
  ASSERT_OK_AND_ASSIGN(const SimulationReport report,
                       Simulate({.ranks = 3}, program));
  EXPECT_EQ(absl::ToInt64Minutes(report.elapsed), 30);
  EXPECT_FAILS(Simulate({.ranks = 3, .time_limit = absl::Minutes(29)}, program),
               kDeadlineExceeded, "time limit");
}

TEST(SimulatorTest, SomeSeedsTakeTheInlinePathAndOthersTheLock) {
  constexpr int kMessages = 1000;
  const auto talk_to_oneself = [](Job& job) -> absl::Status {
    Group& world = job.world();
    PCOMM_ASSIGN_OR_RETURN(
        auto out, world.OpenSender<Word>(Rank(0), "own", {.capacity = 1}));
    PCOMM_ASSIGN_OR_RETURN(auto in, world.OpenReceiver<Word>(Rank(0), "own"));
    for (int i = 0; i < kMessages; ++i) {
      PCOMM_RETURN_IF_ERROR(suite::SendPattern(out, i, 1));
      PCOMM_RETURN_IF_ERROR(suite::ReceivePattern(in, i, 1));
    }
    return absl::OkStatus();
  };
  // A message takes four locked calls, and an inline call takes no time.
  std::set<bool> inline_path;
  for (uint64_t seed = 0; seed < kMachineSeeds; ++seed) {
    ASSERT_OK_AND_ASSIGN(const SimulationReport report,
                         Simulate({.ranks = 1, .seed = seed}, talk_to_oneself));
    inline_path.insert(report.elapsed < kMessages * absl::Nanoseconds(400));
  }
  EXPECT_EQ(inline_path, (std::set{false, true}));
}

TEST(SimulatorTest, OnSomeSeedsAWaitPreparesTheNextSlot) {
  static constexpr size_t kWords = 64;
  std::set<bool> overwritten;
  const auto program = [&](Job& job) -> absl::Status {
    Group& world = job.world();
    PCOMM_ASSIGN_OR_RETURN(
        auto out, world.OpenSender<Word>(Rank(0), "own",
                                         {.capacity = kWords, .depth = 1}));
    PCOMM_ASSIGN_OR_RETURN(auto in, world.OpenReceiver<Word>(Rank(0), "own"));
    PCOMM_RETURN_IF_ERROR(suite::SendPattern(out, 1, kWords));
    PCOMM_RETURN_IF_ERROR(suite::ReceivePattern(in, 1, kWords));
    EXPECT_FAILS(in.Receive({.timeout = absl::Seconds(1)}), kDeadlineExceeded);
    PCOMM_ASSIGN_OR_RETURN(Loan<Word> loan, out.Reserve());
    overwritten.insert(!suite::Verify(loan.span(), 1, kWords).ok());
    return absl::OkStatus();
  };
  for (uint64_t seed = 0; seed < kMachineSeeds; ++seed) {
    ASSERT_OK(Simulate({.ranks = 1, .seed = seed}, program));
  }
  EXPECT_EQ(overwritten, (std::set{false, true}));
}

TEST(SimulatorTest, GatesAndBiasedMutexesTellSimulatedThreadsApart) {
  internal::Gate gate;
  internal::Mutex mutex;
  int admitted = 0;
  std::set<uint64_t> markers;
  ASSERT_OK(Simulate({.ranks = 3}, [&](Job& job) {
    gate.Offer(internal::Gate::Listing::kUnlisted);
    mutex.BiasToThisThread();
    PCOMM_RETURN_IF_ERROR(Barrier(job.world()));
    admitted += internal::Gate::Pass(gate) ? 1 : 0;
    markers.insert(internal::this_thread_marker);
    return absl::OkStatus();
  }));
  EXPECT_EQ(admitted, 1);
  EXPECT_FALSE(gate.open_to_this_thread());
  markers.insert(internal::this_thread_marker);
  EXPECT_EQ(markers.size(), 4);
  gate.Close();
}

// Rank 0 sends a first message, which opens the gates, and a second after
// `pause`. Rank 1 polls for both.
absl::Status PollForTwo(Job& job, absl::Duration pause) {
  Group& world = job.world();
  if (world.rank() == Rank(0)) {
    PCOMM_ASSIGN_OR_RETURN(
        auto out, world.OpenSender<Word>(Rank(1), "polled", {.capacity = 1}));
    PCOMM_RETURN_IF_ERROR(suite::SendPattern(out, 0, 1));
    Receive<Word>(world, Rank(1), Tag(), {.timeout = pause}).IgnoreError();
    return suite::SendPattern(out, 1, 1);
  }
  PCOMM_ASSIGN_OR_RETURN(auto in, world.OpenReceiver<Word>(Rank(0), "polled"));
  for (int received = 0; received < 2;) {
    PCOMM_ASSIGN_OR_RETURN(const auto message, in.TryReceive());
    received += message ? 1 : 0;
  }
  return absl::OkStatus();
}

TEST(SimulatorTest, ARankThatPollsLetsTimePassAndOthersRun) {
  for (uint64_t seed = 0; seed < kMachineSeeds; ++seed) {
    EXPECT_OK(Simulate({.seed = seed}, [](Job& job) {
      return PollForTwo(job, absl::Microseconds(200));
    }));
  }
}

TEST(SimulatorTest, ARankThatPollsEndsAtTheTimeLimitOrByAKill) {
  for (uint64_t seed = 0; seed < kMachineSeeds; ++seed) {
    int returned = 0;
    const auto program = [&](Job& job) {
      EXPECT_FALSE(PollForTwo(job, absl::Hours(24)).ok());
      ++returned;
      std::move(job).Leave().IgnoreError();
      return absl::OkStatus();
    };
    EXPECT_FAILS(
        Simulate({.seed = seed, .time_limit = absl::Milliseconds(1)}, program),
        kDeadlineExceeded, "time limit");
    EXPECT_OK(Simulate({.seed = seed, .kills = 1}, program));
    EXPECT_EQ(returned, 4);
  }
}

TEST(SimulatorTest, WithoutJitterTheSeedDoesNotChangeTheTime) {
  std::set<absl::Duration> times;
  std::string trace;
  for (uint64_t seed = 0; seed < kMachineSeeds; ++seed) {
    ASSERT_OK_AND_ASSIGN(
        const SimulationReport report,
        Simulate({.ranks = 3, .seed = seed, .jitter = false},
                 [&](Job& job) { return Circulate(job.world(), 10, trace); }));
    times.insert(report.elapsed);
  }
  EXPECT_EQ(times.size(), 1);
}

TEST(SimulatorTest, TheJobsTimeoutAppliesToCallsThatNameNone) {
  EXPECT_FAILS(Simulate({.ranks = 3, .timeout = absl::Seconds(5)},
                        [](Job& job) { return AwaitNeighbour(job, {}); }),
               kDeadlineExceeded, "timed out after 5s");
}

TEST(SimulatorTest, ARanksErrorNamesTheSeedAndTheRank) {
  EXPECT_FAILS(Simulate({.ranks = 3, .seed = 9},
                        [](Job& job) {
                          return job.world().rank() == Rank(2)
                                     ? absl::NotFoundError("no mesh")
                                     : absl::OkStatus();
                        }),
               kNotFound, "seed 9", "rank 2", "no mesh");
}

TEST(SimulatorTest, BadOptionsAreRefusedBeforeAnyRankRuns) {
  const std::pair<SimulationOptions, const char*> cases[] = {
      {{.ranks = 0}, "0 ranks"},
      {{.ranks = 1025}, "1025 ranks"},
      {{.hosts = 0}, "0 hosts"},
      {{.hosts = 3}, "3 hosts"},
      {{.kills = 3}, "3 kills"},
      {{.kills = -1}, "-1 kills"},
      {{.partitions = 1}, "two hosts"},
      {{.hosts = 2, .partitions = -1}, "-1 partitions"},
      {{.shortages = -1}, "-1 shortages"},
      {{.timeout = -absl::Seconds(1)}, "timeout"},
      {{.latency = absl::ZeroDuration()}, "times"},
      {{.time_limit = absl::InfiniteDuration()}, "times"},
      {{.hosts = 2, .transport = Transport::kShm}, "cannot span hosts"}};
  for (const auto& [options, phrase] : cases) {
    EXPECT_FAILS(
        Simulate(options, [](Job&) { return absl::InternalError("ran"); }),
        kInvalidArgument, phrase);
  }
}

TEST(SimulatorTest, RunsAThousandRanks) {
  int finished = 0;
  std::string trace;
  EXPECT_OK(Simulate({.ranks = 1000, .hosts = 50}, [&](Job& job) {
    PCOMM_RETURN_IF_ERROR(Circulate(job.world(), 3, trace));
    ++finished;
    return absl::OkStatus();
  }));
  EXPECT_EQ(finished, 1000);
}

}  // namespace
}  // namespace pcomm::testing
