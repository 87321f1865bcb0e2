// This is the receiver's side of the transfers in protocol.h, from the match to
// Closed:
//
//                           +--> pulling ------------+
//                           |       |                |
//   held --> committing ----+-------+--> accepted ---+--> over
//     |                     |       |                |
//     |                     +--> getting             |
//     +----> exposed --------------------------------+
//
// A transfer is pulled if its source is mapped or leased. A large one is got if
// the carrier can do that and the sender cannot put it. Any other, and one
// whose lease fails, is accepted, so that the sender moves it. Committing,
// pulling and getting go in long steps, which are the work of a service. From
// the first two, a transfer may be suspended, and is then held again. All calls
// need the job's lock.

#ifndef PCOMM_P2P_RENDEZVOUS_RECEIVER_H_
#define PCOMM_P2P_RENDEZVOUS_RECEIVER_H_

#include <climits>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/status/status.h"
#include "pcomm/memory/budget.h"
#include "pcomm/p2p/control_channel.h"
#include "pcomm/p2p/inbound_message.h"
#include "pcomm/p2p/match_key.h"
#include "pcomm/p2p/match_queues.h"
#include "pcomm/p2p/protocol.h"
#include "pcomm/p2p/receive_request.h"
#include "pcomm/peer/peer_table.h"
#include "pcomm/progress/services.h"

namespace pcomm::internal {

class RendezvousReceiver final : private Service {
 public:
  RendezvousReceiver(PeerTable& peers, Budget& budget, Services& services,
                     ControlChannel& control, CopyCounts& counts,
                     Recycler& recycler)
      : peers_(peers),
        budget_(budget),
        services_(services),
        control_(control),
        counts_(counts),
        transfers_(recycler),
        working_(recycler),
        rematchable_(recycler) {}

  // Lists an announced transfer. Returns false if its number is in use.
  bool Add(const MessageRef& transfer);

  MessageRef Find(int peer, uint64_t transfer);

  // Returns the transfers of the peers in a range of ranks.
  std::vector<MessageRef> All(int first_peer = 0,
                              int last_peer = INT_MAX) const;

  // Starts to move a message that fits `receive`. It may also be one that has
  // come whole, and is too large for one step. An error changes nothing.
  absl::Status Begin(InboundMessage& message, ReceiveRequest& receive);

  // `wire_size` is that of the fragment, which may have been coded.
  void OnChunk(int peer, uint64_t transfer, std::span<const std::byte> data,
               size_t wire_size);
  void On(int peer, const Finished& finished);

  // Ends the transfer, or has it resumed. Returns its receive if that has got
  // nothing, and has to look for another message.
  ReceiveRequest* OnWithdrawal(InboundMessage& transfer,
                               Withdrawal::Stage stage);

  // Returns whether `receive` can give its message back, as if it had never
  // been matched.
  // The sender must know nothing of the match, and no newer receive may have
  // passed it.
  static bool CanSuspend(const ReceiveRequest& receive);

  // Makes such a message held again. It keeps its bounce buffer and its
  // progress, so that receives with short timeouts get through in the end.
  static void Suspend(InboundMessage& message);

  // Stops a message that is under way. Borrowed memory is not written again.
  void GiveUp(InboundMessage& message);

  // Tells the sender, and ends the receive, if there is one, with `status`.
  void Close(InboundMessage& message, Outcome outcome,
             const absl::Status& status);

  // Does the same without the sender's help, which may still write to the
  // target.
  void Fail(InboundMessage& message, const absl::Status& status);

  // A receive whose transfer is withdrawn goes back to waiting, unless that
  // would reorder the messages. The rest keeps track of that.

  const ReceiveQueue<ReceiveRequest>& rematchable() const {
    return rematchable_;
  }

  // Notes that the receive with this serial takes a message with this key.
  void Overtake(const MatchKey& key, uint64_t serial);

  // Has the receive stay with the message that it has.
  void Settle(ReceiveRequest& receive);

  // Returns how many transfers wait for this service.
  size_t working() const { return working_.size(); }

 private:
  using Key = std::pair<int, uint64_t>;
  static Key KeyOf(const InboundMessage& message);

  bool Ready() override;
  Arming Arm() override {
    return working_.empty() ? Arming::kArmed : Arming::kMustPoll;
  }
  Served Serve() override;

  absl::Status MakeBounceBuffer(InboundMessage& transfer);

  // Does one step of committing and one of moving, as far as they are due.
  void Advance(InboundMessage& message);

  void Pull(InboundMessage& message);
  // Reads the leases of `first`, and of those after it that join its batch.
  void PullBatch(const MessageRef& first);
  void NotePulled(InboundMessage& message, size_t size);

  // Returns false if the transfer is not one to get.
  bool PrepareGets(InboundMessage& transfer);
  bool AwaitsGet(const InboundMessage& message) const;
  void GetMore(InboundMessage& transfer);

  void Accept(InboundMessage& transfer);

  PeerTable& peers_;
  Budget& budget_;
  Services& services_;
  ControlChannel& control_;
  CopyCounts& counts_;
  absl::btree_map<Key, MessageRef, std::less<Key>,
                  Recycled<std::pair<const Key, MessageRef>>>
      transfers_;
  // These are committing, pulling or getting, unless they have been closed
  // since.
  std::list<MessageRef, Recycled<MessageRef>> working_;
  ReceiveQueue<ReceiveRequest> rematchable_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_RENDEZVOUS_RECEIVER_H_
