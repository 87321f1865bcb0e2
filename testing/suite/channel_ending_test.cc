#include <optional>
#include <utility>

#include "testing/suite/channel_ends.h"

namespace pcomm::suite {
namespace {

PCOMM_SUITE(Ending);

using Out = Sender<Word>;
using In = Receiver<Word>;

absl::Status SendUntilFailure(Out& out) {
  while (true) PCOMM_RETURN_IF_ERROR(SendPattern(out, 0, 1));
}

TEST_P(Ending, ADroppedSenderIsDrainedAndThenAborted) {
  Run(2, WithChannel(
             {.capacity = 3},
             [](Rig&, Out& out) { EXPECT_OK(SendPattern(out, 0, 3)); },
             [](Rig&, In& in) {
               EXPECT_OK(ReceivePattern(in, 0, 3));
               EXPECT_FAILS(in.Receive(), kAborted, "dropped without Close");
               EXPECT_FAILS(in.TryReceive(), kAborted);
             }));
}

TEST_P(Ending, ASenderMayCloseBeforeTheGrant) {
  Run(2, [](Rig& rig) {
    if (rig.rank() == 1) rig.MeetIdle();
    WithChannel(
        {.capacity = 3},
        [](Rig& sender, Out& out) {
          EXPECT_OK(SendPattern(out, 0, 3));
          EXPECT_OK(std::move(out).Close());
          sender.MeetIdle();
        },
        [](Rig&, In& in) {
          EXPECT_OK(ReceivePattern(in, 0, 3));
          EXPECT_FAILS(in.Receive(), kOutOfRange);
        })(rig);
  });
}

TEST_P(Ending, AReceiverMayCloseBeforeItsSenderOpens) {
  Run(2, [](Rig& rig) {
    if (rig.rank() == 0) rig.Meet();
    WithChannel(
        {.capacity = 1},
        [](Rig& sender, Out& out) {
          EXPECT_FAILS(SendUntilFailure(out), kOutOfRange,
                       "receiver has closed");
          sender.Meet();
        },
        [](Rig& receiver, In& in) {
          EXPECT_OK(std::move(in).Close());
          receiver.Meet();
          receiver.Meet();
        })(rig);
  });
}

TEST_P(Ending, ADroppedReceiverAbortsItsSender) {
  Run(2, WithChannel(
             {.capacity = 1},
             [](Rig&, Out& out) {
               EXPECT_FAILS(SendUntilFailure(out), kAborted, "to rank 1");
             },
             [](Rig&, In& in) { EXPECT_OK(ReceivePattern(in, 0, 1)); }));
}

TEST_P(Ending, CloseSucceedsAfterAReceiverThatHadAllItWanted) {
  Run(2, WithChannel(
             {.capacity = 1},
             [](Rig& rig, Out& out) {
               EXPECT_OK(SendPattern(out, 0, 1));
               rig.Meet();
               EXPECT_OK(rig.job().Poll());
               EXPECT_OK(std::move(out).Close());
             },
             [](Rig&, In& in) { EXPECT_OK(ReceivePattern(in, 0, 1)); }));
}

TEST_P(Ending, ABusySenderLearnsThatAReceiverWhoLeftHadEverything) {
  Run(2, WithChannel(
             {.capacity = 1},
             [](Rig& rig, Out& out) {
               ASSERT_OK(SendPattern(out, 0, 1));
               ASSERT_OK(out.Flush());
               rig.MeetIdle();
               EXPECT_OK(std::move(out).Close());
             },
             [](Rig& rig, In& in) {
               EXPECT_OK(ReceivePattern(in, 0, 1));
               EXPECT_OK(rig.Leave());
             }));
}

TEST_P(Ending, LeaveClosesAllAndDeliversWithoutWaitingForTheReader) {
  Run(2, WithChannel(
             {.capacity = 50'000},
             [](Rig& rig, Out& out) {
               for (int i = 0; i < 2; ++i) {
                 ASSERT_OK(SendPattern(out, i, 50'000));
               }
               EXPECT_OK(rig.Leave());
               EXPECT_FAILS(out.Reserve(), kFailedPrecondition, "has left");
               EXPECT_FAILS(rig.world().OpenSender<Word>(Rank(1), "late", {}),
                            kFailedPrecondition, "has left");
             },
             [](Rig& rig, In& in) {
               rig.Meet();
               for (int i = 0; i < 2; ++i) {
                 ASSERT_OK(ReceivePattern(in, i, 50'000));
               }
               EXPECT_FAILS(in.Receive(), kOutOfRange);
             }));
}

TEST_P(Ending, MessagesForARankThatLeftUnawareAreReportedAsLost) {
  Run(2, [](Rig& rig) {
    if (rig.rank() == 1) return rig.Meet();
    ASSERT_OK_AND_ASSIGN(Out out, rig.world().OpenSender<Word>(
                                      Rank(1), "data", {.capacity = 1}));
    ASSERT_OK(SendPattern(out, 0, 1));
    ASSERT_OK_AND_ASSIGN(In never,
                         rig.world().OpenReceiver<Word>(Rank(1), "x"));
    rig.Meet();
    EXPECT_FAILS(never.Receive(), kUnavailable, "rank 1 has left");
    EXPECT_FAILS(rig.Leave(), kDataLoss, "'data'", "1 of the messages");
  });
}

TEST_P(Ending, HandlesOutliveEachOtherAndTheJob) {
  Run(2, [](Rig& rig) {
    std::optional<Loan<Word>> loan;
    std::optional<Message<Word>> message;
    {
      Group& world = rig.world();
      ASSERT_OK_AND_ASSIGN(
          Out out, world.OpenSender<Word>(rig.peer(), "x", {.capacity = 600}));
      ASSERT_OK_AND_ASSIGN(In in, world.OpenReceiver<Word>(rig.peer(), "x"));
      ASSERT_OK(SendPattern(out, 3, 600));
      ASSERT_OK_AND_ASSIGN(loan, out.Reserve());
      ASSERT_OK_AND_ASSIGN(message, in.Receive());
      rig.Meet();
    }
    EXPECT_OK(rig.Leave());
    {
      const Job gone = std::move(rig.job());
    }
    EXPECT_OK(Verify(message->span(), 3, 600));
    Fill(loan->span(), 4);
    EXPECT_FAILS(std::move(*loan).Send(1), kFailedPrecondition);
  });
}

TEST_P(Ending, ADeadSenderIsAnErrorAfterItsWholeMessages) {
  Run(2, WithChannel(
             {.capacity = 1000, .depth = 4},
             [](Rig& rig, Out& out) {
               for (int i = 0; i < 3; ++i) ASSERT_OK(SendPattern(out, i, 1000));
               ASSERT_OK(out.Flush());
               rig.Meet();
               ASSERT_OK_AND_ASSIGN(Loan<Word> unsent, out.Reserve());
               Fill(unsent.span().first(500), 3);
               rig.Die();
             },
             [](Rig& rig, In& in) {
               rig.Meet();
               rig.MeetIdle();
               for (int i = 0; i < 3; ++i) {
                 ASSERT_OK(ReceivePattern(in, i, 1000));
               }
               EXPECT_FAILS(in.Receive(), kUnavailable, "rank 0 has failed");
             }));
}

TEST_P(Ending, AReceiverSurvivesMessagesThatItCannotAcknowledge) {
  constexpr int kMessages = 8;
  Run(2, WithChannel(
             {.capacity = 1, .depth = kMessages},
             [](Rig& rig, Out& out) {
               ASSERT_OK(out.Flush());
               rig.Meet();
               rig.MeetIdle();
               for (int i = 0; i < kMessages; ++i) {
                 ASSERT_OK(SendPattern(out, i, 1));
               }
               rig.Die();
             },
             [](Rig& rig, In& in) {
               rig.Meet();
               rig.MeetIdle();
               rig.MeetIdle();
               rig.Sleep(absl::Milliseconds(20));
               absl::Status status;
               for (int i = 0; status.ok(); ++i) {
                 status = ReceivePattern(in, i, 1);
               }
               EXPECT_FAILS(status, kUnavailable, "rank 0 has failed");
             }));
}

TEST_P(Ending, ADeadPeerEndsEveryKindOfWait) {
  Run(2, [](Rig& rig) {
    Group& world = rig.world();
    if (rig.rank() == 1) {
      rig.Meet();
      rig.Sleep(absl::Milliseconds(10));
      return rig.Die();
    }
    ASSERT_OK_AND_ASSIGN(Out out,
                         world.OpenSender<Word>(Rank(1), "x", {.capacity = 1}));
    ASSERT_OK_AND_ASSIGN(In in, world.OpenReceiver<Word>(Rank(1), "x"));
    ASSERT_OK_AND_ASSIGN(auto issued, world.IssueTicket<Word>({}));
    ASSERT_OK(out.Flush());
    rig.Meet();
    EXPECT_FAILS(SendUntilFailure(out), kUnavailable, "rank 1 has failed");
    EXPECT_FAILS(out.Flush(), kUnavailable);
    EXPECT_FAILS(out.Grow(9), kUnavailable);
    WaitSet set;
    ASSERT_OK(set.Add(in, 0));
    EXPECT_OK(set.Wait());
    EXPECT_FAILS(in.Receive(), kUnavailable);
    EXPECT_FAILS(issued.receiver.Receive(), kUnavailable);
    EXPECT_FAILS(world.Accept<Word>("y"), kUnavailable);
  });
}

TEST_P(Ending, SurvivorsGoOnWhenARankDiesBeforeAnyContact) {
  Run(3, [](Rig& rig) {
    if (rig.rank() == 2) return rig.Die();
    ASSERT_OK_AND_ASSIGN(In in, rig.world().OpenReceiver<Word>(Rank(2), "x"));
    EXPECT_FAILS(in.Receive(), kUnavailable, "rank 2");
    WithChannel(
        {.capacity = 1},
        [](Rig&, Out& out) { EXPECT_OK(SendPattern(out, 0, 1)); },
        [](Rig&, In& data) { EXPECT_OK(ReceivePattern(data, 0, 1)); })(rig);
  });
}

TEST_P(Ending, ADroppedJobCountsAsAFailure) {
  Run(2, WithChannel(
             {.capacity = 1},
             [](Rig& rig, Out& out) {
               ASSERT_OK(out.Flush());
               rig.Meet();
               rig.DropJob();
               rig.MeetIdle();
             },
             [](Rig& rig, In& in) {
               rig.Meet();
               EXPECT_FAILS(in.Receive(), kUnavailable, "rank 0 has failed");
               rig.Meet();
             }));
}

}  // namespace
}  // namespace pcomm::suite
