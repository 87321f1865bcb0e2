// This is the entrance to tagged messages, exposures and messages to all. It
// keeps a link to each peer that has any, and the parts that the links share.
//
// All calls need the job's lock. Those that take a deadline may release it.

#ifndef PCOMM_P2P_POINT_TO_POINT_H_
#define PCOMM_P2P_POINT_TO_POINT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "absl/container/btree_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/channel/channels.h"
#include "pcomm/memory/budget.h"
#include "pcomm/memory/buffer.h"
#include "pcomm/memory/recycler.h"
#include "pcomm/p2p/control_channel.h"
#include "pcomm/p2p/link.h"
#include "pcomm/p2p/link_compression.h"
#include "pcomm/p2p/link_rings.h"
#include "pcomm/p2p/match_key.h"
#include "pcomm/p2p/outbound_message.h"
#include "pcomm/p2p/protocol.h"
#include "pcomm/p2p/receive_request.h"
#include "pcomm/p2p/rendezvous_receiver.h"
#include "pcomm/p2p/send_queue.h"
#include "pcomm/p2p/tag_matcher.h"
#include "pcomm/p2p/tree_forwarder.h"
#include "pcomm/peer/group_table.h"
#include "pcomm/peer/peer_table.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/progress/progress.h"

namespace pcomm::internal {

class PointToPoint final : private ControlChannel {
 public:
  // `hosts` names the host of each rank. Copies of messages that go to several
  // peers lie in the pool of `home`.
  PointToPoint(Channels& channels, Carrier& home, std::span<const int> hosts,
               size_t unexpected_budget, bool compresses);

  Recycler& recycler() { return recycler_; }
  TagMatcher& matcher() { return matcher_; }
  RendezvousReceiver& rendezvous() { return rendezvous_; }
  CopyCounts& counts() { return counts_; }
  LinkCompression::Shared& compression() { return compression_; }
  PeerTable& peers() const { return peers_; }
  Progress& progress() const { return progress_; }

  // Sending. `to` names a context of `group`.

  // Sends an eager message if nothing is in its way, and returns whether it
  // did.
  bool TrySendNow(GroupRecord& group, const MatchKey& to, const Buffer& buffer);

  // Starts a send. Any error is how the request ends. Without memory for a ring
  // the whole link fails, since the caller may send on before it looks, and
  // would leave a gap.
  void StartSend(GroupRecord& group, int peer, OutboundMessage message,
                 SendRequest& request);

  // Sends borrowed memory, and returns once that is free.
  absl::Status Send(GroupRecord& group, int peer, OutboundMessage message,
                    const Deadline& deadline);

  // Copies the message, and starts to send it to all other members. Any error
  // is how the request ends.
  void StartSendToAll(GroupRecord& group, uint64_t context, int64_t tag,
                      const Buffer& buffer, ToAllRequest& request,
                      const Deadline& deadline);

  // Returns the queue to a peer, or why there is none. The result is valid
  // until the lock is released or the carriers are polled.
  absl::StatusOr<SendQueue*> QueueTo(int peer);

  // Receiving.

  // Takes a message straight from its link, if that is where the receive's
  // match is or turns up in a moment. It may then run a callback. Otherwise
  // nothing has changed.
  bool TryToBypass(Bypass& receive);

  // Does the same for a receive that does not block, without the wait and the
  // callback, and also takes an eager message that is queued. It may complete
  // older receives also if it fails.
  bool TakeIfItHasCome(Bypass& receive);

  void Post(ReceiveRequest& receive);

  // Spins briefly for the message of a posted receive, and reads those before
  // it. That costs less than a wait.
  void SpinFor(const ReceiveRequest& receive);

  // Waits for a receive that has been posted, and detaches it if it does not
  // end.
  absl::Status Finish(ReceiveRequest& receive, const Deadline& deadline);

  // Returns how much of the budget the histories would give back.
  size_t CountHistoryBytes() const {
    return compression_.sending.used() + compression_.receiving.used();
  }

  // Returns a number above 0 that it has not returned before.
  int64_t NewSerial() { return ++last_serial_; }

  // This has the contract of its namesake in ControlChannel.
  bool PrepareNext() override;

  // Events.

  // Reads what the peer had sent, and then fails what needs it.
  void OnLost(int peer);
  void OnRevoked(const GroupRecord& group);
  void OnDropped(const GroupRecord& group);
  void OnMemberDropped(const GroupRecord& group, int peer);

  // Sends GroupDropped behind all that this rank has sent in the group.
  void SendDropped(int peer, uint64_t group);

  // To leave, a rank calls StopWithholding and waits while it is_forwarding. It
  // then calls Close, waits while FirstBusyPeer finds one, and calls Shut.

  void StopWithholding();
  bool is_forwarding() const {
    return forwarder_ != nullptr && forwarder_->busy();
  }
  void Close(const absl::Status& cause);
  std::optional<int> FirstBusyPeer() const;
  void Shut(const absl::Status& cause);

  // Returns OK, or the first loss of a message that no call has reported.
  const absl::Status& loss() const { return loss_; }

 private:
  class Room;

  // Makes the link on first use, so that the peer's end is noticed. Returns
  // null once the peer is gone, or after Shut.
  Link* LinkTo(int peer) {
    return last_link_ != nullptr && last_link_->peer() == peer ? last_link_
                                                               : FindLink(peer);
  }
  Link* FindLink(int peer);

  // The forwarder is made on first use, because its standing receive slows all
  // matching down. Returns null after Shut.
  TreeForwarder* forwarder();

  // Returns the queue that may take the message, or why there is none.
  absl::StatusOr<SendQueue*> Admit(GroupRecord& group, int peer,
                                   const OutboundMessage& message);

  // Returns a copy of `buffer` and then `trailer`, in the pool of `carrier`.
  absl::StatusOr<Buffer> CopyToPool(const Buffer& buffer,
                                    std::string_view trailer, Carrier& carrier,
                                    const Deadline& deadline);
  absl::StatusOr<Buffer> CopyForAll(const GroupRecord& group, uint64_t context,
                                    int64_t tag, const Buffer& buffer,
                                    const Deadline& deadline);

  void Reply(int peer, const ReceiverControl& message) override;
  void Release(int peer, uint64_t exposure, Outcome outcome) override;
  void OnDischarged(int origin) override;

  PeerTable& peers_;
  GroupTable& groups_;
  Progress& progress_;
  Channels& channels_;
  Carrier& home_;
  std::span<const int> hosts_;

  Recycler recycler_;
  CopyCounts counts_;
  absl::Status loss_;
  LinkCompression::Shared compression_;
  RendezvousReceiver rendezvous_;
  TagMatcher matcher_;
  const Link::Shared shared_;
  absl::btree_map<int, std::unique_ptr<Link>> links_;
  Link* last_link_ = nullptr;
  std::unique_ptr<TreeForwarder> forwarder_;
  int64_t last_serial_ = 0;
  bool shut_ = false;
  Budget::Reclaimer reclaimer_;
};

[[gnu::always_inline]] inline bool PointToPoint::TrySendNow(
    GroupRecord& group, const MatchKey& to, const Buffer& buffer) {
  if (buffer.size > kEagerLimit || !peers_.own_status().ok() ||
      !groups_.Contact(group, to.peer)) {
    return false;
  }
  Link* const link = LinkTo(to.peer);
  if (link == nullptr || !link->queue().IsClearFor(*buffer.type, buffer.size)) {
    return false;
  }
  LinkWriter& writer = link->queue().writer();
  if (!writer.HasRoom(buffer.size) &&
      !progress_.SpinBriefly([&](uint32_t beat) {
        // Each look takes a line of credits away from the reader.
        constexpr uint32_t kBeatsPerLook = 48;
        return beat % kBeatsPerLook == kBeatsPerLook - 1 &&
                       writer.HasAmpleRoom(buffer.size)
                   ? Attempt::kDone
                   : Attempt::kAgain;
      })) {
    return false;
  }
  link->queue().SendNow(to.context, to.tag, buffer);
  progress_.CountHit();
  return true;
}

// Returns the error of a call that gave up after its transfer had begun.
absl::Status CutShortError(const absl::Status& waited);

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_POINT_TO_POINT_H_
