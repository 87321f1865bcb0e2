#ifndef PCOMM_P2P_SEND_QUEUE_H_
#define PCOMM_P2P_SEND_QUEUE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/channel/outbound.h"
#include "pcomm/datatype/cursor.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/memory/buffer.h"
#include "pcomm/memory/recycler.h"
#include "pcomm/p2p/backlog.h"
#include "pcomm/p2p/fragment_encoder.h"
#include "pcomm/p2p/link_compression.h"
#include "pcomm/p2p/link_rings.h"
#include "pcomm/p2p/match_key.h"
#include "pcomm/p2p/outbound_message.h"
#include "pcomm/p2p/outbound_transfer.h"
#include "pcomm/p2p/protocol.h"
#include "pcomm/peer/group_frames.h"
#include "pcomm/peer/group_table.h"
#include "pcomm/peer/peer_table.h"
#include "pcomm/progress/request.h"
#include "pcomm/progress/services.h"
#include "pcomm/progress/waitable.h"
#include "pcomm/telemetry/traffic_counters.h"
#include "pcomm/telemetry/wait_description.h"

namespace pcomm::internal {

class SendQueue;

// A send that has not ended when its request is destroyed is detached.
class SendRequest : public Request {
 public:
  // Says what becomes of a send that nobody waits for any more.
  enum class Fate { kGoesOn, kUnsent, kCutShort };

  ~SendRequest() override { Detach(); }

  // Lets the send end in the background. An exposure is cancelled instead, and
  // so is a send that would have to read borrowed memory.
  Fate Detach();

  void Cancel() override;
  WaitDescription Describe() override { return DescribeSend(key); }

  static WaitDescription DescribeSend(const MatchKey& to);

  MatchKey key;

 private:
  friend class SendQueue;

  SendQueue* queue_ = nullptr;  // It is null unless the send is under way.
  uint64_t id_ = 0;
};

// This is the sending half of protocol.h, towards one peer. Whenever the link
// has room, it takes the first of these steps that is possible:
//
//   1. It sends a control message.
//   2. It admits the oldest message of the backlog, if there is credit for it.
//   3. It says that it is out of credit, and then answers the peer's asks.
//   4. It sends the next chunk of a transfer, a put or a release.
//
// All calls need the job's lock.
class SendQueue {
 public:
  // The first failure of a send that nobody waits for goes into `loss`.
  // `service` is signalled when there may be something to do. `compression` is
  // null if the link compresses nothing.
  SendQueue(PeerTable& peers, Outbound& outbound, int peer, CopyCounts& counts,
            Recycler& recycler, absl::Status& loss, Waitable& service,
            LinkCompression* compression)
      : peers_(peers),
        peer_(peer),
        counts_(counts),
        traffic_(peers.telemetry().traffic(), peer, TrafficCounters::kTagged),
        loss_(loss),
        service_(service),
        compression_(compression),
        smallest_coded_(compression == nullptr ? SIZE_MAX : kSmallestCoded),
        writer_(peers, outbound, peer, service),
        control_(recycler),
        sends_(recycler),
        backlog_(recycler),
        streams_(recycler) {}

  LinkWriter& writer() { return writer_; }

  // Starting.

  // Opens the rings that `message` needs, and announces its type. If that fails
  // for lack of memory, the link stays as it was.
  absl::Status Prepare(const OutboundMessage& message);

  // Returns whether only a full ring could keep such an eager message from
  // going now.
  bool IsClearFor(const ElementType& type, size_t size) {
    return (&type == last_type_ || IsAnnounced(type)) && control_.empty() &&
           backlog_.empty() && spent_ + CostOf(size) <= credit_limit_;
  }

  // Sends an eager message. The link must be clear, and have room.
  void SendNow(uint64_t context, int64_t tag, const Buffer& buffer);

  // `request` may be null, or end within this call.
  void Start(OutboundMessage message, SendRequest* request = nullptr);

  void SendControl(const ControlMessage& message);

  // Leaves the sending to the service, so any code may call it.
  void SendControlLater(const ControlMessage& message);

  // Sends the notice once none of its group's messages waits in the backlog.
  void SendBehindMessages(const GroupDroppedFrame& notice);

  // Events from the peer.

  void On(const ClearToSend& clear);
  void On(const Resume& resume);
  void On(const Halt& halt);
  void On(const Closed& closed);
  void On(const CreditGrant& grant);
  void On(const Ask& ask);
  void On(const AskRevoked& revoked);
  void On(const GetRequest& get);
  void OnPut(uint64_t exposure, uint64_t offset,
             std::span<const std::byte> data);

  // Ending early.

  // Withdraws the group's messages that are not matched.
  void OnRevoked(const GroupRecord& group);

  // Fails the group's messages that the peer has not yet heard of.
  void FailUnsent(uint64_t group, const absl::Status& cause);

  // Cancels the exposures and the borrowed sends of a rank that is leaving.
  void CancelWhatCannotLinger();

  // Ends everything without the peer's answer.
  void FailAll(const absl::Status& cause);

  // State.

  bool idle() const { return control_.empty() && sends_.empty(); }
  bool has_sent() const { return writer_.sequence() > 0 || !idle(); }

  // Returns whether anything is left but what was cancelled, or is exposed.
  bool owes_delivery() const;

  // These three are as a Service's.
  bool Ready() { return !idle() && NextStep() != Step::kNone; }
  Served Serve();
  Arming Arm() { return idle() ? Arming::kArmed : writer_.Arm(); }

 private:
  friend class SendRequest;

  // Holds a message with all that is known of its progress.
  struct Entry : OutboundMessage {
    uint64_t id = 0;
    SendRequest* request = nullptr;  // It is null in the background.
    OutboundTransfer transfer = {};
    Cursor cursor = {};
    absl::Status why_withdrawn = {};  // It is OK if the sender cancelled.
    int open_gets = 0;
    // The first opens the buffer to the peer, and the second leads into the
    // peer's.
    std::unique_ptr<Registration> registration = nullptr;
    std::unique_ptr<RemoteMemory> target = nullptr;
    // This is what the registration opens, which for borrowed memory is a
    // storage of its own.
    std::shared_ptr<Storage> opened = nullptr;
    Lease lease = {};
    bool peer_has_data = false;
    int64_t bytes_saved = 0;
  };

  struct QueuedControl {
    RecycledString bytes;
    uint64_t withdrawn_transfer;
  };

  enum class Step {
    kNone,
    kControl,
    kAdmit,
    kStall,
    kAnswer,
    kNoMatch,
    kStream
  };

  Step NextStep();

  // Opens the ring if need be. Without memory for it, it dismisses the peer.
  bool HasRoom(size_t size);

  void Pump();
  void Queue(const ControlMessage& message, uint64_t withdrawn_transfer = 0);
  bool IsAnnounced(const ElementType& type);
  void AnnounceType(const ElementType& type);

  void WriteControl();

  // Returns the size of the message if it goes eagerly now, and else nothing.
  std::optional<size_t> EagerSizeNow(const Entry& send);
  void Admit(Entry& send);
  void Announce(Entry& send, uint64_t ask);
  // Returns the key by which the peer can reach the buffer, if there is one.
  std::string Open(Entry& send);
  // Afterwards the peer's own copy counts only if the transfer is finished.
  void EndLease(Entry& send);
  void BeginData(Entry& send);
  void SendChunk(Entry& send);
  void CopyToTarget(Entry& send);
  void FinishData(Entry& send);

  // These are for fragments and puts of at least smallest_coded_ bytes.
  void SendNowCompressed(uint64_t context, int64_t tag, const Buffer& buffer);
  // Returns the bytes that it has saved.
  int64_t WriteCompressed(FragmentHeader header, const FragmentPlace& place,
                          Cursor& source, size_t size);
  // Calls `write`, within a probe if one is due and the message `repeats`.
  void WriteGauged(size_t size, bool repeats, absl::FunctionRef<void()> write);
  void WriteProbed(size_t size, absl::FunctionRef<void()> write);
  // Writes the control messages that can go, and leaves the wide slot alone.
  void WriteNarrowControls();
  static FragmentPlace PlaceOfNextChunk(const Entry& send);

  void Cancel(Entry& send, bool may_resume);
  SendRequest::Fate Detach(Entry& send);
  void LeaveBacklog(const Entry& send);
  void EndIfClosed(Entry& send);
  void End(Entry& send, const absl::Status& status);

  Entry* Find(uint64_t id);
  Entry* FindExposure(uint64_t id, uint64_t offset, uint64_t size);

  PeerTable& peers_;
  int peer_;
  CopyCounts& counts_;
  TrafficCounters::Entry traffic_;
  absl::Status& loss_;
  Waitable& service_;
  LinkCompression* compression_;
  size_t smallest_coded_;
  LinkWriter writer_;

  std::list<QueuedControl, Recycled<QueuedControl>> control_;
  std::string encoded_;
  absl::flat_hash_map<uint64_t, GroupDroppedFrame> notices_by_group_;
  // These asks are in the groups of those notices. Some may have been answered.
  absl::btree_set<uint64_t> last_asks_;
  std::map<uint64_t, Entry, std::less<>,
           Recycled<std::pair<const uint64_t, Entry>>>
      sends_;
  Backlog backlog_;
  // Some of these may have ended or been withdrawn.
  std::list<uint64_t, Recycled<uint64_t>> streams_;
  uint64_t last_id_ = 0;

  uint64_t spent_ = 0;
  uint64_t credit_limit_ = kFirstCredit;
  bool said_out_of_credit_ = false;
  uint64_t answer_ = 0;  // This message is announced for an ask.

  const ElementType* last_type_ = nullptr;
  absl::flat_hash_set<uint64_t> announced_types_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_SEND_QUEUE_H_
