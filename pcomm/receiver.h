// A Receiver is the receiving end of a channel.
//
//   while (true) {
//     absl::StatusOr<pcomm::Message<double>> in = receiver.Receive();
//     if (absl::IsOutOfRange(in.status())) break;  // The sender has closed.
//     PCOMM_RETURN_IF_ERROR(in.status());
//     Unpack(in->span());
//   }
//
// A Receiver is used by one thread at a time.

#ifndef PCOMM_RECEIVER_H_
#define PCOMM_RECEIVER_H_

#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/access.h"
#include "pcomm/base/options.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/receiver.h"
#include "pcomm/message.h"
#include "pcomm/plain_data.h"

namespace pcomm {

// Group::OpenReceiver, Accept and IssueTicket make one. If it is dropped
// without Close, its sender's next calls fail with Aborted.
template <typename T, typename Header = NoHeader>
class [[nodiscard]] Receiver {
 public:
  Receiver(Receiver&&) noexcept = default;
  Receiver& operator=(Receiver&&) noexcept = default;

  // Returns nothing while a ticket is not redeemed, and once closed or moved
  // from.
  std::optional<Rank> peer() const { return internal::PeerOf(state_.get()); }

  // Waits for the next message. After the last whole one it fails: with
  // OutOfRange if the sender closed, Aborted if it was dropped, and Unavailable
  // if its rank is gone. Fails with FailedPrecondition if every slot is held as
  // a Message, since no wait could end that.
  [[gnu::always_inline]] absl::StatusOr<Message<T, Header>> Receive(
      const WaitOptions& wait = {}) {
    internal::Delivery delivery;
    PCOMM_RETURN_IF_ERROR(state_.Take(wait, delivery));
    return internal::Access::Make<Message<T, Header>>(
        internal::RawMessage(delivery));
  }

  // Returns nothing if no message has come.
  absl::StatusOr<std::optional<Message<T, Header>>> TryReceive() {
    internal::RawMessage message;
    PCOMM_RETURN_IF_ERROR(state_.Receive(internal::kDoNotWait, message));
    if (message.empty()) return std::nullopt;
    return internal::Access::Make<Message<T, Header>>(std::move(message));
  }

  // Says that other threads drop this channel's messages, so that Receive waits
  // for them when every slot is held.
  void FeedOtherThreads() { internal::FeedOtherThreads(state_.get()); }

  // The sender's next calls fail with OutOfRange. Messages not yet received are
  // discarded; those held stay valid. Does not wait, and frees the name.
  absl::Status Close() && { return internal::Close(state_.Release()); }

 private:
  friend struct internal::Access;
  explicit Receiver(internal::Handle<internal::ReceiverState> state)
      : state_(std::move(state)) {}

  internal::RawReceiver state_;
};

}  // namespace pcomm

#endif  // PCOMM_RECEIVER_H_
