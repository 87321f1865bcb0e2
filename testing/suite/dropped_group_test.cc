// What the other members see of a group that one has dropped, and what is left
// of it.

#include <optional>
#include <utility>
#include <vector>

#include "testing/suite/pattern.h"
#include "testing/suite/rig.h"

namespace pcomm::suite {
namespace {

PCOMM_SUITE(DroppedGroups);

constexpr size_t kOverEagerLimit = 5000;

Group PairOf(Group& parent) {
  return parent.Subgroup({{Rank(0), Rank(1)}}).value();
}

// Each would wait for rank 1.
void ExpectEveryWaitToFail(Group& group) {
  const Rank peer(1);
  const std::vector<Word> large = Pattern(0, kOverEagerLimit);
  EXPECT_FAILS(Send(group, peer, Tag(), large), kAborted, "dropped the group");
  EXPECT_FAILS(SendSynchronously(group, peer, Tag(), Pattern(0, 1)), kAborted);
  EXPECT_FAILS(SendToHandler(group, peer, "h", large), kAborted);
  EXPECT_FAILS(Expose(group, peer, Tag(), *PatternRegion(group, 0, 1)).Wait(),
               kAborted);
  EXPECT_FAILS(Receive<Word>(group, peer, Tag()), kAborted, "rank 1",
               "dropped the group");
  EXPECT_FAILS(Probe(group, kAnyRank, kAnyTag), kAborted);
  EXPECT_FAILS(OpenRemote<Word>(group, peer, Tag()), kAborted);
  EXPECT_FAILS(group.OpenReceiver<Word>(peer, "c")->Receive(), kAborted);
  EXPECT_FAILS(group.Accept<Word>("d"), kAborted);
  EXPECT_FAILS(group.IssueTicket<Word>({})->receiver.Receive(), kAborted);
  EXPECT_FAILS(OpenMulticastReceiver<Word>(group, peer, "m")->Receive(),
               kAborted);
  ASSERT_OK_AND_ASSIGN(auto out,
                       OpenMulticastSender<Word>(group, "m", {.depth = 1}));
  if (auto loan = out.Reserve(); loan.ok())
    std::move(*loan).Send(0).IgnoreError();
  EXPECT_FAILS(out.Reserve(), kAborted);
  EXPECT_FAILS(Barrier(group), kAborted, "dropped the group");
}

TEST_P(DroppedGroups, EndEveryWaitForTheMember) {
  Run(2, [](Rig& rig) {
    std::optional<Group> group = PairOf(rig.world());
    if (rig.rank() == 1) group.reset();
    if (rig.rank() == 0) ExpectEveryWaitToFail(*group);
    rig.Meet();
  });
}

TEST_P(DroppedGroups, TakeAlongTheSubgroupsThatWereNeverMade) {
  Run(2, {.seeds = 5}, [](Rig& rig) {
    std::optional<Group> parent = PairOf(rig.world());
    if (rig.rank() == 0) {
      Group child = PairOf(*parent);
      Group grandchild = PairOf(child);
      auto receive = StartReceive(grandchild, rig.peer(), Tag(),
                                  *PatternRegion(child, 0, 1));
      ASSERT_OK(Send(grandchild, rig.peer(), Tag(), Pattern(0, 1)));
      ASSERT_OK(
          SendSynchronously(rig.world(), rig.peer(), Tag(), Pattern(0, 1)));
      EXPECT_FAILS(receive.Wait(), kAborted);
      ExpectEveryWaitToFail(child);
    } else {
      ASSERT_OK(ReceivePattern(rig.world(), rig.peer(), Tag(), 0, 1));
      EXPECT_GT(rig.counts().unexpected, 0U);
      parent.reset();
    }
    rig.Meet();
    EXPECT_EQ(rig.counts().unexpected, 0U);
  });
}

TEST_P(DroppedGroups, StillDeliverWhatWasSentBefore) {
  Run(2, {.unexpected_budget = 0}, [](Rig& rig) {
    // Most of them have to stay with the sender.
    constexpr int kMessages = 100;
    Group& world = rig.world();
    if (rig.rank() == 0) {
      std::vector<Pending<Word>> sends;
      {
        Group group = PairOf(world);
        sends.reserve(kMessages);
        for (int i = 0; i < kMessages; ++i) {
          sends.push_back(StartSend(group, rig.peer(), Tag(),
                                    *PatternRegion(world, i, 100)));
        }
        ASSERT_OK(group.OpenSender<Word>(rig.peer(), "c", {.capacity = 1})
                      ->Send(Pattern(0, 1)));
      }
      rig.Meet();
      EXPECT_OK(WaitAll(sends));
      return rig.Meet();
    }
    rig.Meet();
    Group group = PairOf(world);
    for (int i = 0; i < kMessages; ++i) {
      ASSERT_OK(ReceivePattern(group, rig.peer(), Tag(), i, 100));
    }
    EXPECT_FAILS(Receive<Word>(group, rig.peer(), Tag()), kAborted);
    ASSERT_OK_AND_ASSIGN(auto in, group.OpenReceiver<Word>(rig.peer(), "c"));
    EXPECT_OK(ReceivePattern(in, 0, 1));
    rig.Meet();
  });
}

TEST_P(DroppedGroups, LetTheirReceivesAndHandlersGoOn) {
  Run(2, [](Rig& rig) {
    std::optional<Group> group = PairOf(rig.world());
    const std::vector<Word> large = Pattern(1, kOverEagerLimit);
    if (rig.rank() == 0) {
      EXPECT_FAILS(Receive<Word>(*group, rig.peer(), Tag()), kAborted);
      EXPECT_OK(Send(*group, rig.peer(), Tag(1), large));
      EXPECT_FAILS(Send(*group, rig.peer(), Tag(2), large), kAborted);
      for (int i = 0; i < 3; ++i) {
        EXPECT_OK(SendToHandler(*group, rig.peer(), "h", Pattern(0, 1)));
      }
      return rig.Meet();
    }
    int calls = 0;
    ASSERT_OK_AND_ASSIGN(const Handler handler,
                         RegisterHandler<Word>(*group, "h", [&](auto message) {
                           calls += message.ok() ? 1 : 100;
                         }));
    auto receive = StartReceive(*group, rig.peer(), Tag(1),
                                *PatternRegion(*group, 0, kOverEagerLimit));
    group.reset();
    EXPECT_OK(receive.Wait());
    while (calls < 3) ASSERT_OK(rig.job().Poll());
    EXPECT_EQ(calls, 3);
    rig.Meet();
  });
}

TEST_P(DroppedGroups, EndAWaitThoughTheirLastMessagesAreHeldBack) {
  Run(2, {.unexpected_budget = 0}, [](Rig& rig) {
    ASSERT_OK_AND_ASSIGN(std::optional<Group> group,
                         rig.world().Subgroup(std::array{Rank(0), Rank(1)}));
    constexpr int kMessages = 20;
    constexpr size_t kCount = 1000;
    if (rig.rank() == 0) {
      std::vector<Pending<Word>> sends;
      sends.reserve(kMessages);
      for (int message = 0; message < kMessages; ++message) {
        sends.push_back(
            StartSend(*group, Rank(1), Tag(),
                      PatternRegion(*group, message, kCount).value()));
      }
      group.reset();
      EXPECT_OK(WaitAll(sends));
      return rig.Meet();
    }
    EXPECT_FAILS(Receive<Word>(*group, Rank(0), Tag(1)), kAborted, "dropped");
    EXPECT_FAILS(Receive<Word>(*group, kAnyRank, Tag(1)), kAborted, "dropped");
    for (int message = 0; message < kMessages; ++message) {
      EXPECT_OK(ReceivePattern(*group, Rank(0), Tag(), message, kCount));
    }
    rig.Meet();
  });
}

TEST_P(DroppedGroups, LoseNoMessageThatCameBeforeItsReceiverLeft) {
  Run(2, [](Rig& rig) {
    constexpr int kMessages = 20;
    for (int message = 0; message <= kMessages; ++message) {
      ASSERT_OK_AND_ASSIGN(Group group,
                           rig.world().Subgroup(std::array{Rank(0), Rank(1)}));
      if (rig.rank() == 0) {
        EXPECT_OK(Send(group, Rank(1), Tag(), Pattern(0, 1)));
      }
      // On shared memory the later ones stay in the link, unseen.
      if (message > 0 && rig.shares_memory()) continue;
      EXPECT_OK(rig.job().Flush());
      rig.Meet();
    }
    rig.MeetIdle();
    if (rig.rank() == 0) {
      EXPECT_FAILS(Receive<Word>(rig.world(), Rank(1), Tag()), kUnavailable);
    }
  });
}

TEST_P(DroppedGroups, GiveTheUnexpectedBudgetBack) {
  Run(2, {.unexpected_budget = 100'000, .seeds = 3}, [](Rig& rig) {
    for (int cycle = 0; cycle < 100; ++cycle) {
      Group group = PairOf(rig.world());
      if (rig.rank() == 0) {
        ASSERT_OK(Send(group, rig.peer(), Tag(), Pattern(0, 500)));
        ASSERT_OK(SendToHandler(group, rig.peer(), "h", Pattern(0, 500)));
        ASSERT_OK(SendToAll(group, Tag(), Pattern(0, 500)));
      }
      ASSERT_OK(Barrier(rig.world()));
    }
    EXPECT_EQ(rig.counts().unexpected, 0U);
    rig.Meet();
  });
}

}  // namespace
}  // namespace pcomm::suite
