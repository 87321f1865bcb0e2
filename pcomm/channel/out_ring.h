#ifndef PCOMM_CHANNEL_OUT_RING_H_
#define PCOMM_CHANNEL_OUT_RING_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "pcomm/channel/coded_writer.h"
#include "pcomm/channel/ring_user.h"
#include "pcomm/memory/budget.h"
#include "pcomm/peer/frames.h"
#include "pcomm/peer/group_table.h"
#include "pcomm/peer/peer_table.h"
#include "pcomm/progress/progress.h"
#include "pcomm/ring/port.h"

namespace pcomm::internal {

// What a ring has more as part of a multicast channel.
struct RingExtras {
  // Shared memory that the receiver may read for as long as it has the ring. It
  // is a pointer so that it is copied only under the job's lock.
  const std::shared_ptr<Block>* shared_slots = nullptr;
  // It carries another rank's messages, so this rank's leaving is no clean end.
  bool relays = false;
  GroupKind group_kind = GroupKind::kUser;
};

// How errors name a sender, given its OpenFrame::account_name.
std::string LabelOfSender(int rank, std::string_view name, int peer);

// The sender's side of one ring, from Open to Release (see frames.h). Where the
// carrier shares no memory it fills a copy of the ring, which also holds what
// is sent before the grant. All calls need the job's lock, but for
// TryLendAgain.
class OutRing : public WriterPort {
 public:
  // Posts `request`, completed with the layout.
  static absl::StatusOr<std::unique_ptr<OutRing>> Open(
      PeerTable& peers, Budget& budget, int peer, OpenFrame request,
      const RingLayout& layout, const RingExtras& extras);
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
  RingUser& user() { return user_; }
  bool relays() const { return relays_; }
  bool granted() const { return granted_; }
  bool ending() const { return ending_.has_value(); }

  // Why no more can be sent, or OK. ReportFailure is for telling the user.
  const absl::Status& failure() const { return failure_; }
  absl::Status ReportFailure();
  // The user has been told in another way that messages may be lost.
  void ExcuseLosses() { reported_ = true; }

  // Lending. A loan counts until Settle, also after it was sent.
  Attempt TryLendAgain(uint32_t beat, uint32_t& slot);
  std::optional<uint32_t> FindFreeSlot();
  // For a ring whose gate is never opened.
  bool NextIsFree() { return writer_.NextIsFree(); }
  bool RunIsFree() { return writer_.RunIsFree(); }
  // Lends the next slot, which is filled already, sends it and settles.
  uint64_t SendNext(size_t count) {
    Transmit(writer_.Publish(writer_.next(), count));
    AnswerDoorbell();
    return writer_.sequence();
  }
  bool PrepareNext() { return mapped_ && writer_.PrepareNext(); }
  uint32_t loans();
  using WriterPort::Lend;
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
  Arming Arm();
  void Disarm();

  // No more is sent. End follows the last message as soon as it can.
  void End(Ending ending, uint64_t successor = 0);
  bool AwaitsGrantToEnd() const { return !end_posted_ && !released_ && !lost_; }

  // After a failure: whether the receiver got the message, or all of them.
  bool WasReceived(uint64_t sequence) const { return sequence <= received_; }
  bool AllWereReceived() const { return WasReceived(writer_.sequence()); }
  // Whether messages were neither received nor turned down by a receiver.
  bool HasLostMessages() const;
  bool HasUnreportedLoss() const { return HasLostMessages() && !reported_; }

  // Whether the protocol is over. The memory is then no longer needed.
  bool concluded() const { return released_ || lost_; }

  // A wait for a free slot, which began at `start`, has ended. Needs no lock,
  // but the handle's turn.
  void CountStall(Nanos start);
  // Not for a link, whose messages the post office counts.
  Flow CountFlow();
  // The last message sent, as a trace shows it.
  void TraceSend(Nanos start, size_t bytes) const {
    if (Tracer* const tracer = peers_.telemetry().tracer()) {
      tracer->Sent(start, {name(), peer_, id_, writer_.sequence(), bytes});
    }
  }

  void On(const GrantFrame& frame);
  void On(const RefuseFrame& frame);
  void On(const CreditFrame& frame);
  void On(const CreditBellFrame& /*frame*/) {}
  void On(const PaceFrame& frame) {
    if (coded_ != nullptr) coded_->On(frame);
  }
  void On(const StopFrame& frame);
  void On(const ReleaseFrame& frame);
  void OnLost(const absl::Status& status);

 private:
  OutRing(PeerTable& peers, int peer, const OpenFrame& request)
      : peers_(peers),
        id_(request.ring),
        group_(request.group),
        name_(request.account_name()),
        coding_(request.coding.may_pack()
                    ? std::make_unique<const Coding>(request.coding)
                    : nullptr),
        peer_(peer),
        is_link_(request.purpose == Purpose::kLink) {}

  absl::Status Allocate(Budget& budget, const RingLayout& layout);
  void Transmit(const Publication& change) {
    if (window_ != nullptr) {
      window_->Write(block_, change);
    } else if (!mapped_) {
      staged_.push_back(change);
    }
  }
  bool RingDoorbell(uint64_t doorbell);
  void Fail(const absl::Status& cause, uint64_t received);
  void PostEndIfDue();

  PeerTable& peers_;
  uint64_t id_;
  uint64_t group_;
  std::string name_;
  std::unique_ptr<const Coding> coding_;  // If its messages may be packed.
  int64_t bytes_saved_ = 0;
  std::atomic<Nanos> stalled_ = Nanos::zero();
  RingUser user_;
  Budget::Charge charge_;
  std::shared_ptr<Block> block_;
  size_t block_size_ = 0;
  std::unique_ptr<RemoteMemory> window_;  // Unless mapped, from the grant on.
  std::unique_ptr<CodedWriter> coded_;    // If they may be on this carrier.
  std::shared_ptr<Block> shared_slots_;
  std::vector<Publication> staged_;
  uint64_t successor_ = 0;
  absl::Status failure_;
  uint64_t received_ = 0;
  int peer_;
  std::optional<Ending> ending_;
  bool is_link_;
  bool relays_ = false;
  GroupKind group_kind_ = GroupKind::kUser;
  bool granted_ = false;
  bool end_posted_ = false;
  bool released_ = false;
  bool lost_ = false;
  bool turned_down_ = false;
  bool reported_ = false;
};

}  // namespace pcomm::internal

#endif  // PCOMM_CHANNEL_OUT_RING_H_
