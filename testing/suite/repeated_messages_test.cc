// Tagged messages that repeat are compressed between hosts.

#include "testing/suite/repeated_messages.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/time/time.h"
#include "pcomm/runtime/runtime.h"
#include "testing/faults/firewall.h"
#include "testing/faults/ranks.h"
#include "testing/sim/simulator.h"
#include "testing/suite/rig.h"

namespace pcomm::suite {
namespace {

PCOMM_SUITE(Repeated);

constexpr Tag kRepeated(3);
constexpr size_t kEagerCount = 1000;
constexpr size_t kTwoChunksCount = 9000;
// So many steps find a series, gauge the wire and fill the histories.
constexpr int kLearningSteps = 40;

// In a job of two, both ranks send the field and check the other's.
absl::Status ExchangeField(Group& world, int field, int step, size_t count) {
  const Rank peer(1 - world.rank().value());
  const std::vector<double> out = Field(field, step, count);
  std::vector<double> in(count);
  PCOMM_RETURN_IF_ERROR(
      SendAndReceive(world, peer, kRepeated, out, peer, kRepeated, in)
          .status());
  return in == out ? absl::OkStatus() : absl::DataLossError("a wrong field");
}

// Returns the share on the wire of the last ten steps.
double ExchangeFields(Job& job, const std::vector<size_t>& counts,
                      int steps = kLearningSteps + 10) {
  Counters before;
  for (int step = 0; step < steps; ++step) {
    if (step == steps - 10) before = CountTagged(job);
    int field = 0;
    for (const size_t count : counts)
      EXPECT_OK(ExchangeField(job.world(), field++, step, count + step % 3));
  }
  return ShareOnTheWire(job, before);
}

void ExpectCompressed(Rig& rig, double share) {
  if (rig.shares_memory()) {
    EXPECT_EQ(share, 1);
  } else {
    EXPECT_LT(share, 0.5);
  }
}

TEST_P(Repeated, KindsThatShareATagAreCompressedWhateverTheirLengths) {
  Run(2, {.seeds = 3}, [](Rig& rig) {
    PretendSlowWires(rig.job());
    ExpectCompressed(rig,
                     ExchangeFields(rig.job(), {kEagerCount, kTwoChunksCount, 1,
                                                kEagerCount, kTwoChunksCount}));
  });
}

TEST_P(Repeated, RegionsAreCompressedAndNotPut) {
  Run(2, {.seeds = 2}, [](Rig& rig) {
    PretendSlowWires(rig.job());
    Counters before;
    for (int step = 0; step < kLearningSteps; ++step) {
      before = CountTagged(rig.job());
      const std::vector<double> field = Field(0, step, kTwoChunksCount);
      ASSERT_OK_AND_ASSIGN(auto region,
                           Region<double>::Allocate(rig.world(), field.size()));
      if (rig.rank() == 0) {
        std::ranges::copy(field, region.span().begin());
        ASSERT_OK(StartSend(rig.world(), Rank(1), kRepeated, std::move(region))
                      .Wait());
        continue;
      }
      auto receive =
          StartReceive(rig.world(), Rank(0), kRepeated, std::move(region));
      ASSERT_OK(receive.Wait());
      ASSERT_OK_AND_ASSIGN(region, std::move(receive).Take());
      ASSERT_TRUE(std::ranges::equal(region.span(), field));
    }
    ExpectCompressed(rig, ShareOnTheWire(rig.job(), before));
  });
}

// Rank 0 sends four eager messages and a transfer, which it cancels in some
// steps. Rank 1 takes them out of order, one by a probe, and one never.
void SendUnruly(Rig& rig, int step) {
  Group& world = rig.world();
  auto region = Region<double>::Allocate(world, kTwoChunksCount).value();
  std::ranges::copy(Field(4, step, kTwoChunksCount), region.span().begin());
  auto transfer = StartSend(world, Rank(1), Tag(4), std::move(region));
  if (step % 7 == 0) {
    transfer.Cancel();
    EXPECT_FAILS(transfer.Wait(), kCancelled);
  }
  for (int tag = 0; tag < 4; ++tag)
    ASSERT_OK(Send(world, Rank(1), Tag(tag), Field(tag, step, kEagerCount)));
  if (step % 7 != 0) EXPECT_OK(transfer.Wait());
  EXPECT_OK(Receive<int>(world, Rank(1), kRepeated));
}

void ReceiveUnruly(Rig& rig, int step) {
  Group& world = rig.world();
  std::vector<double> in(kEagerCount);
  EXPECT_FAILS(ReceiveInto(world, Rank(0), Tag(3), std::span(in).first(5)),
               kInvalidArgument, "it is still there");
  ASSERT_OK_AND_ASSIGN(Probed probed, Probe(world, Rank(0), Tag(0)));
  for (const int tag : {3, 2}) {
    ASSERT_OK(ReceiveInto(world, kAnyRank, Tag(tag), in));
    EXPECT_TRUE(in == Field(tag, step, kEagerCount));
  }
  ASSERT_OK(std::move(probed).ReceiveInto(in));
  EXPECT_TRUE(in == Field(0, step, kEagerCount));
  if (step % 7 != 0) {
    ASSERT_OK_AND_ASSIGN(const auto large,
                         Receive<double>(world, Rank(0), Tag(4)));
    EXPECT_TRUE(
        std::ranges::equal(large.span(), Field(4, step, kTwoChunksCount)));
  }
  EXPECT_OK(Send(world, Rank(0), kRepeated, step));
}

TEST_P(Repeated, NoReceiveCanBreakAHistory) {
  Run(2, {.seeds = 3}, [](Rig& rig) {
    PretendSlowWires(rig.job());
    Counters before;
    for (int step = 0; step < kLearningSteps; ++step) {
      if (step == kLearningSteps - 10) before = CountTagged(rig.job());
      rig.rank() == 0 ? SendUnruly(rig, step) : ReceiveUnruly(rig, step);
    }
    ExpectCompressed(rig, ShareOnTheWire(rig.job(), before));
  });
}

TEST_P(Repeated, HistoriesGiveWayToAnyOtherUseOfTheBudget) {
  constexpr size_t kBudget = 8 << 20;
  Run(2, {.memory_budget = kBudget, .seeds = 3}, [](Rig& rig) {
    PretendSlowWires(rig.job());
    ExpectCompressed(rig, ExchangeFields(rig.job(), {kEagerCount}));
    EXPECT_EQ(HistoryBytesOf(rig.job()) > 0, !rig.shares_memory());
    if (rig.rank() == 0) {
      // The peer's next frame is on its way meanwhile.
      ASSERT_OK_AND_ASSIGN(const auto all,
                           Region<std::byte>::Allocate(rig.world(), kBudget));
      EXPECT_EQ(HistoryBytesOf(rig.job()), 0);
      EXPECT_EQ(ExchangeFields(rig.job(), {kEagerCount}, 15), 1);
    } else {
      EXPECT_EQ(ExchangeFields(rig.job(), {kEagerCount}, 15), 1);
    }
    ExpectCompressed(rig, ExchangeFields(rig.job(), {kEagerCount}, 300));
  });
}

TEST_P(Repeated, DroppingAGroupFreesItsHistoriesAtBothEnds) {
  Run(2, {.seeds = 2}, [](Rig& rig) {
    PretendSlowWires(rig.job());
    {
      ASSERT_OK_AND_ASSIGN(Group group,
                           rig.world().Subgroup(std::vector{Rank(0), Rank(1)}));
      for (int step = 0; step < kLearningSteps; ++step)
        ASSERT_OK(ExchangeField(group, 0, step, kEagerCount));
      EXPECT_EQ(HistoryBytesOf(rig.job()) > 0, !rig.shares_memory());
    }
    ASSERT_OK(ExchangeField(rig.world(), 0, 0, 1));
    EXPECT_EQ(HistoryBytesOf(rig.job()), 0);
  });
}

TEST_P(Repeated, AFrameThatCannotBeReadFailsItsSender) {
  Run(2, {.seeds = 2}, [](Rig& rig) {
    if (rig.shares_memory()) return;
    PretendSlowWires(rig.job());
    ExchangeFields(rig.job(), {kEagerCount}, 10);
    ASSERT_OK(rig.job().Flush());
    rig.Meet();
    if (rig.rank() == 1) {
      EXPECT_FAILS(Receive<int>(rig.world(), Rank(0), kAnyTag), kDataLoss,
                   "a compressed fragment that cannot be read");
    } else {
      {
        const internal::Call call(
            *internal::RuntimeOf(*internal::StateOf(rig.job())));
        internal::LinkWriter& writer = call->p2p().QueueTo(1).value()->writer();
        std::ranges::fill(writer.WideSlot(), std::byte{1});
        writer.SendWideSlot({.kind = internal::FragmentHeader::kCodedMessage},
                            100);
      }
      // This must not pass for the message that is lost.
      Send(rig.world(), Rank(1), kRepeated, 1).IgnoreError();
    }
    rig.Meet();
    rig.DropJob();
  });
}

TEST(RepeatedInTheSimulatorTest, AKillIsAnErrorAndNeverWrongData) {
  int killed_while_compressing = 0;
  const auto program = [&](Job& job) {
    PretendSlowWires(job);
    absl::Status status;
    bool has_histories = false;
    for (int step = 0; status.ok(); ++step) {
      has_histories = HistoryBytesOf(job) > 100'000;
      status = ExchangeField(job.world(), step % 2, step / 2,
                             step % 2 == 0 ? kEagerCount : kTwoChunksCount);
    }
    EXPECT_FALSE(absl::IsDataLoss(status)) << status;
    killed_while_compressing += has_histories ? 1 : 0;
    std::move(job).Leave().IgnoreError();
    return absl::OkStatus();
  };
  for (uint64_t seed = 0; seed < 10; ++seed) {
    EXPECT_OK(testing::Simulate({.hosts = 2,
                                 .seed = seed,
                                 .kills = 1,
                                 .faults_within = absl::Milliseconds(3)},
                                program));
  }
  EXPECT_GT(killed_while_compressing, 0);
}

// Runs an exchange on two real hosts.
void OnTwoHosts(void (*before_joining)(int rank), void (*body)(Job& job)) {
  const absl::Status works = faults::CheckFirewallsWork();
  if (!works.ok()) GTEST_SKIP() << works;
  faults::OnRanks({.ranks = 2, .hosts = 2}, [&](int rank) {
    before_joining(rank);
    ASSERT_OK_AND_ASSIGN(
        Job job, Job::Join({.timeout = absl::Seconds(60), .summary = true}));
    body(job);
    const Counters tagged = CountTagged(job);
    ::testing::internal::CaptureStderr();
    EXPECT_OK(std::move(job).Leave());
    const std::string summary = ::testing::internal::GetCapturedStderr();
    EXPECT_EQ(absl::StrContains(summary, "pcomm: compression saved "),
              tagged.wire_bytes < tagged.bytes)
        << summary;
  });
}

TEST(RepeatedOnHostsTest, ASlowWireIsFoundWithoutHelp) {
  OnTwoHosts(
      [](int /*rank*/) {
        faults::Administer(
            "/usr/sbin/tc qdisc add dev eth0 root tbf rate 100mbit burst 16kb "
            "latency 1s");
      },
      [](Job& job) { EXPECT_LT(ExchangeFields(job, {4000}, 400), 0.5); });
}

TEST(RepeatedOnHostsTest, OneRankTurnsItOffInBothDirections) {
  OnTwoHosts(
      [](int rank) {
        if (rank == 1) setenv("PCOMM_COMPRESSION", "off", /*replace=*/1);
      },
      [](Job& job) {
        PretendSlowWires(job);
        ExchangeFields(job, {kEagerCount, kTwoChunksCount});
        EXPECT_EQ(ShareOnTheWire(job), 1);
        EXPECT_EQ(HistoryBytesOf(job), 0);
      });
}

}  // namespace
}  // namespace pcomm::suite
