// This is the untyped half of pcomm/sender.h, which has the contracts.
//
// RawSender and RawLoan are inline. While the ring's gate is open to the
// calling thread, they touch nothing but the ring. The functions above them are
// their cold paths.

#ifndef PCOMM_CORE_SENDER_H_
#define PCOMM_CORE_SENDER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/base/optimization.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/options.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/channel/compression/coding.h"
#include "pcomm/channel/message_type.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/ticket.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/ring/port.h"

namespace pcomm::internal {

struct GroupState;
struct RegionState;
struct SenderState;
void Drop(SenderState* sender);

// Only the channels of a multicast have these.
struct SenderExtras {
  // This replaces what the options say of compression.
  std::optional<Coding> coding = std::nullopt;
  // The receiver, on the same host, may read this region as long as it is open.
  const RegionState* shared_slots = nullptr;
  // The channel carries another rank's messages, so this rank's leaving is no
  // clean end.
  bool relays = false;
  // Only the receiver has cause to mind what it misses, so Leave reports no
  // loss.
  bool excuses_losses = false;
};

absl::StatusOr<Handle<SenderState>> OpenSender(GroupState* group, Rank peer,
                                               std::string_view name,
                                               MessageType type,
                                               const ChannelOptions& options,
                                               const SenderExtras& extras = {});

absl::StatusOr<Handle<SenderState>> RedeemTicket(GroupState* group,
                                                 const TicketState& ticket,
                                                 MessageType type);

// Returns the ring in use, which only Grow changes.
WriterPort* PortOf(const SenderState* sender);

Rank PeerOf(const SenderState* sender);
WaitTarget WaitTargetOf(SenderState* sender);
void FeedOtherThreads(SenderState* sender);

// Leaves `slot` as it is if none is free.
absl::Status Reserve(SenderState* sender, const Deadline& deadline,
                     uint32_t& slot);

absl::Status Grow(SenderState* sender, size_t capacity,
                  const Deadline& deadline);
absl::Status Flush(SenderState* sender, const Deadline& deadline);
absl::Status Close(Handle<SenderState> sender);

absl::Status OverCapacityError(const WriterPort* port, size_t count);

// Each of these three ends a loan.
absl::Status SendLoan(WriterPort& port, uint32_t slot, size_t count);
absl::Status FinishSend(WriterPort& port, uint64_t sequence);
void ReturnLoan(WriterPort& port, uint32_t slot);

// Holds a slot to write, or nothing.
class RawLoan {
 public:
  RawLoan() = default;
  RawLoan(WriterPort* port, uint32_t slot) : port_(port), slot_(slot) {}
  RawLoan(RawLoan&& other) noexcept
      : port_(std::exchange(other.port_, nullptr)), slot_(other.slot_) {}
  RawLoan& operator=(RawLoan other) noexcept {
    std::swap(port_, other.port_);
    std::swap(slot_, other.slot_);
    return *this;
  }
  ~RawLoan() {
    if (port_ != nullptr) ReturnLoan(*port_, slot_);
  }

  bool empty() const { return port_ == nullptr; }

  // These five need a slot.
  uint32_t index() const { return slot_; }
  size_t capacity() const { return port_->writer().layout().capacity; }
  std::byte* slot() const { return port_->writer().slot(slot_); }
  std::byte* payload() const {
    return slot() + port_->writer().layout().payload;
  }
  template <typename Header>
  Header& header() const {
    return HeaderIn<Header>(slot());
  }

  // Empties the loan, unless `count` is over its capacity.
  [[gnu::always_inline]] absl::Status Send(size_t count) {
    if (ABSL_PREDICT_FALSE(port_ == nullptr || count > capacity())) {
      return OverCapacityError(port_, count);
    }
    WriterPort& port = *std::exchange(port_, nullptr);
    uint64_t sequence = 0;
    const Handover handover = port.TryPublish(slot_, count, sequence);
    if (ABSL_PREDICT_TRUE(handover == Handover::kDone)) return absl::OkStatus();
    return handover == Handover::kGateClosed ? SendLoan(port, slot_, count)
                                             : FinishSend(port, sequence);
  }

 private:
  WriterPort* port_ = nullptr;
  uint32_t slot_ = 0;
};

class RawSender {
 public:
  explicit RawSender(Handle<SenderState> state)
      : state_(std::move(state)), port_(PortOf(state_.get())) {}
  RawSender(RawSender&& other) noexcept
      : state_(std::move(other.state_)),
        port_(std::exchange(other.port_, nullptr)) {}
  RawSender& operator=(RawSender other) noexcept {
    std::swap(state_, other.state_);
    std::swap(port_, other.port_);
    return *this;
  }

  // This is for the functions above that RawSender does not wrap.
  SenderState* get() const { return state_.get(); }

  const WriterPort* port() const { return port_; }
  size_t capacity() const {
    return port_ == nullptr ? 0 : port_->writer().layout().capacity;
  }

  // Gives a slot for LoanOf, or kNoSlot. `wait` is a Deadline, or WaitOptions
  // of which only the cold path then makes one. The slot has no destructor, and
  // so stays in a register.
  template <typename Wait>
  [[gnu::always_inline]] absl::Status Lend(const Wait& wait, uint32_t& slot) {
    if (ABSL_PREDICT_TRUE(port_ != nullptr && port_->TryLend(slot)))
      return absl::OkStatus();
    uint32_t lent = kNoSlot;
    absl::Status status = internal::Reserve(state_.get(), wait, lent);
    slot = lent;
    return status;
  }

  RawLoan LoanOf(uint32_t slot) const { return {port_, slot}; }

  // Does both, and leaves `loan` as it is if no slot is free.
  template <typename Wait>
  absl::Status Reserve(const Wait& wait, RawLoan& loan) {
    uint32_t slot = 0;
    PCOMM_RETURN_IF_ERROR(Lend(wait, slot));
    if (slot != kNoSlot) loan = LoanOf(slot);
    return absl::OkStatus();
  }

  absl::Status Grow(size_t capacity, const Deadline& deadline) {
    absl::Status status = internal::Grow(state_.get(), capacity, deadline);
    port_ = PortOf(state_.get());
    return status;
  }

  absl::Status Close() {
    port_ = nullptr;
    return internal::Close(std::move(state_));
  }

 private:
  static constexpr uint32_t kNoSlot = ~uint32_t{0};

  Handle<SenderState> state_;
  WriterPort* port_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_CORE_SENDER_H_
