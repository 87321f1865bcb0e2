// Faults and delays that come at an awkward moment.

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "gtest/gtest.h"
#include "pcomm/pcomm.h"
#include "pcomm/testing/simulator.h"
#include "testing/suite/matchers.h"
#include "testing/suite/pattern.h"
#include "testing/suite/rig.h"

namespace pcomm::faults {
namespace {

using suite::Rig;
using suite::Word;

PCOMM_SUITE(Moments);

TEST_P(Moments, ASenderThatDiesInALargeTransferIsAnErrorAndNoMessage) {
  static constexpr size_t kWords = 8 << 20;
  Run(2, {.seeds = 1}, [](Rig& rig) {
    Group& world = rig.world();
    std::vector<Word> words(kWords);
    if (rig.rank() == 1) {
      // Memory in two pieces is filled in chunks, on every carrier.
      const std::span<Word> all = words;
      EXPECT_FAILS(
          ReceiveInto(world, Rank(0), Tag(),
                      View<Word>::Pieces({all.subspan(1), all.first(1)})),
          kUnavailable, "rank 0 has failed");
      return;
    }
    ASSERT_OK_AND_ASSIGN(auto region,
                         Region<Word>::Adopt(world, std::move(words)));
    const auto sending = StartSend(world, Rank(1), Tag(), std::move(region));
    while (rig.counts().staged == 0) ASSERT_OK(rig.job().Poll());
    EXPECT_LT(rig.counts().staged, kWords * sizeof(Word));
    rig.Die();
  });
}

TEST_P(Moments, ASenderThatDiesBeforeItsMemoryIsReadIsAnError) {
  Run(2, {.seeds = 2}, [](Rig& rig) {
    Group& world = rig.world();
    std::vector<Word> words(100'000);
    if (rig.rank() == 0) {
      ASSERT_OK_AND_ASSIGN(auto region,
                           Region<Word>::Adopt(world, std::move(words)));
      const auto sending = StartSend(world, Rank(1), Tag(), std::move(region));
      rig.Meet();
      return rig.Die();
    }
    ASSERT_OK_AND_ASSIGN(Probed announced, Probe(world, Rank(0), Tag()));
    rig.Meet();
    EXPECT_FAILS(Receive<Word>(world, Rank(0), Tag(1)), kUnavailable);
    EXPECT_FAILS(std::move(announced).ReceiveInto(words), kUnavailable,
                 "rank 0 has failed");
  });
}

TEST_P(Moments, APutOfARegionDoesNotOvertakeOneThatHasReturned) {
  Run(2, [](Rig& rig) {
    Group& world = rig.world();
    ASSERT_OK_AND_ASSIGN(auto region,
                         suite::PatternRegion(world, rig.rank(), 9));
    if (rig.rank() == 0) {
      auto lent = Expose(world, Rank(1), Tag(), std::move(region));
      rig.Meet();
      rig.MeetIdle();
      ASSERT_OK(lent.Wait());
      ASSERT_OK_AND_ASSIGN(region, std::move(lent).Take());
      EXPECT_OK(suite::Verify(region.span(), 1, 9));
      return;
    }
    ASSERT_OK_AND_ASSIGN(auto remote, OpenRemote<Word>(world, Rank(0), Tag()));
    ASSERT_OK(rig.job().Flush());
    rig.Meet();
    ASSERT_OK(remote.Put(0, suite::Pattern(2, 9)));
    auto putting = remote.StartPut(0, std::move(region));
    rig.Sleep(absl::Milliseconds(1));
    rig.MeetIdle();
    EXPECT_OK(putting.Wait());
    EXPECT_OK(std::move(remote).Release());
  });
}

TEST_P(Moments, AMessageThatIsHeldPastGrowthAndLeaveIsNotLost) {
  Run(2, [](Rig& rig) {
    Group& world = rig.world();
    if (rig.rank() == 0) {
      ASSERT_OK_AND_ASSIGN(
          auto out, world.OpenSender<Word>(Rank(1), "x", {.capacity = 1}));
      ASSERT_OK(suite::SendPattern(out, 0, 1));
      ASSERT_OK(out.Grow(2));
      ASSERT_OK(suite::SendPattern(out, 1, 2));
      EXPECT_FAILS(Receive<Word>(world, Rank(1), Tag()), kUnavailable);
      EXPECT_OK(rig.Leave());
      return;
    }
    ASSERT_OK_AND_ASSIGN(auto in, world.OpenReceiver<Word>(Rank(0), "x"));
    ASSERT_OK_AND_ASSIGN(const auto held, in.Receive());
    ASSERT_OK(suite::ReceivePattern(in, 1, 2));
    EXPECT_OK(rig.Leave());
  });
}

TEST_P(Moments, AProbeThatIsDroppedLeavesADeadSendersMessageInItsPlace) {
  Run(2, [](Rig& rig) {
    Group& world = rig.world();
    if (rig.rank() == 0) {
      ASSERT_OK_AND_ASSIGN(auto region, suite::PatternRegion(world, 0, 2000));
      const auto large = StartSend(world, Rank(1), Tag(0), std::move(region));
      ASSERT_OK(Send(world, Rank(1), Tag(1), suite::Pattern(1, 1)));
      rig.Meet();
      return rig.Die();
    }
    ASSERT_OK(Probe(world, Rank(0), Tag(1)));
    rig.Meet();
    EXPECT_FAILS(Receive<Word>(world, Rank(0), Tag(2)), kUnavailable);
    EXPECT_OK(Probe(world, Rank(0), kAnyTag));
    EXPECT_FAILS(Receive<Word>(world, Rank(0), kAnyTag), kUnavailable);
  });
}

TEST_P(Moments, AProbeOutlivesAJobThatHadStalledItsSender) {
  Run(2, {.unexpected_budget = 1}, [](Rig& rig) {
    Group& world = rig.world();
    constexpr int kLast = 99;
    if (rig.rank() == 0) {
      std::vector<Pending<Word>> flood;
      for (int tag = 0; tag <= kLast; ++tag) {
        ASSERT_OK_AND_ASSIGN(auto region,
                             suite::PatternRegion(world, tag, 100));
        flood.push_back(StartSend(world, Rank(1), Tag(tag), std::move(region)));
      }
      EXPECT_FAILS(Receive<Word>(world, Rank(1), Tag()), kUnavailable);
      return rig.DropJob();
    }
    ASSERT_OK_AND_ASSIGN(Probed first, Probe(world, Rank(0), Tag(0)));
    ASSERT_OK(Receive<Word>(world, Rank(0), Tag(kLast)));
    rig.DropJob();
    EXPECT_OK(std::move(first).Receive<Word>());
  });
}

TEST_P(Moments, ADroppedJobWritesNothingMore) {
  Run(2, [](Rig& rig) {
    Group& world = rig.world();
    if (rig.rank() == 0) {
      ASSERT_OK_AND_ASSIGN(auto region, suite::PatternRegion(world, 0, 1));
      const auto lent = Expose(world, Rank(1), Tag(), std::move(region));
      rig.Meet();
      return rig.DropJob();
    }
    ASSERT_OK_AND_ASSIGN(auto remote, OpenRemote<Word>(world, Rank(0), Tag()));
    rig.Meet();
    EXPECT_FAILS(Receive<Word>(world, Rank(0), Tag()), kUnavailable);
    EXPECT_FAILS(remote.Put(0, suite::Pattern(1, 1)), kUnavailable);
  });
}

TEST_P(Moments, AReclaimedRegionIsNotOfferedAgainOnceItsOwnerIsGone) {
  Run(2, [](Rig& rig) {
    Group& world = rig.world();
    if (rig.rank() == 0) {
      ASSERT_OK_AND_ASSIGN(auto region, suite::PatternRegion(world, 0, 1));
      auto lent = Expose(world, Rank(1), Tag(), std::move(region));
      rig.Meet();
      lent.Cancel();
      EXPECT_FAILS(lent.Wait(), kCancelled);
      return;
    }
    {
      ASSERT_OK_AND_ASSIGN(const auto remote,
                           OpenRemote<Word>(world, Rank(0), Tag()));
      rig.Meet();
      EXPECT_FAILS(Receive<Word>(world, Rank(0), Tag()), kUnavailable);
    }
    EXPECT_FAILS(OpenRemote<Word>(world, Rank(0), Tag()), kUnavailable);
  });
}

// A rank whose program fails drops the job.
void ExpectNoDeadlock(testing::SimulationOptions options,
                      const std::function<absl::Status(Group&)>& program) {
  for (; options.seed < 300 && !::testing::Test::HasFailure(); ++options.seed) {
    EXPECT_OK(testing::Simulate(options, [&](Job& job) {
      Job own = std::move(job);
      if (program(own.world()).ok()) std::move(own).Leave().IgnoreError();
      return absl::OkStatus();
    }));
  }
}

TEST(SimulatedMoments, ALinkThatGetsNoMemoryAfterItsOnlyMessageIsAnError) {
  ExpectNoDeadlock(
      {.hosts = 2, .shortages = 1, .faults_within = absl::Microseconds(5)},
      [](Group& world) -> absl::Status {
        const Rank peer(1 - world.rank().value());
        if (peer == Rank(0)) {
          PCOMM_RETURN_IF_ERROR(Receive<int>(world, peer, Tag()).status());
        }
        PCOMM_RETURN_IF_ERROR(Send(world, peer, Tag(), std::array{1}));
        return Receive<int>(world, peer, Tag()).status();
      });
}

TEST(SimulatedMoments, ARelayThatGetsNoMemoryEndsTheMulticast) {
  ExpectNoDeadlock(
      {.hosts = 2, .shortages = 3, .faults_within = absl::Microseconds(10)},
      [](Group& world) -> absl::Status {
        if (world.rank() == Rank(0)) {
          PCOMM_ASSIGN_OR_RETURN(auto out,
                                 OpenMulticastSender<int>(world, "x", {}));
          return out.Flush();
        }
        PCOMM_ASSIGN_OR_RETURN(auto in,
                               OpenMulticastReceiver<int>(world, Rank(0), "x"));
        return in.Receive().status();
      });
}

TEST(SimulatedMoments, AGroupFailsOnAllThoughTheFirstToSaySoDies) {
  ExpectNoDeadlock({.ranks = 3, .hosts = 3}, [](Group& world) -> absl::Status {
    const int rank = world.rank().value();
    if (rank == 0) {
      return Shrink(world, {.timeout = absl::Microseconds(2)}).status();
    }
    PCOMM_ASSIGN_OR_RETURN(auto in,
                           world.OpenReceiver<int>(Rank(3 - rank), "x"));
    // Only rank 1 comes by itself.
    in.Receive(
          {.timeout = rank == 1 ? absl::Seconds(1) : absl::InfiniteDuration()})
        .IgnoreError();
    return Shrink(world).status();
  });
}

TEST(SimulatedMoments, ASplitThatFailsOnSomeRanksSpoilsNoLaterGroup) {
  ExpectNoDeadlock({.ranks = 3,
                    .hosts = 3,
                    .kills = 1,
                    .faults_within = absl::Microseconds(60)},
                   [](Group& world) -> absl::Status {
                     Split(world, world.rank().value() / 2).IgnoreError();
                     PCOMM_ASSIGN_OR_RETURN(
                         Group pair,
                         world.Subgroup(std::array{Rank(0), Rank(1)}));
                     return Barrier(pair);
                   });
}

}  // namespace
}  // namespace pcomm::faults
