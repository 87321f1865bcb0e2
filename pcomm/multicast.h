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
#include "pcomm/base/rank.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/to_all.h"
#include "pcomm/elements.h"
#include "pcomm/group.h"
#include "pcomm/message.h"
#include "pcomm/multicast/multicast.h"
#include "pcomm/plain_data.h"
#include "pcomm/sender.h"

namespace pcomm {

// It works as a Sender does, with one Loan at a time and a fixed capacity.
template <typename T, typename Header = NoHeader>
class [[nodiscard]] MulticastSender {
 public:
  absl::StatusOr<Loan<T, Header>> Reserve(const WaitOptions& wait = {}) {
    return internal::Wrap<Loan<T, Header>>(
        internal::Reserve(state_.get(), wait));
  }

  absl::StatusOr<std::optional<Loan<T, Header>>> TryReserve() {
    return internal::WrapIfAny<Loan<T, Header>>(
        internal::Reserve(state_.get(), internal::kDoNotWait));
  }

  absl::Status Flush(const WaitOptions& wait = {}) {
    return internal::Flush(state_.get(), wait);
  }
  absl::Status Close() && { return internal::Close(std::move(state_)); }

 private:
  friend struct internal::Access;
  explicit MulticastSender(
      internal::Handle<internal::MulticastSenderState> state)
      : state_(std::move(state)) {}

  internal::Handle<internal::MulticastSenderState> state_;
};

// It works as a Receiver does, and can be in a WaitSet.
template <typename T, typename Header = NoHeader>
class [[nodiscard]] MulticastReceiver {
 public:
  absl::StatusOr<Message<T, Header>> Receive(const WaitOptions& wait = {}) {
    return internal::Wrap<Message<T, Header>>(
        internal::Receive(state_.get(), wait));
  }

  absl::StatusOr<std::optional<Message<T, Header>>> TryReceive() {
    return internal::WrapIfAny<Message<T, Header>>(
        internal::Receive(state_.get(), internal::kDoNotWait));
  }

  absl::Status Close() && { return internal::Close(std::move(state_)); }

 private:
  friend struct internal::Access;
  explicit MulticastReceiver(
      internal::Handle<internal::MulticastReceiverState> state)
      : state_(std::move(state)) {}

  internal::Handle<internal::MulticastReceiverState> state_;
};

// Neither waits. Each member's n-th end with a root and a name meets the
// others'.
template <typename T, typename Header = NoHeader>
absl::StatusOr<MulticastSender<T, Header>> OpenMulticastSender(
    Group& group, std::string_view name, const ChannelOptions& options) {
  return internal::Wrap<MulticastSender<T, Header>>(
      internal::OpenMulticastSender(internal::StateOf(group), name,
                                    internal::TypeOf<T, Header>(), options));
}

template <typename T, typename Header = NoHeader>
absl::StatusOr<MulticastReceiver<T, Header>> OpenMulticastReceiver(
    Group& group, Rank root, std::string_view name) {
  return internal::Wrap<MulticastReceiver<T, Header>>(
      internal::OpenMulticastReceiver(internal::StateOf(group), root, name,
                                      internal::TypeOf<T, Header>()));
}

// These send a tagged message, or one for a handler, along the same tree. The
// other members receive it like any other, and pass it on in whatever call they
// are in. It is behind this rank's earlier messages to all, but may overtake
// those that went to one member. It may have up to 1 GiB, and a large one is
// copied into the memory budget.
//
// They return once all members have the message in their memory, and are within
// their unexpected budgets. Otherwise they fail, and name a member that cannot
// get it. If the wait gives up, the message still goes on. Only if the time
// runs out while a message of over 8 MiB is being copied is nothing sent, and
// the error is then Aborted.
template <typename Data>
absl::Status SendToAll(Group& group, Tag tag, const Data& data,
                       const WaitOptions& wait = {}) {
  return internal::SendToAll(internal::StateOf(group), std::nullopt, tag,
                             internal::InputIn(data), wait);
}

template <typename Data>
absl::Status SendToAllHandlers(Group& group, std::string_view name,
                               const Data& data, const WaitOptions& wait = {}) {
  return internal::SendToAll(internal::StateOf(group), name, Tag(),
                             internal::InputIn(data), wait);
}

}  // namespace pcomm

#endif  // PCOMM_MULTICAST_H_
