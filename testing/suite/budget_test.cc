// What the library copies or keeps for a program counts against a budget, and a
// rank that is short says so itself.

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "gtest/gtest.h"
#include "pcomm/pcomm.h"
#include "pcomm/testing/simulator.h"
#include "testing/suite/matchers.h"
#include "testing/suite/pattern.h"
#include "testing/suite/rig.h"

namespace pcomm::suite {
namespace {

PCOMM_SUITE(Budgets);

constexpr size_t kSmallBudget = 1 << 20;
constexpr size_t kWordsPastIt = kSmallBudget / sizeof(Word) + 1;

TEST_P(Budgets, BoundTheCopiesThatASendMakes) {
  Run(2, {.memory_budget = kSmallBudget, .seeds = 2}, [](Rig& rig) {
    Group& world = rig.world();
    const std::vector<Word> words = Pattern(0, kWordsPastIt);
    EXPECT_FAILS(SendToAll(world, Tag(), words), kResourceExhausted,
                 "PCOMM_MEMORY_BUDGET");
    EXPECT_FAILS(SendToAllHandlers(world, "x", words), kResourceExhausted);
    EXPECT_FAILS(Send(world, world.rank(), Tag(), words), kResourceExhausted);
    EXPECT_OK(Barrier(world));
  });
}

TEST_P(Budgets, LeaveAMessageThatDoesNotFitForAnotherReceive) {
  Run(2, {.memory_budget = kSmallBudget, .seeds = 2}, [](Rig& rig) {
    Group& world = rig.world();
    if (rig.rank() == 0) {
      EXPECT_OK(Send(world, Rank(1), Tag(), Pattern(0, kWordsPastIt)));
      return;
    }
    EXPECT_FAILS(Receive<Word>(world, Rank(0), Tag()), kResourceExhausted,
                 "rank 1");
    EXPECT_OK(ReceivePattern(world, Rank(0), Tag(), 0, kWordsPastIt));
  });
}

// Returns the bytes that the receiver of a stream at the unexpected budget
// sends, while so many receives wait for other tags.
int64_t BytesOfAFlood(int idle_receives) {
  constexpr int kMessages = 200;
  const auto report = testing::Simulate(
      {.hosts = 2, .unexpected_budget = 0}, [&](Job& job) -> absl::Status {
        Group& world = job.world();
        const bool sends = world.rank() == Rank(0);
        std::vector<Pending<Word>> idle;
        while (!sends && std::ssize(idle) < idle_receives) {
          PCOMM_ASSIGN_OR_RETURN(auto region, Region<Word>::Allocate(world, 1));
          idle.push_back(
              StartReceive(world, Rank(0), Tag(1), std::move(region)));
        }
        for (int message = 0; message < kMessages; ++message) {
          if (sends) {
            PCOMM_RETURN_IF_ERROR(
                Send(world, Rank(1), Tag(), Pattern(message, 512)));
            continue;
          }
          Probe(world, Rank(0), Tag(2), {.timeout = absl::Microseconds(200)})
              .IgnoreError();
          PCOMM_RETURN_IF_ERROR(
              ReceivePattern(world, Rank(0), Tag(), message, 512));
        }
        return Barrier(world);
      });
  return EXPECT_OK(report) ? static_cast<int64_t>(report->bytes_sent[1]) : 0;
}

TEST(BudgetTest, AFloodsSenderHearsOfEachPostedReceiveOnlyOnce) {
  constexpr int kIdle = 1000;
  constexpr int kMostBytesForEach = 256;
  const int64_t extra = BytesOfAFlood(kIdle) - BytesOfAFlood(0);
  EXPECT_GT(extra, 0);
  EXPECT_LT(extra, kIdle * kMostBytesForEach);
}

}  // namespace
}  // namespace pcomm::suite
