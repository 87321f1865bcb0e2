// This is the untyped half of pcomm/receiver.h and pcomm/message.h, which have
// the contracts.
//
// RawReceiver and RawMessage are inline. While the ring's gate is open to the
// calling thread, they touch nothing but the ring. The functions above them are
// their cold paths.

#ifndef PCOMM_CORE_RECEIVER_H_
#define PCOMM_CORE_RECEIVER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "absl/base/optimization.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/options.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/channel/compression/coding.h"
#include "pcomm/channel/message_type.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/ticket.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/ring/port.h"

namespace pcomm::internal {

struct GroupState;
struct ReceiverState;
void Drop(ReceiverState* receiver);

absl::StatusOr<Handle<ReceiverState>> OpenReceiver(GroupState* group, Rank peer,
                                                   std::string_view name,
                                                   const MessageType& type);

// Returns null if no channel waits.
absl::StatusOr<Handle<ReceiverState>> Accept(GroupState* group,
                                             std::string_view name,
                                             const MessageType& type,
                                             const Deadline& deadline);

absl::StatusOr<Handle<ReceiverState>> IssueTicket(GroupState* group,
                                                  const MessageType& type,
                                                  const ChannelOptions& options,
                                                  TicketState& ticket);

std::optional<Rank> PeerOf(ReceiverState* receiver);
WaitTarget WaitTargetOf(ReceiverState* receiver);
void FeedOtherThreads(ReceiverState* receiver);

// Sets `port` to the ring in use, or to null, also on an error. That stays
// valid until the next such call. Leaves `delivery` as it is if no message has
// come.
absl::Status Receive(ReceiverState* receiver, const Deadline& deadline,
                     ReaderPort*& port, Delivery& delivery);

absl::Status Close(Handle<ReceiverState> receiver);

// Ends a message, after TryFree went as `handover` says.
void ReturnMessage(ReaderPort& port, uint32_t slot, Handover handover);

// Holds a message where it has arrived, or nothing.
class RawMessage {
 public:
  RawMessage() = default;
  explicit RawMessage(const Delivery& delivery) : delivery_(delivery) {}
  RawMessage(RawMessage&& other) noexcept : delivery_(other.delivery_) {
    other.delivery_.port = nullptr;
  }
  RawMessage& operator=(RawMessage other) noexcept {
    std::swap(delivery_, other.delivery_);
    return *this;
  }
  ~RawMessage() {
    if (empty()) return;
    const Handover handover = delivery_.port->TryFree(delivery_.slot);
    if (ABSL_PREDICT_FALSE(handover != Handover::kDone)) {
      ReturnMessage(*delivery_.port, delivery_.slot, handover);
    }
  }

  bool empty() const { return delivery_.port == nullptr; }

  // The rest need a message.
  const ReaderPort& port() const { return *delivery_.port; }
  size_t count() const { return delivery_.count; }
  std::byte* slot() const { return port().reader().slot(delivery_.slot); }
  std::byte* payload() const {
    return slot() + port().reader().layout().payload;
  }
  template <typename Header>
  const Header& header() const {
    return HeaderIn<Header>(slot());
  }

 private:
  Delivery delivery_;
};

// These two return what the sender has opened a message's channel with. The
// message must have come through a channel.
Coding CodingOfChannel(const RawMessage& message);
std::span<std::byte> SharedSlotsOf(const RawMessage& message);

class RawReceiver {
 public:
  explicit RawReceiver(Handle<ReceiverState> state)
      : state_(std::move(state)) {}
  RawReceiver(RawReceiver&& other) noexcept
      : state_(std::move(other.state_)),
        port_(std::exchange(other.port_, nullptr)) {}
  RawReceiver& operator=(RawReceiver other) noexcept {
    std::swap(state_, other.state_);
    std::swap(port_, other.port_);
    return *this;
  }

  // This is for the functions above that RawReceiver does not wrap.
  ReceiverState* get() const { return state_.get(); }

  // Gives what a RawMessage is made of. The arguments are as for
  // RawSender::Lend.
  template <typename Wait>
  [[gnu::always_inline]] absl::Status Take(const Wait& wait,
                                           Delivery& delivery) {
    if (ABSL_PREDICT_TRUE(port_ != nullptr && port_->TryTake(delivery)))
      return absl::OkStatus();
    Delivery taken;
    absl::Status status = internal::Receive(state_.get(), wait, port_, taken);
    delivery = taken;
    return status;
  }

  // Makes `message` empty if none has come.
  template <typename Wait>
  absl::Status Receive(const Wait& wait, RawMessage& message) {
    Delivery delivery;
    PCOMM_RETURN_IF_ERROR(Take(wait, delivery));
    message = RawMessage(delivery);
    return absl::OkStatus();
  }

  // Gives up the state, and is then as if moved from.
  Handle<ReceiverState> Release() {
    port_ = nullptr;
    return std::move(state_);
  }

 private:
  Handle<ReceiverState> state_;
  ReaderPort* port_ = nullptr;
};

}  // namespace pcomm::internal

#endif  // PCOMM_CORE_RECEIVER_H_
