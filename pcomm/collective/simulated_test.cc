// What only the simulator can count, replay or provoke.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <numeric>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "testing/sim/simulator.h"
#include "testing/suite/matchers.h"

namespace pcomm::suite {
namespace {

using Program = std::function<absl::Status(Group&)>;

// So long that the time of the calls themselves does not count.
constexpr absl::Duration kLatency = absl::Milliseconds(10);

testing::SimulationReport Repeat(int ranks, int hosts, int times,
                                 const Program& program) {
  const auto report = testing::Simulate(
      {.ranks = ranks, .hosts = hosts, .latency = kLatency, .jitter = false},
      [&](Job& job) {
        for (int i = 0; i < times; ++i) {
          PCOMM_RETURN_IF_ERROR(program(job.world()));
        }
        return absl::OkStatus();
      });
  EXPECT_OK(report);
  return report.value_or(testing::SimulationReport());
}

// How many latencies one more call takes, once the channels are open.
double CountRounds(int ranks, int hosts, const Program& program) {
  constexpr int kCalls = 4;
  return absl::FDivDuration(Repeat(ranks, hosts, 1 + kCalls, program).elapsed -
                                Repeat(ranks, hosts, 1, program).elapsed,
                            kCalls * kLatency);
}

Program AllReduceOf(size_t bytes) {
  return [=](Group& world) {
    std::vector<float> data(bytes / sizeof(float));
    return AllReduce(world, data, data, Sum());
  };
}

Program BroadcastOf(size_t bytes) {
  return [=](Group& world) {
    std::vector<char> data(bytes);
    return Broadcast(world, data, Rank(world.size() - 3));
  };
}

TEST(Counts, SmallCollectivesTakeLogarithmicRounds) {
  struct Case {
    const char* name;
    int passes;  // Of log2(ranks) rounds each.
    Program program;
  };
  std::vector<int> one(1), all(64);
  const auto each = [&](Group& w) { return std::span(all).first(w.size()); };
  // Ranks take turns on one thread, and nobody looks at the values.
  const Case cases[] = {
      {"Barrier", 1, [](Group& w) { return Barrier(w); }},
      {"Broadcast", 1, BroadcastOf(8)},
      {"AllReduce", 1, AllReduceOf(8)},
      {"Reduce", 1,
       [&](Group& w) { return Reduce(w, one, one, Sum(), Rank(1)); }},
      {"Gather", 1, [&](Group& w) { return Gather(w, one, each(w), Rank(1)); }},
      {"AllGather", 1, [&](Group& w) { return AllGather(w, one, each(w)); }},
      {"Scatter", 1,
       [&](Group& w) { return Scatter(w, each(w), one, Rank(1)); }},
      {"InclusiveScan", 2,
       [&](Group& w) { return InclusiveScan(w, one, one, Sum()); }},
  };
  for (const Case& tried : cases) {
    const double rounds = CountRounds(64, 64, tried.program);
    RecordProperty(tried.name, std::to_string(rounds));
    // News takes 6 rounds to reach all, and the last flush may take 2.
    EXPECT_GT(rounds, 5.9) << tried.name;
    EXPECT_LT(rounds, 6 * tried.passes + 2.1) << tried.name;
  }
}

TEST(Counts, OnlyHostsAddRoundsOnTheNetwork) {
  EXPECT_LT(CountRounds(64, 4, AllReduceOf(8)), 2 + 2.1);
}

TEST(Counts, ALargeAllReduceSendsAboutTwiceTheBuffer) {
  constexpr size_t kBytes = 512 << 10;
  for (const int ranks : {64, 13}) {
    const auto sent = Repeat(ranks, ranks, 1, AllReduceOf(kBytes)).bytes_sent;
    ASSERT_EQ(sent.size(), ranks);
    RecordProperty(std::to_string(ranks),
                   std::to_string(std::ranges::max(sent)));
    EXPECT_GT(std::ranges::min(sent), 1.8 * kBytes);
    EXPECT_LT(std::ranges::max(sent), 2.2 * kBytes);
  }
}

TEST(Counts, LargeDataCrossesTheNetworkOnceForEachHost) {
  constexpr size_t kBytes = 256 << 10;
  const auto crossings = [](const Program& program) {
    const auto sent = Repeat(64, 8, 1, program).bytes_sent;
    return std::reduce(sent.begin(), sent.end(), 0.0) / kBytes;
  };
  EXPECT_NEAR(crossings(BroadcastOf(kBytes)), 7, 0.1);
  // On the way to the sums, and back.
  EXPECT_NEAR(crossings(AllReduceOf(kBytes)), 2 * 7, 0.2);
}

TEST(Counts, ARankConnectsOnlyToThoseThatItTalksTo) {
  // Three on its host, and one partner for each doubling of the 16 hosts.
  const auto connections = Repeat(64, 16, 2, AllReduceOf(8)).connections;
  ASSERT_EQ(connections.size(), 64);
  EXPECT_EQ(std::ranges::max(connections), 3 + 4);
  EXPECT_EQ(std::ranges::min(connections), 1);
}

TEST(Timeouts, BoundACollectiveAndNotEachOfItsWaits) {
  // The barrier takes 5 rounds, and no single wait more than 2.
  const absl::Duration timeout = 3.5 * kLatency;
  int timed_out = 0;
  EXPECT_OK(testing::Simulate(
      {.ranks = 32, .hosts = 32, .latency = kLatency, .jitter = false},
      [&](Job& job) {
        PCOMM_RETURN_IF_ERROR(Barrier(job.world()));
        const absl::Status status = Barrier(job.world(), {.timeout = timeout});
        EXPECT_FALSE(status.ok());
        timed_out += absl::IsDeadlineExceeded(status) ? 1 : 0;
        return absl::OkStatus();
      }));
  EXPECT_GT(timed_out, 0);
}

TEST(Replay, AFloatingPointSumHasTheSameBitsOnEveryRankInEveryRun) {
  for (const size_t count : {40, 1'500, 20'000}) {
    std::set<std::vector<uint32_t>> results;
    std::set<std::vector<uint32_t>> other_layout;
    const auto sum_into = [&](auto& outcomes, int hosts, uint64_t seed) {
      EXPECT_OK(testing::Simulate(
          {.ranks = 12, .hosts = hosts, .seed = seed}, [&](Job& job) {
            std::vector<float> data(count);
            auto angle = static_cast<float>(job.world().rank().value());
            for (float& term : data) term = std::tan(angle += 0.37F);
            PCOMM_RETURN_IF_ERROR(AllReduce(job.world(), data, data, Sum()));
            std::vector<uint32_t> bits(count);
            std::ranges::transform(data, bits.begin(), [](float sum) {
              return std::bit_cast<uint32_t>(sum);
            });
            outcomes.insert(bits);
            return absl::OkStatus();
          }));
    };
    for (uint64_t seed = 0; seed < 5; ++seed) sum_into(results, 4, seed);
    EXPECT_EQ(results.size(), 1);
    // These terms do tell one order of additions from another.
    sum_into(other_layout, 1, 0);
    EXPECT_TRUE(other_layout != results);
  }
}

TEST(Kills, EndEverySurvivorsCollectivesAndSpoilNoResult) {
  constexpr int kRanks = 9;
  for (uint64_t seed = 0; seed < 60; ++seed) {
    EXPECT_OK(testing::Simulate(
        {.ranks = kRanks,
         .hosts = 3,
         .seed = seed,
         .kills = 1 + static_cast<int>(seed % 2),
         .faults_within = absl::Milliseconds(2),
         .time_limit = absl::Seconds(10)},
        [](Job& job) {
          for (int step = 0;; ++step) {
            std::vector<int> data(step % 2 == 0 ? 1 : 8'000, step);
            if (!AllReduce(job.world(), data, data, Sum()).ok()) break;
            EXPECT_EQ(std::ranges::count(data, kRanks * step), data.size());
          }
          // A survivor that stays must not keep the others waiting.
          auto in = job.world().OpenReceiver<int>(job.world().rank(), "none");
          if (in.ok()) in->Receive({.timeout = absl::Seconds(6)}).IgnoreError();
          return absl::OkStatus();
        }));
  }
}

}  // namespace
}  // namespace pcomm::suite
