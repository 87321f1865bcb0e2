// The sending half of notes.h, towards one peer.

#ifndef PCOMM_P2P_SEND_QUEUE_H_
#define PCOMM_P2P_SEND_QUEUE_H_

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <span>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "pcomm/p2p/backlog.h"
#include "pcomm/p2p/link_rings.h"
#include "pcomm/p2p/outbound_message.h"
#include "pcomm/p2p/protocol.h"
#include "pcomm/progress/waitable.h"

namespace pcomm::internal {

// Notes go first, then waiting messages in order, then chunks.
class SendQueue {
 public:
  // The first failure of a send that nobody waits for goes into `loss`.
  // `service` is signalled when there may be something to do.
  SendQueue(PeerTable& peers, Outbound& outbound, int peer, CopyCounts& counts,
            absl::Status& loss, Waitable& service)
      : peers_(peers),
        peer_(peer),
        counts_(counts),
        account_(peers.telemetry().traffic(), peer, TrafficCounters::kTagged),
        loss_(loss),
        service_(service),
        writer_(peers, outbound, peer, service) {}

  LinkWriter& writer() { return writer_; }

  // Whether only a full ring could keep such a small message from going now.
  bool IsClearFor(const ElementType& type, size_t size) {
    if (&type != last_type_) Introduce(type);
    return notes_.empty() && backlog_.empty() &&
           spent_ + CostOf(size) <= allowance_;
  }
  // Needs a clear link with room.
  void SendNow(uint64_t context, int64_t tag, const ElementType& type,
               const Bytes& bytes);

  // Returns its number. It may have ended already.
  uint64_t Start(OutboundMessage outbound);
  // Ends it early if it can; the waiter learns whether it did.
  void Cancel(uint64_t id) { Cancel(id, /*may_resume=*/true); }
  // Lets it end in the background. An exposure is cancelled instead, and so is
  // a send that would have to read borrowed bytes.
  enum class Fate { kGoesOn, kUnsent, kCutShort };
  Fate Detach(uint64_t id);

  void Post(const ControlMessage& note);

  void On(const ClearToSend& note);
  void On(const Resume& note);
  void On(const Halt& note);
  void On(const Closed& note);
  void On(const CreditGrant& note);
  void On(const Ask& note);
  void On(const AskRevoked& note);
  void On(const GetRequest& note);
  void OnPut(uint64_t exposure, uint64_t offset,
             std::span<const std::byte> data);

  void CancelUnmatched(uint64_t context, const absl::Status& cause);
  // Fails the group's messages that the peer has not yet heard of.
  void FailUnsent(uint64_t group, const absl::Status& cause);

  bool has_sent() const { return writer_.sequence() > 0 || !idle(); }
  // Posts the notice once none of its group's messages waits to be sent.
  void PostBehindMessages(const GroupDroppedFrame& notice);

  // For a rank that leaves: cancels exposures, and the sends of waiting
  // threads.
  void CancelWhatCannotLinger();
  bool idle() const { return notes_.empty() && outbound_.empty(); }
  // Whether anything is left but what was cancelled, or waits for the peer's
  // use.
  bool owes_delivery() const;
  // Unless `peer_is_dead`, it may still write to what is exposed.
  void FailAll(const absl::Status& cause, bool peer_is_dead);

  // As those of a Service.
  bool Ready() { return !idle() && NextStep() != Step::kNone; }
  bool Serve();
  Arming Arm() { return idle() ? Arming::kArmed : writer_.Arm(); }

 private:
  enum class Step { kNone, kControl, kAdmit, kStall, kAnswer, kStream };

  Step NextStep();
  void Pump();
  void Introduce(const ElementType& type);
  void Admit(OutboundMessage& outbound);
  void Announce(OutboundMessage& outbound, uint64_t ask);
  bool MoveDirectly(OutboundMessage& outbound, const std::string& key);
  void Stream(OutboundMessage& outbound);
  void Proceed(OutboundMessage& outbound);
  void Withdraw(OutboundMessage& outbound, bool may_resume);
  void Cancel(uint64_t id, bool may_resume);
  void LeaveBacklog(const OutboundMessage& outbound);
  void Conclude(OutboundMessage& outbound);
  void End(OutboundMessage& outbound, const absl::Status& status);
  OutboundMessage* Find(uint64_t id);
  OutboundMessage* FindExposure(uint64_t id, uint64_t offset, uint64_t size);
  void Queue(const ControlMessage& note, uint64_t withdrawn_transfer = 0);

  PeerTable& peers_;
  int peer_;
  CopyCounts& counts_;
  TrafficCounters::Entry account_;
  absl::Status& loss_;
  Waitable& service_;
  LinkWriter writer_;
  struct QueuedNote {
    std::string bytes;
    uint64_t withdrawn_transfer;
  };
  std::list<QueuedNote> notes_;
  absl::flat_hash_map<uint64_t, GroupDroppedFrame> notices_;  // By group.
  std::map<uint64_t, OutboundMessage> outbound_;
  Backlog backlog_;
  std::list<uint64_t> streams_;  // Some may have ended or been withdrawn.
  uint64_t last_id_ = 0;
  uint64_t spent_ = 0;
  uint64_t allowance_ = kFirstAllowance;
  bool said_stalled_ = false;
  uint64_t answer_ = 0;  // The message that is announced for an ask.
  const ElementType* last_type_ = nullptr;
  absl::flat_hash_set<uint32_t> introduced_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_SEND_QUEUE_H_
