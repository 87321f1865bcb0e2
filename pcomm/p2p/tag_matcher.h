// The matcher brings messages and receives together, whichever comes first. A
// receive takes the oldest message that matches it, and a message goes to the
// oldest receive. A match that is not whole yet goes on in the
// RendezvousReceiver. All calls need the job's lock.

#ifndef PCOMM_P2P_TAG_MATCHER_H_
#define PCOMM_P2P_TAG_MATCHER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/p2p/bounce_buffer.h"
#include "pcomm/p2p/control_channel.h"
#include "pcomm/p2p/eager_credits.h"
#include "pcomm/p2p/inbound_message.h"
#include "pcomm/p2p/match_key.h"
#include "pcomm/p2p/match_queues.h"
#include "pcomm/p2p/protocol.h"
#include "pcomm/p2p/receive_request.h"
#include "pcomm/p2p/rendezvous_receiver.h"
#include "pcomm/peer/group_table.h"
#include "pcomm/peer/peer_table.h"

namespace pcomm::internal {

class TagMatcher {
 public:
  TagMatcher(PeerTable& peers, GroupTable& groups,
             RendezvousReceiver& rendezvous, ControlChannel& control,
             CopyCounts& counts, Recycler& recycler, size_t unexpected_budget)
      : peers_(peers),
        groups_(groups),
        rendezvous_(rendezvous),
        control_(control),
        counts_(counts),
        recycler_(recycler),
        credits_(unexpected_budget, peers.size()),
        posted_(recycler),
        unexpected_(recycler) {}

  // Receives.

  // The receive may end within this call.
  void Post(ReceiveRequest& receive);

  // Gives `receive` the message that `probe` holds. If it does not fit, the
  // receive fails and the probe keeps it.
  void Hand(ReceiveRequest& probe, ReceiveRequest& receive);

  // Returns whether a receive would have to wait for a message yet to come.
  bool HasNothingFor(const MatchKey& pattern) const {
    return closed_.ok() && unexpected_.Find(pattern) == nullptr;
  }

  // Gives such a receive the fragment, if posting it would have done just that.
  bool TryToBypass(Bypass& receive, EagerCredits::Account& account,
                   const FragmentHeader& header,
                   std::span<const std::byte> data);

  // Gives a receive the oldest match in the queue, if that is eager and fits.
  bool TakeQueued(Bypass& receive);

  // A standing receive is posted anew after each message. Its messages are kept
  // also once their group is dropped.
  void AddStanding(const MatchKey& pattern) { standing_.insert(pattern); }
  void RemoveStanding(const MatchKey& pattern);
  bool HasStanding(const MatchKey& pattern) const {
    return standing_.contains(pattern);
  }

  bool HasReceivesIn(uint64_t group) const;
  bool has_posted() const { return !posted_.empty(); }

  // Messages.

  // Returns whether the message went straight into a receive's buffer.
  bool OnMessage(int peer, EagerCredits::Account& account,
                 const FragmentHeader& header, std::span<const std::byte> data);
  void On(int peer, const TypeAnnouncement& type);
  // A message whose withdrawal has come already is offered to no receive.
  void On(int peer, const ReadyToSend& ready, bool withdrawal_follows);
  void On(int peer, const Finished& finished) {
    rendezvous_.On(peer, finished);
  }
  void On(int peer, const Withdrawal& withdrawal);
  void On(int peer, const OutOfCredit& report);
  void On(int peer, const NoMatch& answer);

  // Takes a message to all, which has come by way of other ranks.
  void OnForwarded(const MatchKey& key, uint64_t type,
                   std::unique_ptr<BounceBuffer> payload, size_t size);

  // Turns away the oldest message that has this key, if there is one.
  void Discard(const MatchKey& key);

  // Returns what the sender called the type with that id.
  TypeShape ShapeOf(uint64_t type) const;

  // The budget.

  EagerCredits& credits() { return credits_; }

  // Returns what the waiting messages to all from `origin` cost.
  size_t ForwardedCostOf(int origin) const;

  // Endings.

  // The peer's link must go next.
  void OnLost(int peer);

  // Has the posted receives look at their groups again.
  void SignalPosted();

  // Fails the group's receives that are in vain.
  void EndHopelessIn(uint64_t group);

  // Turns away the messages of a dropped group for which no receive can come.
  void DiscardUnwanted(uint64_t group);

  // Fails all receives, now and later, and turns every message away. Only the
  // forwarder goes on, because a rank that is slow to leave must not hold up a
  // message to all.
  void Close(const absl::Status& cause);
  bool closed() const { return !closed_.ok(); }

  // Follows Close, once no sender can answer any more.
  void FailTransfers();

 private:
  friend struct ReceiveRequest;

  // Takes a waiting message, or lists the receive as posted.
  void Seek(ReceiveRequest& receive);
  void Unpost(ReceiveRequest& receive);
  void RevokeAsk(const ReceiveRequest& receive);
  void NoteAskedOfStalled(uint64_t serial);
  void Detach(ReceiveRequest& receive);

  // Returns OK, or why no message can come for the receive.
  absl::Status CheckHope(const ReceiveRequest& receive);
  void EndIfHopeless(ReceiveRequest& receive);

  // Returns whether those who could send have all said NoMatch, if any has.
  bool AllSaidNoMatch(const ReceiveRequest& receive) const;

  // Returns whether Close has ended the traffic of that context.
  bool IsClosedTo(uint64_t context) const {
    return !closed_.ok() && context != MatchKey::kToAll &&
           context != MatchKey::kFromAll;
  }

  // Gives a message to a receive, or has it wait or be turned away.
  void Dispatch(const MessageRef& message);

  // Returns false, and fails the receive, if the message does not fit.
  bool Give(ReceiveRequest& receive, const MessageRef& message);
  absl::Status CheckFit(const ReceiveRequest& receive,
                        const InboundMessage& message) const;

  MessageRef NewMessage(const MatchKey& key, uint64_t type, size_t size);
  void AnswerAsk(uint64_t ask, const MessageRef& message);
  bool IsUnwanted(const MatchKey& key) const;
  MessageRef Dequeue(InboundMessage& message);
  void TurnAway(InboundMessage& message, Outcome outcome);
  std::string SuggestFor(const MatchKey& pattern) const;

  // Returns false if the peer has overdrawn its credit.
  bool Spend(int peer, EagerCredits::Account& account, size_t cost);
  void Grant(int peer);
  void Charge(InboundMessage& message, size_t cost);
  void Discharge(InboundMessage& message);

  // Sends `message` to each peer that has been asked for such a receive's
  // match.
  void TellAsked(const ReceiveRequest& receive, const ReceiverControl& message);

  PeerTable& peers_;
  GroupTable& groups_;
  RendezvousReceiver& rendezvous_;
  ControlChannel& control_;
  CopyCounts& counts_;
  Recycler& recycler_;
  EagerCredits credits_;

  ReceiveQueue<ReceiveRequest> posted_;
  absl::btree_multiset<MatchKey> standing_;
  MessageQueue<InboundMessage> unexpected_;

  uint64_t last_serial_ = 0;

  // A peer knows of each posted receive that it could match, up to this serial.
  absl::btree_map<int, uint64_t> asked_up_to_;
  uint64_t newest_asked_ = 0;
  // Each entry has a posted receive's serial, and a peer that has said NoMatch
  // to it.
  absl::btree_set<std::pair<uint64_t, int>> unmatched_;

  absl::flat_hash_map<int, size_t> forwarded_cost_by_origin_;
  absl::flat_hash_map<uint64_t, TypeShape> types_;
  absl::Status closed_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_TAG_MATCHER_H_
