// Brings messages and receives together, whichever comes first.

#ifndef PCOMM_P2P_TAG_MATCHER_H_
#define PCOMM_P2P_TAG_MATCHER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "pcomm/p2p/eager_credits.h"
#include "pcomm/p2p/match_queues.h"
#include "pcomm/p2p/receive_request.h"
#include "pcomm/p2p/rendezvous_receiver.h"
#include "pcomm/peer/liveness.h"

namespace pcomm::internal {

class TagMatcher {
 public:
  TagMatcher(PeerTable& peers, const Liveness& liveness, GroupTable& groups,
             RendezvousReceiver& rendezvous, ControlChannel& control,
             CopyCounts& counts, size_t budget)
      : peers_(peers),
        liveness_(liveness),
        groups_(groups),
        rendezvous_(rendezvous),
        control_(control),
        counts_(counts),
        credits_(budget, peers.size()) {}

  // The receipt may end at once.
  void Post(ReceiveRequest& receive);
  // Gives `receipt` the message that `probe` holds. If it does not fit, the
  // receipt fails and the probe keeps it.
  void Hand(ReceiveRequest& probe, ReceiveRequest& receive);
  // One that is matched ends as Cancelled only if its message is withdrawn.
  void Cancel(ReceiveRequest& receive);

  // A held message goes back to its place in the queue. One that is on its way
  // lands in the background if the receipt owns the buffer, and else is given
  // up.
  void Drop(ReceiveRequest& receive);

  // Whether a receive would have to wait for a message that has yet to come.
  bool HasNothingFor(const MatchKey& pattern) const {
    return closed_.ok() && messages_.Find(pattern) == nullptr;
  }
  // Gives such a receive the fragment, if posting it would have done just that.
  bool TryToBypass(Bypass& receive, EagerCredits::Account& account,
                   const FragmentHeader& head, std::span<const std::byte> data);

  // Takes a message that came by way of other ranks.
  void File(const MatchKey& key, uint32_t type,
            std::span<const std::byte> data);
  // Turns away the oldest message that has this address, if there is one.
  void Discard(const MatchKey& key);

  // What waits unreceived that may have been meant for `pattern`, or nothing.
  std::string SuggestFor(const MatchKey& pattern) const;

  // What the sender called the type with that fingerprint.
  TypeShape ShapeOf(uint32_t fingerprint) const;
  bool has_stalled_peers() { return !credits_.stalled().empty(); }
  size_t unexpected_bytes() const { return credits_.kept(); }

  void OnMessage(int peer, EagerCredits::Account& account,
                 const FragmentHeader& head, std::span<const std::byte> data);
  void On(int peer, const TypeAnnouncement& note);
  // A message whose withdrawal has come already is offered to no receive.
  void On(int peer, const ReadyToSend& note, bool withdrawal_follows);
  void On(int peer, const Finished& note) { rendezvous_.On(peer, note); }
  void On(int peer, const Withdrawal& note);
  void On(int peer, const OutOfCredit& note);
  void OnLost(int peer);
  // Fails the group's receives that are in vain.
  void EndHopelessIn(uint64_t group);

  // A standing receive is posted anew after each message. Its messages are kept
  // also once their group is dropped.
  void AddStanding(const MatchKey& pattern) { standing_.insert(pattern); }
  void RemoveStanding(const MatchKey& pattern);
  bool HasStanding(const MatchKey& pattern) const {
    return standing_.contains(pattern);
  }
  bool HasReceivesIn(uint64_t group) const;
  // Turns away the messages that no receive can come for in a dropped group.
  void DiscardUnwanted(uint64_t group);

  // The receipt stays with the message that it has.
  void Settle(ReceiveRequest& receive);

  // Fails all receives, now and later, and turns every message away.
  void Close(const absl::Status& cause);
  // After Close, once no sender can answer any more.
  void FailTransfers();

 private:
  void Seek(ReceiveRequest& receive);
  absl::Status CheckHope(const ReceiveRequest& receive);
  void EndIfHopeless(ReceiveRequest& receive);
  bool IsUnwanted(const MatchKey& key) const;
  // Notes that a receive with this serial takes a message with this address.
  void Overtake(const MatchKey& key, uint64_t serial);

  void Unpost(ReceiveRequest& receive);
  // Returns false, and fails the receipt, if the message does not fit.
  bool Give(ReceiveRequest& receive,
            const std::shared_ptr<InboundMessage>& message);
  absl::Status CheckFit(const ReceiveRequest& receive, uint32_t type,
                        size_t size) const;
  void Sort(const std::shared_ptr<InboundMessage>& message);
  void TurnAway(InboundMessage& message, Outcome outcome);
  void Dequeue(InboundMessage& message);
  void Charge(InboundMessage& message, size_t cost);
  void Discharge(InboundMessage& message);
  bool Spend(int peer, EagerCredits::Account& account, size_t cost);
  void Raise(int peer, EagerCredits::Account& account);
  void TellStalled(const ReceiveRequest& receive, const ReceiverControl& note);

  PeerTable& peers_;
  const Liveness& liveness_;
  GroupTable& groups_;
  RendezvousReceiver& rendezvous_;
  ControlChannel& control_;
  CopyCounts& counts_;
  EagerCredits credits_;
  ReceiveQueue<ReceiveRequest> posted_;
  ReceiveQueue<ReceiveRequest> rematchable_;
  absl::btree_multiset<MatchKey> standing_;
  MessageQueue<InboundMessage> messages_;
  absl::btree_map<uint64_t, std::shared_ptr<InboundMessage>>
      queued_;  // By serial.
  absl::flat_hash_map<uint32_t, TypeShape> types_;
  uint64_t last_serial_ = 0;
  absl::Status closed_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_TAG_MATCHER_H_
