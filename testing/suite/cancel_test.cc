// Cancellations that meet each other, or other messages.

#include <utility>
#include <vector>

#include "testing/suite/pattern.h"
#include "testing/suite/rig.h"

namespace pcomm::suite {
namespace {

// These tests hold a rank still while its small messages arrive, and move
// regions that the caller has made. On two rails a message needs its sender's
// next call, and UCX's posix transport cannot put into such a region.
std::vector<Setup> SetupsThatFit() {
  std::vector<Setup> setups = AllSetups();
  std::erase_if(setups, [](const Setup& setup) {
    return setup.rails > 1 || setup.name == "PutsOnPosix";
  });
  return setups;
}

PCOMM_SUITE_ON(Cancelling, SetupsThatFit());

constexpr Tag kContested(1);
constexpr Tag kOther(2);
constexpr size_t kBulky = 20'000;

// Makes the links in both directions, so that no later step waits for one.
void WarmUp(Rig& rig) {
  std::vector<Word> in(1);
  EXPECT_OK(SendAndReceive(rig.world(), rig.peer(), kOther, Pattern(0, 1),
                           rig.peer(), kOther, in));
  EXPECT_OK(rig.job().Flush());
  rig.Meet();
}

constexpr RunOptions kWithoutLeases = {.allows_leases = false};

// Neither rank can map such a region, so without leases a transfer needs both
// to make calls.
Region<Word> PrivateRegion(Rig& rig, int message) {
  return PatternRegion(rig.world(), message, kBulky, /*pooled=*/false).value();
}

void ExpectToHold(Pending<Word> receive, int message, size_t count) {
  ASSERT_OK(receive.Wait());
  ASSERT_EQ(receive.envelope().count, count);
  ASSERT_OK_AND_ASSIGN(const auto region, std::move(receive).Take());
  EXPECT_OK(Verify(region.span().first(count), message, count));
}

// Rank 1 posts two receives. Rank 0 starts a large message 1, sends message 2,
// cancels the first, and sends message 3. Rank 1 looks at the first two before
// the cancellation if it `is_watching`.
void CancelAheadOfOthers(Rig& rig, bool is_watching) {
  WarmUp(rig);
  Group& world = rig.world();
  if (rig.rank() == 0) {
    rig.MeetIdle();
    auto first =
        StartSend(world, rig.peer(), kContested, PrivateRegion(rig, 1));
    ASSERT_OK(Send(world, rig.peer(), kContested, Pattern(2, 1)));
    if (is_watching) rig.MeetIdle();
    first.Cancel();
    ASSERT_OK(Send(world, rig.peer(), kContested, Pattern(3, 1)));
    if (!is_watching) rig.MeetIdle();
    const bool arrived = first.Wait().ok();
    if (!arrived) EXPECT_FAILS(first.Wait(), kCancelled);
    EXPECT_TRUE(arrived || !is_watching);
    EXPECT_FALSE(arrived && !is_watching && rig.shares_memory());
    EXPECT_OK(Send(world, rig.peer(), kOther, Pattern(arrived ? 1 : 0, 1)));
    return rig.Meet();
  }
  auto older =
      StartReceive(world, rig.peer(), kContested, PrivateRegion(rig, 0));
  auto newer = StartReceive(world, kAnyRank, kContested, PrivateRegion(rig, 0));
  rig.MeetIdle();
  if (is_watching) {
    ASSERT_OK(newer.Wait());
  }
  rig.MeetIdle();
  ASSERT_OK_AND_ASSIGN(const auto verdict,
                       Receive<Word>(world, rig.peer(), kOther));
  if (Verify(verdict.span(), 1, 1).ok()) {
    ExpectToHold(std::move(older), 1, kBulky);
    ExpectToHold(std::move(newer), 2, 1);
    EXPECT_OK(ReceivePattern(world, rig.peer(), kContested, 3, 1));
  } else {
    ExpectToHold(std::move(older), 2, 1);
    ExpectToHold(std::move(newer), 3, 1);
  }
  rig.Meet();
}

TEST_P(Cancelling, ASendThatNoReceiveHasSeenLeavesTheOthersInOrder) {
  Run(2, kWithoutLeases,
      [](Rig& rig) { CancelAheadOfOthers(rig, /*is_watching=*/false); });
}

TEST_P(Cancelling, ASendThatALaterOneHasPassedIsTooFarAlong) {
  Run(2, kWithoutLeases,
      [](Rig& rig) { CancelAheadOfOthers(rig, /*is_watching=*/true); });
}

// Rank 1's receive is matched to a large message, which rank 0 then cancels.
Pending<Word> MatchAndWithdraw(Rig& rig, bool both_cancel) {
  WarmUp(rig);
  Group& world = rig.world();
  const bool sends = rig.rank() == 0;
  auto pending =
      sends
          ? StartSend(world, rig.peer(), kContested, PrivateRegion(rig, 1))
          : StartReceive(world, rig.peer(), kContested, PrivateRegion(rig, 0));
  EXPECT_OK(sends ? Send(world, rig.peer(), kOther, Pattern(0, 1))
                  : ReceivePattern(world, rig.peer(), kOther, 0, 1));
  rig.MeetIdle();
  if (sends || both_cancel) pending.Cancel();
  return pending;
}

TEST_P(Cancelling, BothEndsOfAMatchedMessageEndsBothWaits) {
  Run(2, kWithoutLeases, [](Rig& rig) {
    EXPECT_FAILS(MatchAndWithdraw(rig, /*both_cancel=*/true).Wait(),
                 kCancelled);
    rig.Meet();
  });
}

TEST_P(Cancelling, AMatchedSendLetsItsReceiveTakeTheNext) {
  Run(2, kWithoutLeases, [](Rig& rig) {
    Pending<Word> pending = MatchAndWithdraw(rig, /*both_cancel=*/false);
    if (rig.rank() == 0) {
      EXPECT_FAILS(pending.Wait(), kCancelled);
      EXPECT_OK(Send(rig.world(), rig.peer(), kContested, Pattern(2, 1)));
    } else {
      ExpectToHold(std::move(pending), 2, 1);
    }
    rig.Meet();
  });
}

}  // namespace
}  // namespace pcomm::suite
