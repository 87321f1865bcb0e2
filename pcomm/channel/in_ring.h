#ifndef PCOMM_CHANNEL_IN_RING_H_
#define PCOMM_CHANNEL_IN_RING_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/platform.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/channel/coded_reader.h"
#include "pcomm/channel/compression/coding.h"
#include "pcomm/channel/frames.h"
#include "pcomm/channel/message_type.h"
#include "pcomm/channel/ring_user.h"
#include "pcomm/channel/type_cache.h"
#include "pcomm/memory/budget.h"
#include "pcomm/memory/pool.h"
#include "pcomm/peer/peer_table.h"
#include "pcomm/progress/progress.h"
#include "pcomm/progress/waitable.h"
#include "pcomm/ring/layout.h"
#include "pcomm/ring/port.h"
#include "pcomm/ring/ring.h"
#include "pcomm/telemetry/tracer.h"

namespace pcomm::internal {

// This is the receiver's side of one ring, from Open to Release in frames.h.
// The rings of a channel that has grown form a chain.
//
//   spare  --- its predecessor ends --->  wanted  --- Retire, Stop ---> retired
//
// All calls need the job's lock, unless they say otherwise.
class InRing : public ReaderPort {
 public:
  // Takes the ring's memory, but does not yet answer the request.
  static absl::StatusOr<std::unique_ptr<InRing>> Create(
      PeerTable& peers, int peer, const OpenFrame& request, SharedType type,
      const RingLayout& layout, Budget& budget);
  ~InRing();

  // Commits up to kLongStepBytes of the memory, and grants the ring once all is
  // committed. Returns whether it has done so.
  absl::StatusOr<bool> PrepareAndGrant();

  uint64_t id() const { return id_; }
  int peer() const { return peer_; }
  const MessageType& type() const { return *type_; }
  bool is_link() const { return is_link_; }
  const Coding& coding() const { return coding_; }
  RingUser& user() { return user_; }
  InRing* successor() const { return successor_; }
  std::span<std::byte> shared_slots() const { return shared_slots_; }

  // Taking. A message counts as held until Settle, also after Return.

  // This needs no lock, and fails unless the gate is open to this thread.
  Attempt TryTakeAgain(uint32_t beat, Delivery& delivery);

  bool HasMessage();

  // Returns nothing if there is no message, and DataLoss if it is malformed.
  // The call that takes it began at `start`.
  absl::StatusOr<std::optional<Delivery>> TakeNext(Nanos start);

  uint32_t held();

  // With `hurry`, the credit does not wait for other traffic.
  void Return(uint32_t slot, bool hurry) {
    Seize();
    mapped_ ? Free(slot) : SendCredit(slot, hurry);
  }

  // Tells a writer that asked for it about the slot that was just returned.
  void AnswerDoorbell() {
    if (!mapped_) return;
    peers_.FenceBeforeDoorbell();
    if (reader_.writer_doorbell().load(std::memory_order_relaxed) != kSilent) {
      RingDoorbell();
    }
  }

  void Settle();

  // Takes and returns the message in the next slot, which a link has read in
  // place.
  void SkipNext() {
    const uint32_t slot = reader_.next();
    reader_.Take({slot, 0});
    mapped_ ? reader_.Free(slot) : SendCredit(slot, /*hurry=*/false);
    AnswerDoorbell();
  }

  // Sends the deferred credits if the sender has no slot without them.
  void RelieveSender();

  // Opens the gate if receiving needs nothing but the ring.
  void OfferGate();

  // Waiting and ending.

  Arming Arm();
  void Disarm();

  bool is_spare() const { return role_ == Role::kSpare; }
  bool wanted() const { return role_ == Role::kWanted; }
  bool ended() const { return end_.has_value(); }

  // Returns whether all that will ever come has come.
  bool complete() const { return end_.has_value() || !loss_.ok(); }

  // Returns whether the memory is no longer needed, held messages aside.
  bool concluded() const { return complete() && !wanted(); }

  // Returns what follows the last message of a complete ring with no successor.
  absl::Status FinalStatus() const;

  // After both, no more is taken. Stop also tells the sender.
  void Retire();
  void Stop(Ending ending);

  void SendRelease();

  // Telemetry.

  Flow CountFlow();

  // Traces the last message taken.
  void TraceReceive(Nanos start, size_t bytes) const {
    if (Tracer* const tracer = peers_.telemetry().tracer()) {
      tracer->Received(start,
                       {name_, group_, peer_, id_, reader_.sequence(), bytes});
    }
  }

  // Events.

  template <typename ProbeFrame>
  void OnProbe(const ProbeFrame& frame) {
    if (coded_ != nullptr) coded_->On(frame);
  }

  // `successor` is the spare ring that the frame names, if it names one.
  void OnEnd(const EndFrame& frame, InRing* successor);

  // Nothing more will come: the peer is gone, or the ring was refused after
  // all.
  void OnLost(const absl::Status& status);

 private:
  enum class Role : uint8_t { kSpare, kWanted, kRetired };

  InRing(PeerTable& peers, int peer, const OpenFrame& request, SharedType type)
      : peers_(peers),
        id_(request.ring),
        group_(request.group),
        type_(std::move(type)),
        coding_(request.coding),
        name_(request.account_name()),
        peer_(peer),
        is_link_(request.purpose == Purpose::kLink),
        role_(request.purpose == Purpose::kSpare ? Role::kSpare
                                                 : Role::kWanted) {}

  absl::Status MapSendersMemory(const OpenFrame& request,
                                const RingLayout& layout);
  absl::Status Unpack(Arrival& arrival);
  uint32_t CountDeferredCredits();
  void SendCredit(uint32_t slot, bool hurry);
  void RingDoorbell();

  PeerTable& peers_;
  uint64_t id_;
  uint64_t group_;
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

  // A shared ring lies in the sender's memory.
  std::unique_ptr<RemoteMemory> remote_;
  std::unique_ptr<RemoteMemory> shared_slots_memory_;
  std::span<std::byte> shared_slots_;

  // Any other ring lies in this rank's, and is registered when it is granted.
  std::shared_ptr<Block> block_;
  std::unique_ptr<Registration> registration_;
  std::unique_ptr<CodedReader> coded_;  // It is null unless packs may come.

  std::optional<EndFrame> end_;
  absl::Status loss_;
  InRing* successor_ = nullptr;  // It is valid while this ring is wanted.
};

}  // namespace pcomm::internal

#endif  // PCOMM_CHANNEL_IN_RING_H_
