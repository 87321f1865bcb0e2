#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "testing/sim/simulator.h"
#include "testing/suite/pattern.h"
#include "testing/suite/rig.h"

namespace pcomm::suite {
namespace {

PCOMM_SUITE(Multicast);

using Fan = MulticastSender<Word, int>;

absl::Status Spread(Fan& out, int message, size_t count) {
  PCOMM_ASSIGN_OR_RETURN(auto loan, out.Reserve());
  loan.header() = message;
  Fill(loan.span().first(count), message);
  return std::move(loan).Send(count);
}

TEST_P(Multicast, ReachesAllInOrderPastAHeldMessage) {
  Run(5, {.seeds = 10}, [](Rig& rig) {
    if (rig.rank() == 1) {
      EXPECT_FAILS(OpenMulticastReceiver<Word>(rig.world(), Rank(1), "m"),
                   kInvalidArgument);
      ASSERT_OK_AND_ASSIGN(Fan out, OpenMulticastSender<Word, int>(
                                        rig.world(), "m", {.capacity = 3000}));
      {
        ASSERT_OK_AND_ASSIGN(auto loan, out.Reserve());
        EXPECT_FAILS(out.Reserve(), kFailedPrecondition, "one Loan");
        EXPECT_FAILS(std::move(loan).Send(3001), kInvalidArgument, "3000");
      }
      for (int i = 0; i <= 30; ++i) ASSERT_OK(Spread(out, i, 3000 - i * 100));
      EXPECT_OK(std::move(out).Close());
      return;
    }
    ASSERT_OK_AND_ASSIGN(
        auto in, OpenMulticastReceiver<Word, int>(rig.world(), Rank(1), "m"));
    ASSERT_OK_AND_ASSIGN(const auto first, in.Receive());
    for (int i = 1; i <= 30; ++i) {
      ASSERT_OK_AND_ASSIGN(const auto message, in.Receive());
      EXPECT_EQ(message.header(), i);
      ASSERT_OK(Verify(message.span(), i, 3000 - i * 100));
    }
    EXPECT_FAILS(in.Receive(), kOutOfRange);
    EXPECT_OK(Verify(first.span(), 0, 3000));
  });
}

TEST_P(Multicast, TheSlowestSetsThePaceAndItsDeathEndsIt) {
  Run(3, [](Rig& rig) {
    if (rig.rank() == 0) {
      ASSERT_OK_AND_ASSIGN(
          Fan out, OpenMulticastSender<Word, int>(rig.world(), "m",
                                                  {.capacity = 1, .depth = 1}));
      int sent = 0;
      absl::StatusOr<Loan<Word, int>> loan;
      while ((loan = out.Reserve({.timeout = absl::Milliseconds(20)})).ok()) {
        ASSERT_OK(std::move(*loan).Send(0));
        // A gateway holds one more than its readers.
        ASSERT_LE(++sent, 2);
      }
      EXPECT_FAILS(loan, kDeadlineExceeded, "freed no slot");
      rig.Meet();
      absl::Status status;
      while (status.ok()) status = Spread(out, 0, 0);
      EXPECT_FAILS(status, kUnavailable, "rank 2");
      return rig.Meet();
    }
    ASSERT_OK_AND_ASSIGN(
        auto in, OpenMulticastReceiver<Word, int>(rig.world(), Rank(0), "m"));
    if (rig.rank() == 2) {
      rig.Meet();
      return rig.Die();
    }
    while (in.Receive({.timeout = absl::Milliseconds(30)}).ok()) {
    }
    rig.Meet();
    rig.Meet();
  });
}

// A rank that waits prepares the free slots of the channels that it has sent on
// lately. With over 64 channels, those of a multicast are among them.
TEST_P(Multicast, AHeldMessageStaysAsItIsBesideManyBusyChannels) {
  using Wide = std::array<Word, 8>;
  Run(2, {.seeds = 2}, [](Rig& rig) {
    Group& world = rig.world();
    std::vector<Sender<Word>> outs;
    std::vector<Receiver<Word>> ins;
    for (int i = 0; i < 64; ++i) {
      const std::string name = std::to_string(i);
      outs.push_back(
          *world.OpenSender<Word>(rig.peer(), name, {.capacity = 1}));
      ins.push_back(*world.OpenReceiver<Word>(rig.peer(), name));
    }
    const auto exchange = [&] {
      for (size_t i = 0; i < outs.size(); ++i) {
        ASSERT_OK(SendPattern(outs[i], 0, 1));
        ASSERT_OK(ReceivePattern(ins[i], 0, 1));
      }
    };
    exchange();
    constexpr Word kSteps = 8;
    if (rig.rank() == 0) {
      ASSERT_OK_AND_ASSIGN(
          auto out, OpenMulticastSender<Wide>(world, "m", {.capacity = 1}));
      for (Word step = 0; step < kSteps; ++step) {
        ASSERT_OK_AND_ASSIGN(auto loan, out.Reserve());
        loan.span()[0].fill(step);
        ASSERT_OK(std::move(loan).Send(1));
        exchange();
      }
      return rig.Meet();
    }
    ASSERT_OK_AND_ASSIGN(auto in,
                         OpenMulticastReceiver<Wide>(world, Rank(0), "m"));
    std::optional<Message<Wide>> held;
    for (Word step = 0; step < kSteps; ++step) {
      ASSERT_OK_AND_ASSIGN(auto message, in.Receive());
      if (held) {
        EXPECT_EQ(held->span()[0][0], step - 1);
      }
      held = std::move(message);
      exchange();
    }
    rig.Meet();
  });
}

TEST_P(Multicast, AHandlerMaySendWhileTheSenderFlushes) {
  Run(2, [](Rig& rig) {
    if (rig.rank() == 1) {
      rig.MeetIdle();
      return rig.Meet();
    }
    Group& world = rig.world();
    ASSERT_OK_AND_ASSIGN(
        Fan out, OpenMulticastSender<Word, int>(world, "m", {.capacity = 1}));
    bool was_answered = false;
    ASSERT_OK_AND_ASSIGN(
        const Handler handler,
        RegisterHandler<Word>(world, "h", [&](auto /*message*/) {
          was_answered = out.TryReserve().ok();
        }));
    ASSERT_OK(SendToHandler(world, world.rank(), "h", Pattern(0, 1)));
    while (!was_answered) {
      ASSERT_TRUE(EXPECT_FAILS(out.Flush({.timeout = absl::Milliseconds(5)}),
                               kDeadlineExceeded));
    }
    rig.MeetIdle();
    rig.Meet();
  });
}

TEST_P(Multicast, MessagesToAllAreReceivedLikeAnyOther) {
  Run(5, {.seeds = 10}, [](Rig& rig) {
    if (rig.rank() == 1) return;
    ASSERT_OK_AND_ASSIGN(
        Group group,
        rig.world().Subgroup({{Rank(4), Rank(0), Rank(3), Rank(2)}}));
    if (group.rank() == Rank(2)) {
      ASSERT_OK(SendToAllHandlers(group, "h", Pattern(7, 3)));
      for (int i = 0; i < 3; ++i) {
        ASSERT_OK(SendToAll(group, Tag(i), Pattern(i, i * 1000)));
      }
      return;
    }
    int calls = 0;
    ASSERT_OK_AND_ASSIGN(const Handler handler,
                         RegisterHandler<Word>(group, "h", [&](auto in) {
                           EXPECT_EQ(in->header().source, Rank(2));
                           calls += EXPECT_OK(Verify(in->span(), 7, 3));
                         }));
    for (int i = 0; i < 3; ++i) {
      ASSERT_OK(ReceivePattern(group, Rank(2), kAnyTag, i, i * 1000));
    }
    EXPECT_OK(rig.job().Poll());
    EXPECT_EQ(calls, 1);
  });
}

TEST_P(Multicast, AMessageToAllNamesAMemberThatIsGone) {
  Run(4, [](Rig& rig) {
    if (rig.rank() == 3) return rig.Die();
    rig.Meet();
    if (rig.rank() == 0) {
      EXPECT_FAILS(SendToAll(rig.world(), Tag(), Pattern(0, 1)), kUnavailable,
                   "rank 3");
    }
    rig.Meet();
  });
}

TEST(MulticastCounts, EachMessageEntersEachHostOnce) {
  constexpr size_t kCount = 10'000;
  constexpr int kMessages = 3;
  ASSERT_OK_AND_ASSIGN(
      const testing::SimulationReport report,
      testing::Simulate(
          {.ranks = 64, .hosts = 8}, [](Job& job) -> absl::Status {
            if (job.world().rank() == Rank(5)) {
              PCOMM_ASSIGN_OR_RETURN(
                  Fan out, OpenMulticastSender<Word, int>(
                               job.world(), "m", {.capacity = kCount}));
              for (int i = 0; i < kMessages; ++i) {
                PCOMM_RETURN_IF_ERROR(Spread(out, i, kCount));
              }
              return absl::OkStatus();
            }
            PCOMM_ASSIGN_OR_RETURN(auto in, OpenMulticastReceiver<Word, int>(
                                                job.world(), Rank(5), "m"));
            for (int i = 0; i < kMessages; ++i) {
              PCOMM_ASSIGN_OR_RETURN(const auto message, in.Receive());
              PCOMM_RETURN_IF_ERROR(Verify(message.span(), i, kCount));
            }
            return absl::OkStatus();
          }));
  const uint64_t one_crossing = kMessages * kCount * sizeof(Word);
  EXPECT_EQ(std::reduce(report.bytes_sent.begin(), report.bytes_sent.end()) /
                one_crossing,
            7);
  EXPECT_EQ(std::ranges::max(report.bytes_sent) / one_crossing, 2);
}

TEST_P(Multicast,
       AMemberThatTakesNoMessageToAllStillSeesItsOriginDropTheGroup) {
  Run(3, {.unexpected_budget = 0}, [](Rig& rig) {
    ASSERT_OK_AND_ASSIGN(
        std::optional<Group> group,
        rig.world().Subgroup(std::array{Rank(0), Rank(1), Rank(2)}));
    if (rig.rank() > 0) {
      EXPECT_FAILS(Receive<Word>(*group, Rank(0), Tag(1)), kAborted, "dropped");
      return rig.Meet();
    }
    // The others keep their answers back once they are over their budgets.
    while (SendToAll(*group, Tag(), Pattern(0, 1000),
                     {.timeout = absl::Milliseconds(50)})
               .ok()) {
    }
    group.reset();
    rig.Meet();
  });
}

TEST_P(Multicast, AMemberThatIsSlowToLeaveHoldsUpNoMessageToAll) {
  Run(2, [](Rig& rig) {
    Group& world = rig.world();
    constexpr size_t kCount = 20'000;
    if (rig.rank() == 1) {
      // Its Leave has to wait until rank 0 takes this.
      ASSERT_OK_AND_ASSIGN(auto out, world.OpenSender<Word>(Rank(0), "x", {1}));
      const auto send = StartSend(world, Rank(0), Tag(),
                                  PatternRegion(world, 0, kCount).value());
      EXPECT_OK(rig.Leave());
      return;
    }
    ASSERT_OK_AND_ASSIGN(auto in, world.OpenReceiver<Word>(Rank(1), "x"));
    EXPECT_FAILS(in.Receive(), kOutOfRange);
    EXPECT_FAILS(SendToAll(world, Tag(), Pattern(1, 1)), kUnavailable,
                 "rank 1 is leaving");
    EXPECT_OK(ReceivePattern(world, Rank(1), Tag(), 0, kCount));
  });
}

}  // namespace
}  // namespace pcomm::suite
