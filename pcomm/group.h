// A set of ranks, and the place where their channels are opened.
//
//   PCOMM_ASSIGN_OR_RETURN(
//       auto to_right,
//       world.OpenSender<double>(right, "east", {.capacity = n}));
//   PCOMM_ASSIGN_OR_RETURN(auto from_left,
//                          world.OpenReceiver<double>(left, "east"));
//
// Name channels by direction: on a ring of two ranks, left and right are the
// same peer, and on a ring of one both are oneself.

#ifndef PCOMM_GROUP_H_
#define PCOMM_GROUP_H_

#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "pcomm/access.h"
#include "pcomm/base/options.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/handles.h"
#include "pcomm/plain_data.h"
#include "pcomm/receiver.h"
#include "pcomm/sender.h"
#include "pcomm/ticket.h"

namespace pcomm {

// Thread-safe. What it opens may outlive it.
class [[nodiscard]] Group {
 public:
  // Rank(-1) and 0 once moved from.
  Rank rank() const { return Rank(internal::RankIn(state_.get())); }
  int size() const { return internal::SizeOf(state_.get()); }

  // A group of these ranks, in this order. Its traffic never mixes with that of
  // another group, even one of the same ranks. Each member, and no other rank,
  // calls it with the same list; it does not wait. Error messages go on naming
  // ranks as the job does.
  absl::StatusOr<Group> Subgroup(std::span<const Rank> members) {
    return Wrap<Group>(internal::NewSubgroup(state_.get(), members));
  }

  // Likewise, of the members that share this rank's host.
  absl::StatusOr<Group> OnThisHost() {
    return Wrap<Group>(internal::NewHostGroup(state_.get()));
  }

  // A number that two ranks have in common if they share a host. Where the
  // transport is forced to UCX, each rank is a host of its own.
  absl::StatusOr<int> HostOf(Rank member) const {
    return internal::HostOf(state_.get(), member.value());
  }

  // How this rank reaches `peer`: "shm", "ucx-put" or "ucx-chunked".
  absl::StatusOr<std::string_view> CarrierTo(Rank peer) const {
    return internal::NameOfCarrier(state_.get(), peer.value());
  }

  // Opens a channel to `peer`, and does not wait: up to `options.depth`
  // messages can be sent before the peer knows of it. A name has 1 to 255
  // bytes, and serves one open sender for each peer. If the peer refuses the
  // channel, a later call on the Sender says why.
  template <typename T, typename Header = NoHeader>
  absl::StatusOr<Sender<T, Header>> OpenSender(Rank peer, std::string_view name,
                                               const ChannelOptions& options) {
    return Wrap<Sender<T, Header>>(
        internal::OpenSender(state_.get(), peer.value(), name,
                             internal::TypeOf<T, Header>(), options));
  }

  // Claims the channel that `peer` has opened under `name`, or will open. Does
  // not wait. If the two ends' types differ, this call or the first Receive
  // fails, and the channel stays free for a receiver of the right type.
  template <typename T, typename Header = NoHeader>
  absl::StatusOr<Receiver<T, Header>> OpenReceiver(Rank peer,
                                                   std::string_view name) {
    return Wrap<Receiver<T, Header>>(internal::OpenReceiver(
        state_.get(), peer.value(), name, internal::TypeOf<T, Header>()));
  }

  // Waits until any rank has opened a channel under `name`, and claims the
  // oldest. Fails once for each rank that has failed, as it may have been the
  // awaited one.
  template <typename T, typename Header = NoHeader>
  absl::StatusOr<Receiver<T, Header>> Accept(std::string_view name,
                                             const WaitOptions& wait = {}) {
    return Wrap<Receiver<T, Header>>(internal::Accept(
        state_.get(), name, internal::TypeOf<T, Header>(), &wait));
  }

  // Empty if no such channel waits.
  template <typename T, typename Header = NoHeader>
  absl::StatusOr<std::optional<Receiver<T, Header>>> TryAccept(
      std::string_view name) {
    PCOMM_ASSIGN_OR_RETURN(
        auto channel, internal::Accept(state_.get(), name,
                                       internal::TypeOf<T, Header>(), nullptr));
    if (channel == nullptr) return std::nullopt;
    return internal::Access::Make<Receiver<T, Header>>(std::move(channel));
  }

  // Opens a channel from its receiving end; see ticket.h.
  template <typename T, typename Header = NoHeader>
  absl::StatusOr<IssuedTicket<T, Header>> IssueTicket(
      const ChannelOptions& options) {
    Ticket<T, Header> ticket;
    PCOMM_ASSIGN_OR_RETURN(
        auto channel,
        internal::IssueTicket(state_.get(), internal::TypeOf<T, Header>(),
                              options, internal::Access::StateOf(ticket)));
    return IssuedTicket<T, Header>{
        internal::Access::Make<Receiver<T, Header>>(std::move(channel)),
        ticket};
  }

  // Does not wait. If the ticket was spent, a later call on the Sender fails
  // with NotFound; Flush finds out at once.
  template <typename T, typename Header>
  absl::StatusOr<Sender<T, Header>> Redeem(const Ticket<T, Header>& ticket) {
    return Wrap<Sender<T, Header>>(
        internal::RedeemTicket(state_.get(), internal::Access::StateOf(ticket),
                               internal::TypeOf<T, Header>()));
  }

 private:
  friend struct internal::Access;
  explicit Group(internal::Handle<internal::GroupState> state)
      : state_(std::move(state)) {}

  template <typename Handle, typename State>
  static absl::StatusOr<Handle> Wrap(absl::StatusOr<State> state) {
    if (!state.ok()) return std::move(state).status();
    return internal::Access::Make<Handle>(*std::move(state));
  }

  internal::Handle<internal::GroupState> state_;
};

}  // namespace pcomm

#endif  // PCOMM_GROUP_H_
