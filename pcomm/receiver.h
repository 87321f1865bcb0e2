// The receiving end of a channel.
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

#include "absl/base/optimization.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/access.h"
#include "pcomm/base/options.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/handles.h"
#include "pcomm/message.h"
#include "pcomm/plain_data.h"
#include "pcomm/ring/port.h"

namespace pcomm {

// Made by Group::OpenReceiver, Accept or IssueTicket. Dropped without Close,
// its sender's next calls fail with Aborted.
template <typename T, typename Header = NoHeader>
class [[nodiscard]] Receiver {
 public:
  Receiver(Receiver&& other) noexcept
      : state_(std::move(other.state_)),
        port_(std::exchange(other.port_, nullptr)) {}
  Receiver& operator=(Receiver other) noexcept {
    std::swap(state_, other.state_);
    std::swap(port_, other.port_);
    return *this;
  }

  // Empty while a ticket is not redeemed, and once closed or moved from.
  std::optional<Rank> peer() const {
    const std::optional<int> rank = internal::PeerOf(state_.get());
    return rank ? std::optional(Rank(*rank)) : std::nullopt;
  }

  // Waits for the next message. After the last whole one it fails: with
  // OutOfRange if the sender closed, Aborted if it was dropped, and Unavailable
  // if its rank is gone. Fails with FailedPrecondition if every slot is held as
  // a Message, since no wait could end that.
  absl::StatusOr<Message<T, Header>> Receive(const WaitOptions& wait = {}) {
    internal::Delivery delivery;
    if (!TryTake(delivery)) PCOMM_RETURN_IF_ERROR(Take(&wait, delivery));
    return internal::Access::Make<Message<T, Header>>(delivery);
  }

  // Empty if no message has come.
  absl::StatusOr<std::optional<Message<T, Header>>> TryReceive() {
    internal::Delivery delivery;
    if (!TryTake(delivery)) PCOMM_RETURN_IF_ERROR(Take(nullptr, delivery));
    if (delivery.port == nullptr) return std::nullopt;
    return internal::Access::Make<Message<T, Header>>(delivery);
  }

  // Says that other threads drop this channel's messages, so that Receive waits
  // for them when every slot is held.
  void FeedOtherThreads() { internal::FeedOtherThreads(state_.get()); }

  // The sender's next calls fail with OutOfRange. Messages not yet received are
  // discarded; those held stay valid. Does not wait, and frees the name.
  absl::Status Close() && {
    port_ = nullptr;
    return internal::Close(std::move(state_));
  }

 private:
  friend struct internal::Access;
  explicit Receiver(internal::Handle<internal::ReceiveChannel> state)
      : state_(std::move(state)) {}

  bool TryTake(internal::Delivery& delivery) {
    return ABSL_PREDICT_TRUE(port_ != nullptr) && port_->TryTake(delivery);
  }
  absl::Status Take(const WaitOptions* wait, internal::Delivery& delivery) {
    internal::Delivery taken;  // So that `delivery` can stay in registers.
    absl::Status status = internal::Receive(state_.get(), wait, port_, taken);
    delivery = taken;
    return status;
  }

  internal::Handle<internal::ReceiveChannel> state_;
  internal::ReaderPort* port_ = nullptr;
};

}  // namespace pcomm

#endif  // PCOMM_RECEIVER_H_
