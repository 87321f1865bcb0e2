#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "pcomm/telemetry/traffic_counters.h"
#include "pcomm/telemetry/wait_description.h"
#include "testing/in_process.h"
#include "testing/suite/channel_ends.h"

namespace pcomm::suite {
namespace {

PCOMM_SUITE(Insight);

WaitOptions Briefly() { return {.timeout = absl::Milliseconds(3)}; }

TEST_P(Insight, TrafficIsCountedByChannelAndByPeer) {
  Run(2, [](Rig& rig) {
    WithChannel(
        {.capacity = 10},
        [](Rig& sender, Sender<Word>& out) {
          for (int i = 0; i < 200; ++i) ASSERT_OK(SendPattern(out, i, 10));
          ASSERT_OK(out.Grow(50));
          ASSERT_OK(SendPattern(out, 200, 50));
          ASSERT_OK(Send(sender.world(), Rank(1), Tag(), Pattern(0, 3)));
          ASSERT_OK(Send(sender.world(), Rank(1), Tag(), Pattern(1, 5000)));
        },
        [](Rig& receiver, Receiver<Word>& in) {
          for (int i = 0; i < 200; ++i) {
            ASSERT_OK(ReceivePattern(in, i, 10));
            if (i % 50 == 0) receiver.Sleep(absl::Milliseconds(5));
          }
          ASSERT_OK(ReceivePattern(in, 200, 50));
          ASSERT_OK(ReceivePattern(receiver.world(), Rank(0), Tag(), 0, 3));
          ASSERT_OK(ReceivePattern(receiver.world(), Rank(0), Tag(), 1, 5000));
        })(rig);
    ASSERT_OK_AND_ASSIGN(const Traffic traffic, rig.job().CountTraffic());
    const auto side = rig.rank() == 0 ? &Flow::sent : &Flow::received;
    ASSERT_EQ(traffic.channels.size(), 2);
    const Flow& tagged = traffic.channels[0];
    const Flow& data = traffic.channels[1];
    EXPECT_EQ(tagged.channel, "(tagged)");
    EXPECT_EQ((tagged.*side).messages, 2);
    EXPECT_EQ((tagged.*side).bytes, 5003 * sizeof(Word));
    EXPECT_EQ(data.channel, "data");
    EXPECT_EQ(data.carrier, rig.setup().carrier);
    EXPECT_EQ((data.*side).messages, 201);
    EXPECT_EQ((data.*side).bytes, 2050 * sizeof(Word));
    EXPECT_EQ((data.*side).wire_bytes, (data.*side).bytes);
    EXPECT_EQ(data.sent.stalled > absl::ZeroDuration(), rig.rank() == 0);
    ASSERT_EQ(traffic.peers.size(), 1);
    EXPECT_EQ(traffic.peers[0].peer, rig.peer());
    EXPECT_EQ((traffic.peers[0].*side).messages, 203);
  });
}

TEST_P(Insight, ATimeoutNamesWhatCameInstead) {
  Run(2, [](Rig& rig) {
    Group& world = rig.world();
    if (rig.rank() == 1) {
      ASSERT_OK_AND_ASSIGN(auto out,
                           world.OpenSender<Word>(Rank(0), "East", {}));
      ASSERT_OK(out.Flush());
      ASSERT_OK(Send(world, Rank(0), Tag(6), Pattern(0, 1)));
      ASSERT_OK(Send(world, Rank(0), Tag(7), Pattern(1, 1)));
      return rig.Meet();
    }
    ASSERT_OK(ReceivePattern(world, Rank(1), Tag(7), 1, 1));
    EXPECT_FAILS(Receive<Word>(world, Rank(1), Tag(5), Briefly()),
                 kDeadlineExceeded, "with tag 5",
                 "one has come from rank 1 with tag 6");
    ASSERT_OK_AND_ASSIGN(auto in, world.OpenReceiver<Word>(Rank(1), "east"));
    EXPECT_FAILS(in.Receive(Briefly()), kDeadlineExceeded, "'east' from rank 1",
                 "rank 1 opened 'East'");
    EXPECT_FAILS(world.Accept<Word>("EAST", Briefly()), kDeadlineExceeded,
                 "rank 1 opened 'East'");
    WaitSet set;
    ASSERT_OK(set.Add(in, 0));
    EXPECT_FAILS(set.Wait(Briefly()), kDeadlineExceeded, "opened 'East'");
    rig.Meet();
  });
}

TEST(StandardErrorTest, TellsOfALongWaitOnceAndOfTheTrafficOnRequest) {
  ASSERT_OK_AND_ASSIGN(
      std::vector<Job> jobs,
      testing::JoinInProcess(
          2, {.explain_after = absl::Milliseconds(1), .summary = true}));
  ASSERT_OK_AND_ASSIGN(auto out, jobs[1].world().OpenSender<Word>(
                                     Rank(0), "East", {.capacity = 3}));
  ASSERT_OK(SendPattern(out, 0, 3));
  ASSERT_OK_AND_ASSIGN(auto in,
                       jobs[0].world().OpenReceiver<Word>(Rank(1), "east"));
  EXPECT_FAILS(in.Receive({.timeout = absl::ZeroDuration()}),
               kDeadlineExceeded);
  ::testing::internal::CaptureStderr();
  EXPECT_FAILS(in.Receive({.timeout = absl::Milliseconds(500)}),
               kDeadlineExceeded);
  EXPECT_EQ(::testing::internal::GetCapturedStderr(),
            "pcomm: after 1ms, rank 0 waits on channel 'east' from rank 1, "
            "which has not opened it; rank 1 opened 'East'\n");

  ::testing::internal::CaptureStderr();
  EXPECT_OK(std::move(jobs[1]).Leave());
  const std::string summary = ::testing::internal::GetCapturedStderr();
  EXPECT_TRUE(absl::StrContains(
      summary,
      "1 -> 0    shm                  1             24             24"))
      << summary;
}

TEST(StandardErrorTest, ALongWaitNamesItsCallItsGroupAndItsSpans) {
  ASSERT_OK_AND_ASSIGN(
      std::vector<Job> jobs,
      testing::JoinInProcess(4, {.explain_after = absl::Milliseconds(1)}));
  ASSERT_OK_AND_ASSIGN(Group group, jobs[0].world().Subgroup(std::vector{
                                        Rank(0), Rank(1), Rank(3)}));
  const WaitOptions wait = {.timeout = absl::Milliseconds(300)};
  std::vector<double> values(4);
  const TraceSpan step(group, "step");
  ::testing::internal::CaptureStderr();
  {
    const TraceSpan inner(group, "a\nb");
    EXPECT_FAILS(ReceiveInto(group, Rank(2), Tag(5), values, wait),
                 kDeadlineExceeded);
  }
  EXPECT_EQ(
      ::testing::internal::GetCapturedStderr(),
      "pcomm: after 1ms, rank 0 waits for a message from rank 3 with tag 5, in "
      "ReceiveInto (32 bytes) on ranks 0-1, 3, within 'step' > 'a\\nb'\n");
  ::testing::internal::CaptureStderr();
  EXPECT_FAILS(AllReduce(jobs[0].world(), 1.5, Sum(), wait), kDeadlineExceeded);
  EXPECT_EQ(::testing::internal::GetCapturedStderr(),
            "pcomm: after 1ms, rank 0 waits for rank 1, in AllReduce of 1 "
            "float64 with Sum (8 bytes) on the world, within 'step'\n");
}

TEST(LedgerTest, FoldsClosedChannelsOnceItIsFull) {
  using internal::TrafficCounters;
  TrafficCounters ledger;
  for (size_t i = 0; i < 2 * TrafficCounters::kMostRows; ++i) {
    internal::CountMessage(
        TrafficCounters::Entry(ledger, 1, std::to_string(i)).sent(), 8);
  }
  const Traffic traffic = ledger.Read({}, [](int) { return "shm"; });
  EXPECT_EQ(traffic.channels.size(), TrafficCounters::kMostRows + 1);
  EXPECT_EQ(traffic.peers.at(0).sent.messages, 2 * TrafficCounters::kMostRows);
}

TEST(ExplainHangTest, FindsTheCycleBehindThoseThatOnlyWaitForIt) {
  std::vector<std::vector<internal::WaitDescription>> waits = {
      {{"for a", "", {4, 1}}},
      {{"for b", "why", {2}}},
      {{"for c", "", {3}}},
      {{"for d", "", {1}}},
      {}};
  EXPECT_EQ(internal::ExplainHang(waits),
            "rank 0 waits for a\nrank 1 waits for b; why\nrank 2 waits for c\n"
            "rank 3 waits for d\nrank 4 does not wait in pcomm\n"
            "the waits form a cycle: rank 1 -> rank 2 -> rank 3 -> rank 1");
  waits[3][0].peers = {4};
  EXPECT_FALSE(absl::StrContains(internal::ExplainHang(waits), "cycle"));
}

}  // namespace
}  // namespace pcomm::suite
