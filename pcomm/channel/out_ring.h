#ifndef PCOMM_CHANNEL_OUT_RING_H_
#define PCOMM_CHANNEL_OUT_RING_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/platform.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/channel/coded_writer.h"
#include "pcomm/channel/compression/coding.h"
#include "pcomm/channel/frames.h"
#include "pcomm/channel/ring_memory.h"
#include "pcomm/channel/ring_user.h"
#include "pcomm/channel/sender_protocol.h"
#include "pcomm/memory/budget.h"
#include "pcomm/memory/pool.h"
#include "pcomm/memory/storage.h"
#include "pcomm/peer/group_kind.h"
#include "pcomm/peer/peer_table.h"
#include "pcomm/progress/progress.h"
#include "pcomm/progress/waitable.h"
#include "pcomm/ring/ring.h"
#include "pcomm/telemetry/tracer.h"

namespace pcomm::internal {

// Holds what only some rings have.
struct RingExtras {
  // The receiver may read this shared memory for as long as it has the ring.
  std::shared_ptr<Storage> shared_slots = nullptr;

  // The ring carries another rank's messages, so this rank's leaving is no
  // clean end.
  bool relays = false;

  bool excuses_losses = false;  // It begins as after ExcuseLosses.

  GroupKind group_kind = GroupKind::kUser;
};

// Returns how errors name a sender, given its OpenFrame::account_name.
std::string LabelOfSender(int rank, std::string_view name, int peer);

// This is the sender's side of one ring, from Open to Release. It moves the
// messages, and leaves the decisions to a SenderProtocol. Where the carrier
// shares no memory it fills a copy of the ring, which also holds what is sent
// before the grant.
//
// All calls need the job's lock, unless they say otherwise.
class OutRing : public WriterPort {
 public:
  // Sends `request`, completed with the layout. `memory` must be committed.
  static absl::StatusOr<std::unique_ptr<OutRing>> Open(PeerTable& peers,
                                                       int peer,
                                                       OpenFrame request,
                                                       RingMemory memory,
                                                       RingExtras extras);
  ~OutRing();

  uint64_t id() const { return id_; }
  uint64_t group() const { return group_; }
  int peer() const { return peer_; }
  const std::string& name() const { return name_; }
  std::string label() const {
    return LabelOfSender(peers_.rank(), name_, peer_);
  }
  Coding coding() const { return coding_ == nullptr ? Coding() : *coding_; }
  bool is_link() const { return is_link_; }
  bool relays() const { return extras_.relays; }
  RingUser& user() { return user_; }
  const SenderProtocol& protocol() const { return protocol_; }

  // Lending. A loan counts until Settle, also after it was sent.

  // This needs no lock, and fails unless the gate is open to this thread.
  Attempt TryLendAgain(uint32_t beat, uint32_t& slot);

  std::optional<uint32_t> FindFreeSlot();
  using WriterPort::Lend;
  uint32_t loans();
  void TakeBack(uint32_t slot);
  uint64_t Send(uint32_t slot, size_t count);
  void Settle();

  // Tells a reader that asked for it about what was just sent. Returns false if
  // the reader says that it has stopped.
  bool AnswerDoorbell() {
    if (!mapped_) return true;
    peers_.FenceBeforeDoorbell();
    const uint64_t doorbell =
        writer_.reader_doorbell().load(std::memory_order_acquire);
    return doorbell == kSilent || RingDoorbell(doorbell);
  }

  // Opens the gate if sending needs nothing but the ring.
  void OfferGate();

  // A link fills its slots in order and under the lock, and so needs no loans.

  [[gnu::always_inline]] bool NextIsFree() {
    return mapped_ ? writer_.NextIsFreeInOrder() : writer_.NextIsFree();
  }
  bool RunIsFree() { return writer_.RunIsFree(); }
  bool PrepareNext() { return mapped_ && writer_.PrepareNext(); }

  // Sends the next slot, which is filled already. Returns the message's number.
  uint64_t SendNext(size_t count) {
    Transmit(writer_.Publish(writer_.next(), count));
    AnswerDoorbell();
    return writer_.sequence();
  }

  // Waiting and ending.

  Arming Arm();
  void Disarm();

  // Sends no more. The End frame follows the last message as soon as it can.
  void End(Ending ending, uint64_t successor = 0);

  // Returns the protocol's failure for the user, which then counts as reported.
  absl::Status ReportFailure();

  // Says that the user has been told in another way that messages may be lost.
  void ExcuseLosses() { reported_ = true; }

  bool HasUnreportedLoss() const {
    return protocol_.has_lost_messages() && !reported_;
  }

  // Telemetry.

  // Counts a wait for a free slot that began at `start`. It needs no lock, but
  // only the channel's current thread may call it.
  void CountStall(Nanos start);

  Flow CountFlow();

  // Traces the last message sent.
  void TraceSend(Nanos start, size_t bytes) const {
    if (Tracer* const tracer = peers_.telemetry().tracer()) {
      tracer->Sent(start,
                   {name(), group_, peer_, id_, writer_.sequence(), bytes});
    }
  }

  // Events.

  void On(const GrantFrame& frame);
  void On(const RefuseFrame& frame);
  void On(const CreditFrame& frame);
  void On(const CreditBellFrame& /*frame*/) {}
  void On(const PaceFrame& frame);
  void On(const StopFrame& frame);
  void On(const ReleaseFrame& frame);
  void OnLost(const absl::Status& status);

 private:
  OutRing(PeerTable& peers, int peer, const OpenFrame& request,
          RingMemory memory, RingExtras extras);

  void Transmit(const Publication& change) {
    if (remote_ != nullptr) {
      remote_->Write(block_, change);
    } else if (!mapped_) {
      staged_.push_back(change);
    }
  }

  bool RingDoorbell(uint64_t doorbell);
  absl::Status StatusOfStop(Ending ending) const;

  // Carries out what the protocol has decided.
  void Apply(const SenderProtocol::Actions& actions);

  PeerTable& peers_;
  uint64_t id_;
  uint64_t group_;
  int peer_;
  bool is_link_;
  bool reported_ = false;
  std::string name_;
  RingExtras extras_;
  RingUser user_;
  SenderProtocol protocol_;
  uint64_t successor_ = 0;

  Budget::Charge charge_;
  std::shared_ptr<Block> block_;
  // Where the ring is not shared, messages wait in `staged_` until the grant
  // has brought the way into the receiver's memory.
  std::unique_ptr<RemoteMemory> remote_;
  std::vector<Publication> staged_;

  // The first is null unless the options ask for packing, and the second unless
  // the carrier allows it too.
  std::unique_ptr<const Coding> coding_;
  std::unique_ptr<CodedWriter> coded_;

  int64_t bytes_saved_ = 0;
  std::atomic<Nanos> stalled_ = Nanos::zero();
};

}  // namespace pcomm::internal

#endif  // PCOMM_CHANNEL_OUT_RING_H_
