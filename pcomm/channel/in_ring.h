#ifndef PCOMM_CHANNEL_IN_RING_H_
#define PCOMM_CHANNEL_IN_RING_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "pcomm/channel/coded_reader.h"
#include "pcomm/channel/ring_user.h"
#include "pcomm/channel/type_cache.h"
#include "pcomm/memory/budget.h"
#include "pcomm/peer/frames.h"
#include "pcomm/peer/peer_table.h"
#include "pcomm/progress/progress.h"
#include "pcomm/ring/port.h"

namespace pcomm::internal {

// The receiver's side of one ring, from Grant to Release (see frames.h). The
// rings of a channel that has grown form a chain. All calls need the job's
// lock, but for TryTakeAgain.
class InRing : public ReaderPort {
 public:
  // Posts the grant.
  static absl::StatusOr<std::unique_ptr<InRing>> Grant(
      PeerTable& peers, int peer, const OpenFrame& request, SharedType type,
      const RingLayout& layout, Budget& budget);
  ~InRing();

  uint64_t id() const { return id_; }
  int peer() const { return peer_; }
  const MessageType& type() const { return *type_; }
  bool is_link() const { return is_link_; }
  const Coding& coding() const { return coding_; }
  RingUser& user() { return user_; }
  InRing* successor() const { return successor_; }
  std::span<std::byte> shared_slots() const { return shared_slots_; }
  bool is_spare() const { return role_ == Role::kSpare; }
  bool ended() const { return end_.has_value(); }

  // Taking. A message counts as held until Settle, also after Return.
  Attempt TryTakeAgain(uint32_t beat, Delivery& delivery);
  bool HasMessage();
  // Empty if there is no message; DataLoss if it is malformed. The call that
  // takes it began at `start`.
  absl::StatusOr<std::optional<Delivery>> TakeNext(Nanos start);
  uint32_t held();
  // With `hurry`, the credit does not wait for other traffic.
  void Return(uint32_t slot, bool hurry) {
    Seize();
    mapped_ ? Free(slot) : PostCredit(slot, hurry);
  }
  void AnswerDoorbell() {
    if (!mapped_) return;
    peers_.FenceBeforeDoorbell();
    if (reader_.writer_doorbell().load(std::memory_order_relaxed) != kSilent) {
      RingDoorbell();
    }
  }
  void Settle();
  // Takes and returns the message in the next slot, which was read in place.
  // For a ring whose gate is never opened.
  void SkipNext() {
    const uint32_t slot = reader_.next();
    reader_.Take({slot, 0});
    mapped_ ? reader_.Free(slot) : PostCredit(slot, /*hurry=*/false);
    AnswerDoorbell();
  }

  // Sends deferred credits if the sender has no slot without them.
  void RelieveSender();

  // Whether all that will ever come has come.
  bool complete() const { return end_.has_value() || !loss_.ok(); }
  // What follows the last message of a complete ring with no successor.
  absl::Status FinalStatus() const;

  // Opens the gate if receiving needs nothing but the ring.
  void OfferGate();
  Arming Arm();
  void Disarm();

  // No more is taken: because all was, or because the receiver stops.
  void Retire();
  void Stop(Ending ending);
  bool wanted() const { return role_ == Role::kWanted; }

  // Whether the memory is no longer needed, held messages aside.
  bool concluded() const { return complete() && !wanted(); }
  void PostRelease();

  // Not for a link, whose messages the post office counts.
  Flow CountFlow();
  // The last message taken, as a trace shows it.
  void TraceReceive(Nanos start, size_t bytes) const {
    if (Tracer* const tracer = peers_.telemetry().tracer()) {
      tracer->Received(start, {name_, peer_, id_, reader_.sequence(), bytes});
    }
  }

  template <typename ProbeFrame>
  void OnProbe(const ProbeFrame& frame) {
    if (coded_ != nullptr) coded_->On(frame);
  }
  // `successor` is the spare ring that the frame names, if it names one.
  void OnEnd(const EndFrame& frame, InRing* successor);
  void OnLost(const absl::Status& status);

 private:
  enum class Role : uint8_t { kSpare, kWanted, kRetired };

  InRing(PeerTable& peers, int peer, const OpenFrame& request, SharedType type)
      : peers_(peers),
        id_(request.ring),
        type_(std::move(type)),
        coding_(request.coding),
        name_(request.account_name()),
        peer_(peer),
        is_link_(request.purpose == Purpose::kLink),
        role_(request.purpose == Purpose::kSpare ? Role::kSpare
                                                 : Role::kWanted) {}

  absl::Status Unpack(Arrival& arrival);
  uint32_t CountDeferredCredits();
  void PostCredit(uint32_t slot, bool hurry);
  void RingDoorbell();

  PeerTable& peers_;
  uint64_t id_;
  SharedType type_;
  Coding coding_;
  std::string name_;
  int64_t bytes_saved_ = 0;
  int peer_;
  bool is_link_;
  Role role_;
  Ending stop_reason_ = Ending::kClosed;
  uint32_t deferred_credits_ = 0;
  RingUser user_;
  Budget::Charge charge_;
  std::unique_ptr<RemoteMemory> window_;    // If mapped.
  std::shared_ptr<Block> block_;            // If not.
  std::unique_ptr<Registration> exposure_;  // Likewise.
  std::unique_ptr<CodedReader> coded_;      // If its messages may be packed.
  std::unique_ptr<RemoteMemory> shared_slots_memory_;
  std::span<std::byte> shared_slots_;
  std::optional<EndFrame> end_;
  absl::Status loss_;
  InRing* successor_ = nullptr;  // Valid while this ring is wanted.
};

}  // namespace pcomm::internal

#endif  // PCOMM_CHANNEL_IN_RING_H_
