// A Group is a set of ranks, and the place where their channels are opened.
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
#include "pcomm/core/group.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/receiver.h"
#include "pcomm/core/sender.h"
#include "pcomm/plain_data.h"
#include "pcomm/receiver.h"
#include "pcomm/sender.h"
#include "pcomm/ticket.h"

namespace pcomm {

// It is thread-safe, and what it opens may outlive it. Once a member has
// dropped it, the waits of others that need that member there fail with
// Aborted.
class [[nodiscard]] Group {
 public:
  // These return Rank(-1) and 0 once the group is moved from.
  Rank rank() const { return Rank(internal::RankIn(state_.get())); }
  int size() const { return internal::SizeOf(state_.get()); }

  // Returns a group of these ranks, in this order. Its traffic never mixes with
  // that of another group, even one of the same ranks. Each member, and no
  // other rank, calls it with the same list; it does not wait. Error messages
  // go on naming ranks as the job does.
  absl::StatusOr<Group> Subgroup(std::span<const Rank> members) {
    return internal::Wrap<Group>(internal::NewSubgroup(state_.get(), members));
  }

  // Does the same for the members that share this rank's host.
  absl::StatusOr<Group> OnThisHost() {
    return internal::Wrap<Group>(internal::NewHostGroup(state_.get()));
  }

  // Returns a number that two ranks have in common if they share a host. Where
  // the transport is forced to UCX, each rank is a host of its own.
  absl::StatusOr<int> HostOf(Rank member) const {
    return internal::HostOf(state_.get(), member);
  }

  // Says how this rank reaches `peer`: "shm", "ucx-put" or "ucx-chunked".
  // Between hosts that is a forecast until the two have exchanged a message,
  // and a link that runs out of locked memory goes over to chunks.
  absl::StatusOr<std::string_view> CarrierTo(Rank peer) const {
    return internal::NameOfCarrier(state_.get(), peer);
  }

  // Opens a channel to `peer`, and does not wait: up to `options.depth`
  // messages can be sent before the peer knows of it. A name has 1 to 255
  // bytes, and serves one open sender for each peer. If the peer refuses the
  // channel, a later call on the Sender says why.
  template <typename T, typename Header = NoHeader>
  absl::StatusOr<Sender<T, Header>> OpenSender(Rank peer, std::string_view name,
                                               const ChannelOptions& options) {
    return internal::Wrap<Sender<T, Header>>(internal::OpenSender(
        state_.get(), peer, name, internal::TypeOf<T, Header>(), options));
  }

  // Claims the channel that `peer` has opened under `name`, or will open. Does
  // not wait. If the two ends' types differ, this call or the first Receive
  // fails, and the channel stays free for a receiver of the right type.
  template <typename T, typename Header = NoHeader>
  absl::StatusOr<Receiver<T, Header>> OpenReceiver(Rank peer,
                                                   std::string_view name) {
    return internal::Wrap<Receiver<T, Header>>(internal::OpenReceiver(
        state_.get(), peer, name, internal::TypeOf<T, Header>()));
  }

  // Waits until any rank has opened a channel under `name`, and claims the
  // oldest. Fails once for each rank that has failed, as it may have been the
  // awaited one.
  template <typename T, typename Header = NoHeader>
  absl::StatusOr<Receiver<T, Header>> Accept(std::string_view name,
                                             const WaitOptions& wait = {}) {
    return internal::Wrap<Receiver<T, Header>>(internal::Accept(
        state_.get(), name, internal::TypeOf<T, Header>(), wait));
  }

  // Returns nothing if no such channel waits.
  template <typename T, typename Header = NoHeader>
  absl::StatusOr<std::optional<Receiver<T, Header>>> TryAccept(
      std::string_view name) {
    return internal::WrapIfAny<Receiver<T, Header>>(
        internal::Accept(state_.get(), name, internal::TypeOf<T, Header>(),
                         internal::kDoNotWait));
  }

  // Opens a channel from its receiving end; see ticket.h.
  template <typename T, typename Header = NoHeader>
  absl::StatusOr<IssuedTicket<T, Header>> IssueTicket(
      const ChannelOptions& options) {
    Ticket<T, Header> ticket;
    PCOMM_ASSIGN_OR_RETURN(
        auto channel,
        internal::IssueTicket(state_.get(), internal::TypeOf<T, Header>(),
                              options, internal::Access::HandleOf(ticket)));
    return IssuedTicket<T, Header>{
        internal::Access::Make<Receiver<T, Header>>(std::move(channel)),
        ticket};
  }

  // Does not wait. If the ticket was spent, a later call on the Sender fails
  // with NotFound; Flush finds out at once.
  template <typename T, typename Header>
  absl::StatusOr<Sender<T, Header>> Redeem(const Ticket<T, Header>& ticket) {
    return internal::Wrap<Sender<T, Header>>(
        internal::RedeemTicket(state_.get(), internal::Access::HandleOf(ticket),
                               internal::TypeOf<T, Header>()));
  }

 private:
  friend struct internal::Access;
  explicit Group(internal::Handle<internal::GroupState> state)
      : state_(std::move(state)) {}

  internal::Handle<internal::GroupState> state_;
};

}  // namespace pcomm

#endif  // PCOMM_GROUP_H_
