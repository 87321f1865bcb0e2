#include "pcomm/channel/sender_protocol.h"

#include "absl/status/status.h"
#include "gtest/gtest.h"
#include "pcomm/channel/frames.h"
#include "testing/suite/matchers.h"

namespace pcomm::internal {
namespace {

const absl::Status& Closed() {
  static const auto* const status =
      new absl::Status(absl::AbortedError("closed"));
  return *status;
}

TEST(SenderProtocolTest, ASharedRingEndsAtOnceAndOnlyOnce) {
  SenderProtocol protocol(/*is_shared=*/true);
  EXPECT_TRUE(protocol.End(Ending::kClosed).send_end);
  EXPECT_FALSE(protocol.End(Ending::kDropped).send_end);
  EXPECT_EQ(protocol.ending(), Ending::kClosed);
  EXPECT_FALSE(protocol.OnGrant().send_end);
  EXPECT_EQ(protocol.OnRelease().offence, "");
  EXPECT_TRUE(protocol.released());
}

TEST(SenderProtocolTest, TheEndOfAStagedRingWaitsForTheGrant) {
  SenderProtocol protocol(/*is_shared=*/false);
  EXPECT_FALSE(protocol.End(Ending::kClosed).send_end);
  EXPECT_TRUE(protocol.owes_end());
  EXPECT_TRUE(protocol.OnGrant().send_end);
  EXPECT_FALSE(protocol.owes_end());
}

TEST(SenderProtocolTest, ARefusalLosesAllMessagesAndFreesTheMemory) {
  SenderProtocol protocol(/*is_shared=*/false);
  EXPECT_FALSE(
      protocol.OnRefuse(absl::ResourceExhaustedError("full"), 3).send_end);
  EXPECT_FAILS(protocol.failure(), kResourceExhausted, "3 of the messages");
  EXPECT_TRUE(protocol.has_lost_messages());
  EXPECT_TRUE(protocol.released());
}

TEST(SenderProtocolTest, AReceiverThatClosesTurnsMessagesDownButLosesNone) {
  SenderProtocol protocol(/*is_shared=*/true);
  EXPECT_TRUE(protocol.OnStop(Closed(), /*sent=*/5, /*received=*/2).send_end);
  EXPECT_EQ(protocol.received(), 2);
  EXPECT_FALSE(protocol.has_lost_messages());
}

TEST(SenderProtocolTest, ALostPeerHasNotReleasedTheMemory) {
  SenderProtocol protocol(/*is_shared=*/true);
  protocol.OnLost(absl::UnavailableError("died"), /*sent=*/2, /*received=*/9);
  EXPECT_TRUE(protocol.concluded());
  EXPECT_FALSE(protocol.released());
  EXPECT_EQ(protocol.received(), 2);
  EXPECT_FALSE(protocol.owes_end());
}

TEST(SenderProtocolTest, FramesOutOfTurnAreOffences) {
  SenderProtocol protocol(/*is_shared=*/true);
  EXPECT_EQ(protocol.OnRelease().offence, "a release before the end");
  EXPECT_EQ(protocol.OnGrant().offence, "");
  EXPECT_EQ(protocol.OnGrant().offence, "a second grant");
  EXPECT_EQ(protocol.OnRefuse(Closed(), 0).offence, "a refusal after a grant");
}

TEST(SenderProtocolTest, NoSequenceOfEventsSendsTwoEndsOrOneToAPeerThatIsDone) {
  constexpr int kEvents = 6;
  constexpr int kSequences = kEvents * kEvents * kEvents * kEvents * kEvents;
  for (int sequence = 0; sequence < 2 * kSequences; ++sequence) {
    SenderProtocol protocol(/*is_shared=*/sequence >= kSequences);
    int ends = 0;
    for (int digits = sequence, step = 0; step < 5; ++step, digits /= kEvents) {
      const bool was_concluded = protocol.concluded();
      SenderProtocol::Actions actions;
      switch (digits % kEvents) {
        case 0:
          actions = protocol.End(Ending::kClosed);
          break;
        case 1:
          actions = protocol.OnGrant();
          break;
        case 2:
          actions = protocol.OnRefuse(Closed(), 1);
          break;
        case 3:
          actions = protocol.OnStop(Closed(), 1, 0);
          break;
        case 4:
          actions = protocol.OnRelease();
          break;
        default:
          protocol.OnLost(Closed(), 1, 0);
      }
      ends += actions.send_end ? 1 : 0;
      ASSERT_FALSE(was_concluded && actions.send_end) << sequence;
    }
    ASSERT_LE(ends, 1) << sequence;
  }
}

}  // namespace
}  // namespace pcomm::internal
