#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "testing/suite/pattern.h"
#include "testing/suite/rig.h"

namespace pcomm::suite {
namespace {

PCOMM_SUITE(Regions);

constexpr Tag kTag(1);
constexpr size_t kLarge = 40'000;

// NOLINTBEGIN(bugprone-use-after-move)
TEST_P(Regions, GiveAdoptedMemoryBackOnceTheirPartsAreJoined) {
  Run(1, {.seeds = 1}, [](Rig& rig) {
    std::vector<Word> words = Pattern(0, 100);
    const Word* const address = words.data();
    ASSERT_OK_AND_ASSIGN(auto front,
                         Region<Word>::Adopt(rig.world(), std::move(words)));
    EXPECT_FAILS(front.SplitOff(101), kInvalidArgument, "100 elements");
    ASSERT_OK_AND_ASSIGN(auto back, front.SplitOff(70));
    ASSERT_OK_AND_ASSIGN(auto middle, front.SplitOff(30));
    EXPECT_EQ(middle.span().data(), address + 30);
    EXPECT_EQ(middle.size(), 40);
    EXPECT_FAILS(front.Join(std::move(back)), kInvalidArgument);
    EXPECT_FAILS(std::move(front).TakeVector(), kFailedPrecondition, "join");
    ASSERT_OK(middle.Join(std::move(back)));
    ASSERT_OK(front.Join(std::move(middle)));
    EXPECT_FAILS(std::move(front).TakeArray(), kFailedPrecondition);
    ASSERT_OK_AND_ASSIGN(words, std::move(front).TakeVector());
    EXPECT_EQ(words.data(), address);
    EXPECT_OK(Verify(words, 0, 100));
    EXPECT_TRUE(front.span().empty());

    ASSERT_OK_AND_ASSIGN(
        auto array,
        Region<int>::Adopt(rig.world(), std::make_unique<int[]>(4), 4));
    array.span()[3] = 9;
    ASSERT_OK_AND_ASSIGN(const auto ints, std::move(array).TakeArray());
    EXPECT_EQ(ints[3], 9);
    EXPECT_FAILS(Region<Word>::Allocate(rig.world(), size_t{1} << 30),
                 kResourceExhausted, "PCOMM_MEMORY_BUDGET");
    EXPECT_FAILS(Region<Word>::Allocate(rig.world(), ~size_t{0}),
                 kResourceExhausted);
  });
}

TEST_P(Regions, ComeBackFromEveryFailureAndCancellation) {
  Run(2, [](Rig& rig) {
    Group& world = rig.world();
    ASSERT_OK_AND_ASSIGN(auto region, PatternRegion(world, 0, kLarge));
    auto pending = StartSend(world, Rank(5), kTag, std::move(region));
    EXPECT_FAILS(pending.Wait(), kInvalidArgument, "no rank 5");
    EXPECT_FAILS(StartSend(world, Rank(0), kTag, std::move(region)).Wait(),
                 kFailedPrecondition, "Region");
    ASSERT_OK_AND_ASSIGN(region, std::move(pending).Take());
    EXPECT_FAILS(pending.Wait(), kFailedPrecondition, "Pending");

    pending = rig.rank() == 0
                  ? StartSend(world, Rank(1), kTag, std::move(region))
                  : StartReceive(world, Rank(0), Tag(2), std::move(region));
    EXPECT_FALSE(pending.TryWait().value_or(true));
    EXPECT_FAILS(std::move(pending).Take(), kFailedPrecondition, "not ended");
    pending.Cancel();
    EXPECT_FAILS(pending.Wait(), kCancelled);
    EXPECT_FAILS(pending.TryWait(), kCancelled);
    ASSERT_OK_AND_ASSIGN(region, std::move(pending).Take());
    EXPECT_OK(Verify(region.span(), 0, kLarge));
    rig.Meet();
    ASSERT_OK_AND_ASSIGN(const auto none, TryProbe(world, kAnyRank, kAnyTag));
    EXPECT_FALSE(none.has_value());
    rig.Meet();
  });
}
// NOLINTEND(bugprone-use-after-move)

TEST_P(Regions, ADroppedReceiveLeavesLaterMessagesInOrder) {
  Run(2, [](Rig& rig) {
    Group& world = rig.world();
    if (rig.rank() == 0) {
      rig.Meet();
      for (int i = 0; i < 2; ++i) {
        ASSERT_OK(Send(world, Rank(1), kTag, Pattern(i, 9)));
      }
      return;
    }
    {
      ASSERT_OK_AND_ASSIGN(auto region, PatternRegion(world, 5, 9, false));
      const auto dropped =
          StartReceive(world, Rank(0), kTag, std::move(region));
    }
    rig.Meet();
    for (int i = 0; i < 2; ++i) {
      EXPECT_OK(ReceivePattern(world, Rank(0), kTag, i, 9));
    }
  });
}

TEST_P(Regions, PendingsEndInAWaitSetOldestFirst) {
  Run(2, [](Rig& rig) {
    Group& world = rig.world();
    std::vector<Pending<Word>> pendings;
    WaitSet set;
    for (int i = 0; i < 6; ++i) {
      ASSERT_OK_AND_ASSIGN(auto region,
                           PatternRegion(world, i + 10 * rig.rank(), i * 900));
      pendings.push_back(
          rig.rank() == 0 ? StartSend(world, Rank(1), kTag, std::move(region))
                          : StartReceive(world, i % 2 ? kAnyRank : Rank(0),
                                         kAnyTag, std::move(region)));
      ASSERT_OK(set.Add(pendings.back(), i));
    }
    for (int left = 6; left > 0; --left) {
      ASSERT_OK_AND_ASSIGN(const size_t i, set.Wait());
      ASSERT_OK(pendings[i].Wait({.timeout = absl::ZeroDuration()}));
      ASSERT_OK_AND_ASSIGN(const auto region, std::move(pendings[i]).Take());
      EXPECT_OK(Verify(region.span(), static_cast<int>(i), i * 900));
    }
  });
}

TEST_P(Regions, LargeTransfersBetweenThemSkipStaging) {
  Run(2, {.allows_leases = false, .seeds = 3}, [](Rig& rig) {
    Group& world = rig.world();
    std::array<uint64_t, 1> moved = {};
    for (const int form : {0, 1, 2, 3}) {
      const bool pooled = (form >> rig.rank() & 1) == 0;
      if (form >= 2 && !rig.can_put_anywhere()) continue;
      const Rig::Counts before = rig.counts();
      ASSERT_OK_AND_ASSIGN(auto region,
                           PatternRegion(world, rig.rank(), kLarge, pooled));
      auto pending =
          rig.rank() == 0
              ? StartSend(world, Rank(1), kTag, std::move(region))
              : StartReceive(world, Rank(0), kTag, std::move(region));
      ASSERT_OK(pending.Wait());
      ASSERT_OK_AND_ASSIGN(region, std::move(pending).Take());
      EXPECT_OK(Verify(region.span(), 0, kLarge));
      const Rig::Counts after = rig.counts();
      // On one host, two vectors have only the ring between them.
      const bool staged = form == 3 && rig.shares_memory();
      EXPECT_EQ(after.staged - before.staged,
                staged ? kLarge * sizeof(Word) : 0);
      const std::array mine = {after.direct - before.direct + after.put -
                               before.put};
      ASSERT_OK(SendAndReceive(world, rig.peer(), Tag(2), mine, rig.peer(),
                               Tag(2), moved));
      EXPECT_EQ(mine[0] + moved[0], staged ? 0 : kLarge * sizeof(Word));
    }
  });
}

void UseRemote(Group& world, int step, size_t count) {
  ASSERT_OK_AND_ASSIGN(auto remote, OpenRemote<Word>(world, Rank(0), kTag));
  EXPECT_EQ(remote.envelope().count, count);
  std::vector<Word> seen(count);
  ASSERT_OK(remote.Get(0, seen));
  EXPECT_OK(Verify(seen, step, count));
  EXPECT_FAILS(remote.Put(1, seen), kInvalidArgument, "outside");
  EXPECT_FAILS(remote.Get(~size_t{0}, seen), kInvalidArgument, "outside");

  const std::vector<Word> next = Pattern(step + 1, count);
  const size_t half = count / 2;
  ASSERT_OK(remote.Put(0, std::span(next).first(half)));
  ASSERT_OK_AND_ASSIGN(auto front, PatternRegion(world, step + 1, count));
  ASSERT_OK_AND_ASSIGN(auto back, front.SplitOff(half));
  EXPECT_OK(remote.StartPut(half, std::move(back)).Wait());
  Fill(front.span(), 99);
  auto getting = remote.StartGet(0, std::move(front));
  EXPECT_OK(std::move(remote).Release());
  ASSERT_OK(getting.Wait());
  ASSERT_OK_AND_ASSIGN(front, std::move(getting).Take());
  EXPECT_OK(Verify(front.span(), step + 1, half));
}

TEST_P(Regions, APeerPutsAndGetsStepAfterStep) {
  Run(2, {.seeds = 5}, [](Rig& rig) {
    Group& world = rig.world();
    for (const size_t count : {size_t{10}, kLarge}) {
      for (const bool pooled : {true, !rig.can_put_anywhere()}) {
        ASSERT_OK_AND_ASSIGN(auto inner,
                             PatternRegion(world, 77, count + 3, pooled));
        ASSERT_OK_AND_ASSIGN(auto halo, inner.SplitOff(3));
        Fill(halo.span(), 0);
        for (int step = 0; step < 3; ++step) {
          if (rig.rank() == 1) {
            UseRemote(world, step, count);
            continue;
          }
          auto lent = Expose(world, Rank(1), kTag, std::move(halo));
          ASSERT_OK(lent.Wait());
          ASSERT_OK_AND_ASSIGN(halo, std::move(lent).Take());
          EXPECT_OK(Verify(halo.span(), step + 1, count));
          EXPECT_OK(Verify(inner.span(), 77, 3));
        }
      }
    }
  });
}

TEST_P(Regions, AnExposureEndsByReclaimingByADropOrByDeath) {
  Run(2, [](Rig& rig) {
    Group& world = rig.world();
    if (rig.rank() == 1) {
      EXPECT_FAILS(OpenRemote<float>(world, Rank(0), kTag), kInvalidArgument,
                   "float32");
      ASSERT_OK_AND_ASSIGN(auto reclaimed,
                           OpenRemote<Word>(world, Rank(0), kTag));
      rig.Meet();
      rig.Meet();
      EXPECT_FAILS(reclaimed.Put(0, Pattern(1, 4)), kFailedPrecondition,
                   "reclaimed");
      ASSERT_OK(OpenRemote<Word>(world, kAnyRank, kAnyTag));
      ASSERT_OK_AND_ASSIGN(const auto kept,
                           OpenRemote<Word>(world, Rank(0), kTag));
      return rig.Die();
    }
    ASSERT_OK_AND_ASSIGN(auto region, PatternRegion(world, 0, 4));
    auto lent = Expose(world, Rank(1), kTag, std::move(region));
    rig.Meet();
    lent.Cancel();
    EXPECT_FAILS(lent.Wait(), kCancelled);
    rig.Meet();
    ASSERT_OK_AND_ASSIGN(region, std::move(lent).Take());
    lent = Expose(world, Rank(1), kTag, std::move(region));
    EXPECT_FAILS(lent.Wait(), kAborted, "without Release");
    ASSERT_OK_AND_ASSIGN(region, std::move(lent).Take());
    lent = Expose(world, Rank(1), kTag, std::move(region));
    EXPECT_FAILS(lent.Wait(), kUnavailable, "rank 1");
    ASSERT_OK_AND_ASSIGN(region, std::move(lent).Take());
    EXPECT_OK(Verify(region.span(), 0, 4));
  });
}

}  // namespace
}  // namespace pcomm::suite
