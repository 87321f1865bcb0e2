// Tagged messages, transfers and exposures, over a link to each peer that has
// any.

#ifndef PCOMM_P2P_POINT_TO_POINT_H_
#define PCOMM_P2P_POINT_TO_POINT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "pcomm/channel/inbound.h"
#include "pcomm/channel/outbound.h"
#include "pcomm/p2p/rendezvous_receiver.h"
#include "pcomm/p2p/send_queue.h"
#include "pcomm/p2p/tag_matcher.h"
#include "pcomm/p2p/tree_forwarder.h"
#include "pcomm/peer/liveness.h"
#include "pcomm/progress/progress.h"
#include "pcomm/progress/services.h"

namespace pcomm::internal {

class PointToPoint final : public IdleWork, private ControlChannel {
 public:
  PointToPoint(PeerTable& peers, Budget& budget, const Liveness& liveness,
               GroupTable& groups, Outbound& outbound, Inbound& inbound,
               Services& services, std::span<const int> hosts,
               size_t unexpected_budget);
  ~PointToPoint();

  TagMatcher& matcher() { return matcher_; }
  RendezvousReceiver& rendezvous() { return rendezvous_; }
  // Made on first use, since its standing receive slows all matching down. Null
  // once the office is shut.
  TreeForwarder* forwarder();
  CopyCounts& counts() { return counts_; }

  // Makes the link, so that the peer's end is noticed. Null once the peer is
  // gone or the office is shut. Valid until the lock is released or carriers
  // are polled.
  SendQueue* SendQueueFor(int peer);

  // Takes a message straight from its link, if that is where the receive's
  // match is or turns up in a moment; it may then run a callback. Otherwise
  // nothing has changed.
  bool TryToBypass(Bypass& receive, Progress& progress);

  // Spends idle time on the next fragment to the peer that was written to last.
  bool PrepareNext() override;

  int64_t NewReplyTag() { return ++last_reply_tag_; }

  // Reads what the peer had sent, and then fails what needs it.
  void OnLost(int peer);

  // Fails the group's sends and receives that are not matched.
  void OnRevoked(const GroupRecord& group);
  void OnMemberDropped(const GroupRecord& group, int peer);

  // As GroupTable::Actions::SendDropped.
  void SendDropped(int peer, uint64_t group);

  bool is_passing_on() const {
    return forwarder_ != nullptr && forwarder_->busy();
  }

  // Leaving: Close, wait while FirstBusyPeer finds one, and Shut.
  void Close(const absl::Status& cause);
  std::optional<int> FirstBusyPeer() const;
  void Shut(const absl::Status& cause);

  // The first loss of a message that no call has reported, or OK.
  const absl::Status& loss() const { return loss_; }

 private:
  class Link;

  Link* LinkTo(int peer);
  Link* FindLink(int peer);

  void Reply(int peer, const ReceiverControl& note) override;
  void Release(int peer, uint64_t exposure, Outcome outcome) override;
  EagerCredits::Account& AccountOf(int peer) override;
  void OnLanded(ReceiveRequest& receive) override { matcher_.Settle(receive); }

  PeerTable& peers_;
  const Liveness& liveness_;
  GroupTable& groups_;
  Outbound& outbound_;
  Inbound& inbound_;
  Services& services_;
  CopyCounts counts_;
  absl::Status loss_;
  RendezvousReceiver rendezvous_;
  TagMatcher matcher_;
  absl::btree_map<int, std::unique_ptr<Link>> links_;
  std::span<const int> hosts_;
  std::unique_ptr<TreeForwarder> forwarder_;
  Link* last_link_ = nullptr;
  // Its next messages are better left in the ring, for the next receives.
  const Link* bypassed_ = nullptr;

  int64_t last_reply_tag_ = 0;
  bool shut_ = false;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_POINT_TO_POINT_H_
