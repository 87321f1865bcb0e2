// One rank sends to all the other members of a group.
//
//   // The root.
//   PCOMM_ASSIGN_OR_RETURN(auto out, pcomm::OpenMulticastSender<float>(
//                                        world, "weights", {.capacity = n}));
//   PCOMM_ASSIGN_OR_RETURN(pcomm::Loan<float> loan, out.Reserve());
//   ...
//   // Every other member.
//   PCOMM_ASSIGN_OR_RETURN(
//       auto in, pcomm::OpenMulticastReceiver<float>(world, root, "weights"));
//   PCOMM_ASSIGN_OR_RETURN(pcomm::Message<float> weights, in.Receive());
//
// On one host a message is written once, and all read it in place. It enters
// each other host once, along a tree: the host's first member passes it on, in
// any of its blocking calls. The slowest receiver sets the pace. When a
// receiver closes, is dropped or dies, the sender's next calls fail, and those
// that it was passing messages to get Aborted after the ones that it has had.

#ifndef PCOMM_MULTICAST_H_
#define PCOMM_MULTICAST_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/access.h"
#include "pcomm/base/envelope.h"
#include "pcomm/base/options.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/mail_handles.h"
#include "pcomm/core/multicast_handles.h"
#include "pcomm/group.h"
#include "pcomm/message.h"
#include "pcomm/sender.h"
#include "pcomm/view.h"

namespace pcomm {

// As Sender, with one Loan at a time and a fixed capacity.
template <typename T, typename Header = NoHeader>
class [[nodiscard]] MulticastSender {
 public:
  absl::StatusOr<Loan<T, Header>> Reserve(const WaitOptions& wait = {}) {
    internal::WriterPort* port = nullptr;
    uint32_t slot = 0;
    PCOMM_RETURN_IF_ERROR(internal::Reserve(state_.get(), &wait, port, slot));
    return internal::Access::Make<Loan<T, Header>>(port, slot);
  }
  absl::StatusOr<std::optional<Loan<T, Header>>> TryReserve() {
    internal::WriterPort* port = nullptr;
    uint32_t slot = 0;
    PCOMM_RETURN_IF_ERROR(internal::Reserve(state_.get(), nullptr, port, slot));
    if (port == nullptr) return std::nullopt;
    return internal::Access::Make<Loan<T, Header>>(port, slot);
  }

  absl::Status Flush(const WaitOptions& wait = {}) {
    return internal::Flush(state_.get(), wait);
  }
  absl::Status Close() && { return internal::Close(std::move(state_)); }

 private:
  friend struct internal::Access;
  explicit MulticastSender(internal::Handle<internal::Multicaster> state)
      : state_(std::move(state)) {}

  internal::Handle<internal::Multicaster> state_;
};

// As Receiver. It can be in a WaitSet.
template <typename T, typename Header = NoHeader>
class [[nodiscard]] MulticastReceiver {
 public:
  absl::StatusOr<Message<T, Header>> Receive(const WaitOptions& wait = {}) {
    internal::Delivery delivery;
    PCOMM_RETURN_IF_ERROR(internal::Receive(state_.get(), &wait, delivery));
    return internal::Access::Make<Message<T, Header>>(delivery);
  }
  absl::StatusOr<std::optional<Message<T, Header>>> TryReceive() {
    internal::Delivery delivery;
    PCOMM_RETURN_IF_ERROR(internal::Receive(state_.get(), nullptr, delivery));
    if (delivery.port == nullptr) return std::nullopt;
    return internal::Access::Make<Message<T, Header>>(delivery);
  }

  absl::Status Close() && { return internal::Close(std::move(state_)); }

 private:
  friend struct internal::Access;
  explicit MulticastReceiver(internal::Handle<internal::Listener> state)
      : state_(std::move(state)) {}

  internal::Handle<internal::Listener> state_;
};

// Neither waits. Each member's n-th end with a root and a name meets the
// others'.
template <typename T, typename Header = NoHeader>
absl::StatusOr<MulticastSender<T, Header>> OpenMulticastSender(
    Group& group, std::string_view name, const ChannelOptions& options) {
  PCOMM_ASSIGN_OR_RETURN(
      auto state,
      internal::OpenMulticaster(internal::Access::StateOf(group).get(), name,
                                internal::TypeOf<T, Header>(), options));
  return internal::Access::Make<MulticastSender<T, Header>>(std::move(state));
}

template <typename T, typename Header = NoHeader>
absl::StatusOr<MulticastReceiver<T, Header>> OpenMulticastReceiver(
    Group& group, Rank root, std::string_view name) {
  PCOMM_ASSIGN_OR_RETURN(
      auto state, internal::OpenListener(internal::Access::StateOf(group).get(),
                                         root.value(), name,
                                         internal::TypeOf<T, Header>()));
  return internal::Access::Make<MulticastReceiver<T, Header>>(std::move(state));
}

// A tagged message, or one for a handler, along the same tree. The other
// members receive it like any other, and pass it on in whatever call they are
// in. It returns once all have it in their memory, or fails, naming one that
// cannot get it; if the wait gives up, the message still goes on. Up to 1 GiB;
// it is behind this rank's earlier messages to all, but may overtake those that
// went to one member.
template <internal::Readable Data>
absl::Status SendToAll(Group& group, Tag tag, const Data& data,
                       const WaitOptions& wait = {}) {
  return internal::SendToAll(internal::Access::StateOf(group).get(),
                             std::nullopt, tag, internal::ElementsIn(data),
                             wait);
}

template <internal::Readable Data>
absl::Status SendToAllHandlers(Group& group, std::string_view name,
                               const Data& data, const WaitOptions& wait = {}) {
  return internal::SendToAll(internal::Access::StateOf(group).get(), name,
                             Tag(), internal::ElementsIn(data), wait);
}

}  // namespace pcomm

#endif  // PCOMM_MULTICAST_H_
