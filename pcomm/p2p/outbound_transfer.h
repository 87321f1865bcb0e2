// This is the state machine of a transfer's sender in protocol.h. It does no
// I/O: each event returns what the caller has to do.
//
//            Announce             ClearToSend             Finish
//   waiting ---------> announced ------------> streaming -------> finished
//      ^                 |   |                     |                  |
//      +-----------------+   +---------------------+------------------+
//       Closed: declined                      Closed: the end
//
// From announced until finished, it can also be withdrawn, and then sends no
// data unless it is resumed.

#ifndef PCOMM_P2P_OUTBOUND_TRANSFER_H_
#define PCOMM_P2P_OUTBOUND_TRANSFER_H_

#include <cstdint>
#include <optional>
#include <utility>

#include "pcomm/base/assertion.h"
#include "pcomm/p2p/protocol.h"

namespace pcomm::internal {

class OutboundTransfer {
 public:
  enum class Stage : uint8_t { kWaiting, kAnnounced, kStreaming, kFinished };

  enum class Action {
    kNone,
    kSendData,
    kRequeue,  // The message waits in the backlog again.
    kEnd,
    kReject,  // The peer has broken the protocol.
  };

  Stage stage() const { return stage_; }
  bool withdrawn() const { return withdrawn_; }
  bool has_begun() const { return has_begun_; }

  // These three record what the sender has done.

  void Announce() {
    PCOMM_ASSERT(stage_ == Stage::kWaiting);
    stage_ = Stage::kAnnounced;
  }

  void NoteDataSent() {
    PCOMM_ASSERT(!withdrawn_);
    has_begun_ = true;
  }

  void Finish() {
    PCOMM_ASSERT(stage_ == Stage::kStreaming && !withdrawn_);
    stage_ = Stage::kFinished;
  }

  // Records that the receiver has copied all of the data by itself.
  void NoteTaken() {
    PCOMM_ASSERT(stage_ == Stage::kAnnounced && !withdrawn_);
    stage_ = Stage::kFinished;
  }

  // Returns what to tell the receiver. That is nothing if it has not heard of
  // the transfer, has been told before, or has been sent all of the data.
  std::optional<Withdrawal::Stage> Withdraw(bool may_resume) {
    if (stage_ == Stage::kFinished || std::exchange(withdrawn_, true) ||
        stage_ == Stage::kWaiting) {
      return std::nullopt;
    }
    may_resume_ = may_resume && !has_begun_;
    if (has_begun_) return Withdrawal::kBegun;
    return may_resume ? Withdrawal::kMayResume : Withdrawal::kUnsent;
  }

  // An exposure has no data to send, and so stays announced.
  Action OnClearToSend(bool is_exposure) {
    if (stage_ != Stage::kAnnounced) return Action::kReject;
    if (is_exposure) return Action::kNone;
    stage_ = Stage::kStreaming;
    return withdrawn_ ? Action::kNone : Action::kSendData;
  }

  Action OnResume() {
    if (!std::exchange(may_resume_, false)) return Action::kReject;
    withdrawn_ = false;
    return stage_ == Stage::kStreaming ? Action::kSendData : Action::kNone;
  }

  Action OnClosed(Outcome outcome, bool answers_ask) {
    if (stage_ == Stage::kWaiting) return Action::kReject;
    if (outcome != Outcome::kDeclined) return Action::kEnd;
    if (!answers_ask) return Action::kReject;
    if (withdrawn_) return Action::kEnd;
    stage_ = Stage::kWaiting;
    return Action::kRequeue;
  }

 private:
  Stage stage_ = Stage::kWaiting;
  bool withdrawn_ = false;
  bool may_resume_ = false;
  bool has_begun_ = false;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_OUTBOUND_TRANSFER_H_
