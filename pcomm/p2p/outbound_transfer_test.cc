#include "pcomm/p2p/outbound_transfer.h"

#include <optional>

#include "gtest/gtest.h"

namespace pcomm::internal {
namespace {

using Action = OutboundTransfer::Action;

OutboundTransfer Announced() {
  OutboundTransfer transfer;
  transfer.Announce();
  return transfer;
}

TEST(OutboundTransferTest, SendsItsDataOnceItIsCleared) {
  OutboundTransfer transfer = Announced();
  EXPECT_EQ(transfer.OnClearToSend(/*is_exposure=*/false), Action::kSendData);
  transfer.Finish();
  EXPECT_EQ(transfer.Withdraw(/*may_resume=*/true), std::nullopt);
  EXPECT_EQ(transfer.OnClosed(Outcome::kReceived, false), Action::kEnd);
}

TEST(OutboundTransferTest,
     AWithdrawalIsToldOnceAndOnlyToAReceiverThatKnowsOfIt) {
  EXPECT_EQ(OutboundTransfer().Withdraw(false), std::nullopt);
  OutboundTransfer transfer = Announced();
  EXPECT_EQ(transfer.Withdraw(false), Withdrawal::kUnsent);
  EXPECT_EQ(transfer.Withdraw(false), std::nullopt);
  EXPECT_EQ(transfer.OnClearToSend(false), Action::kNone);
  EXPECT_EQ(transfer.OnResume(), Action::kReject);
}

TEST(OutboundTransferTest, ResumesOnceAndOnlyIfNoDataWasSent) {
  OutboundTransfer unsent = Announced();
  EXPECT_EQ(unsent.Withdraw(/*may_resume=*/true), Withdrawal::kMayResume);
  EXPECT_EQ(unsent.OnClearToSend(false), Action::kNone);
  EXPECT_EQ(unsent.OnResume(), Action::kSendData);
  EXPECT_EQ(unsent.OnResume(), Action::kReject);

  OutboundTransfer begun = Announced();
  EXPECT_EQ(begun.OnClearToSend(false), Action::kSendData);
  begun.NoteDataSent();
  EXPECT_EQ(begun.Withdraw(/*may_resume=*/true), Withdrawal::kBegun);
  EXPECT_EQ(begun.OnResume(), Action::kReject);
}

TEST(OutboundTransferTest, ADeclinedAnswerWaitsAgainUnlessItWasWithdrawn) {
  OutboundTransfer transfer = Announced();
  EXPECT_EQ(transfer.OnClosed(Outcome::kDeclined, true), Action::kRequeue);
  transfer.Announce();
  EXPECT_EQ(transfer.Withdraw(false), Withdrawal::kUnsent);
  EXPECT_EQ(transfer.OnClosed(Outcome::kDeclined, true), Action::kEnd);
}

TEST(OutboundTransferTest, RejectsAnswersOutOfTurn) {
  EXPECT_EQ(OutboundTransfer().OnClearToSend(false), Action::kReject);
  EXPECT_EQ(OutboundTransfer().OnClosed(Outcome::kReceived, false),
            Action::kReject);
  EXPECT_EQ(Announced().OnClosed(Outcome::kDeclined, false), Action::kReject);
  OutboundTransfer transfer = Announced();
  EXPECT_EQ(transfer.OnClearToSend(false), Action::kSendData);
  EXPECT_EQ(transfer.OnClearToSend(false), Action::kReject);
}

}  // namespace
}  // namespace pcomm::internal
