// The sending end of a channel. A message is written in place, in a slot that
// is borrowed from the channel:
//
//   PCOMM_ASSIGN_OR_RETURN(pcomm::Loan<double> out, sender.Reserve());
//   const size_t count = Pack(out.span());
//   PCOMM_RETURN_IF_ERROR(std::move(out).Send(count));
//
// A Sender is used by one thread at a time. A Loan may go to another thread,
// and may outlive its Sender and its Job.

#ifndef PCOMM_SENDER_H_
#define PCOMM_SENDER_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include "absl/base/attributes.h"
#include "absl/base/optimization.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/access.h"
#include "pcomm/base/options.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/handles.h"
#include "pcomm/plain_data.h"
#include "pcomm/ring/port.h"

namespace pcomm {

// A slot to write. Its contents start out unspecified. Dropped, it returns to
// the channel unsent.
template <typename T, typename Header = NoHeader>
class [[nodiscard]] Loan {
 public:
  Loan(Loan&& other) noexcept
      : port_(std::exchange(other.port_, nullptr)), slot_(other.slot_) {}
  Loan& operator=(Loan other) noexcept {
    std::swap(port_, other.port_);
    std::swap(slot_, other.slot_);
    return *this;
  }
  ~Loan() {
    if (port_ != nullptr) internal::ReturnLoan(*port_, slot_);
  }

  // As many elements as the channel's capacity. Aligned to 64 bytes, unless the
  // whole slot is that small. Empty once the loan is sent or moved from.
  std::span<T> span() & ABSL_ATTRIBUTE_LIFETIME_BOUND {
    if (ABSL_PREDICT_FALSE(port_ == nullptr)) return {};
    return internal::PayloadOf<T>(port_->writer(), slot_, capacity());
  }
  std::span<T> span() && = delete;

  Header& header() & ABSL_ATTRIBUTE_LIFETIME_BOUND
        requires internal::RealHeader<Header>
  {
    if (port_ == nullptr) return internal::ScratchHeader<Header>();
    return internal::HeaderOf<Header>(port_->writer(), slot_);
  }

  // Sends the header and the first `count` elements, and never waits. Messages
  // arrive in the order of this call. A `count` over the capacity is refused,
  // and leaves the loan as it was.
  absl::Status Send(size_t count) && {
    if (ABSL_PREDICT_FALSE(port_ == nullptr || count > capacity())) {
      return internal::OverCapacityError(port_, count);
    }
    internal::WriterPort& port = *std::exchange(port_, nullptr);
    uint64_t sequence = 0;
    const internal::Handover handover = port.TryPublish(slot_, count, sequence);
    if (ABSL_PREDICT_TRUE(handover == internal::Handover::kDone)) {
      return absl::OkStatus();
    }
    return handover == internal::Handover::kGateClosed
               ? internal::SendLoan(port, slot_, count)
               : internal::FinishSend(port, sequence);
  }

 private:
  friend struct internal::Access;
  Loan(internal::WriterPort* port, uint32_t slot) : port_(port), slot_(slot) {}

  size_t capacity() const { return port_->writer().layout().capacity; }

  internal::WriterPort* port_;
  uint32_t slot_;
};

// Made by Group::OpenSender or Group::Redeem. Dropped without Close, its
// receiver gets all that was sent and then Aborted.
template <typename T, typename Header = NoHeader>
class [[nodiscard]] Sender {
 public:
  Sender(Sender&& other) noexcept
      : state_(std::move(other.state_)),
        port_(std::exchange(other.port_, nullptr)) {}
  Sender& operator=(Sender other) noexcept {
    std::swap(state_, other.state_);
    std::swap(port_, other.port_);
    return *this;
  }

  // Rank(-1) and 0 once closed or moved from.
  Rank peer() const { return Rank(internal::PeerOf(state_.get())); }
  size_t capacity() const {
    return port_ == nullptr ? 0 : port_->writer().layout().capacity;
  }

  // Borrows a slot, and waits while the receiver has them all. Fails with
  // OutOfRange once the receiver has closed, and with FailedPrecondition if
  // every slot is on loan, since no wait could end that.
  absl::StatusOr<Loan<T, Header>> Reserve(const WaitOptions& wait = {}) {
    uint32_t slot = 0;
    if (!TryLend(slot)) PCOMM_RETURN_IF_ERROR(Lend(&wait, slot));
    return MakeLoan(slot);
  }

  // Empty if no slot is free.
  absl::StatusOr<std::optional<Loan<T, Header>>> TryReserve() {
    uint32_t slot = 0;
    if (!TryLend(slot)) PCOMM_RETURN_IF_ERROR(Lend(nullptr, slot));
    if (slot == kNoSlot) return std::nullopt;
    return MakeLoan(slot);
  }

  // Reserves, copies and sends. TrySend returns false if no slot is free.
  absl::Status Send(std::span<const T> elements, const WaitOptions& wait = {})
    requires(!internal::RealHeader<Header>)
  {
    return SendCopy({}, elements, &wait).status();
  }
  absl::Status Send(const Header& header, std::span<const T> elements,
                    const WaitOptions& wait = {})
    requires internal::RealHeader<Header>
  {
    return SendCopy(header, elements, &wait).status();
  }
  absl::StatusOr<bool> TrySend(std::span<const T> elements)
    requires(!internal::RealHeader<Header>)
  {
    return SendCopy({}, elements, nullptr);
  }
  absl::StatusOr<bool> TrySend(const Header& header,
                               std::span<const T> elements)
    requires internal::RealHeader<Header>
  {
    return SendCopy(header, elements, nullptr);
  }

  // Raises the capacity to at least `elements`. No loan may be out. Waits for
  // the receiving rank to be in any pcomm call; order and held messages
  // survive. After a refusal the channel works as before.
  absl::Status Grow(size_t elements, const WaitOptions& wait = {}) {
    absl::Status status = internal::Grow(state_.get(), elements, wait);
    port_ = internal::PortOf(state_.get());
    return status;
  }

  // Returns once what was sent will arrive without this rank's help. Call it
  // before blocking outside pcomm on something that the receiver does next.
  absl::Status Flush(const WaitOptions& wait = {}) {
    return internal::Flush(state_.get(), wait);
  }

  // Says that other threads send or drop this channel's loans, so that Reserve
  // waits for them when every slot is on loan.
  void FeedOtherThreads() { internal::FeedOtherThreads(state_.get()); }

  // The receiver gets all that was sent and then OutOfRange. Does not wait, and
  // frees the name. Fails only if messages are known to have been lost.
  absl::Status Close() && {
    port_ = nullptr;
    return internal::Close(std::move(state_));
  }

 private:
  friend struct internal::Access;
  static constexpr uint32_t kNoSlot = ~uint32_t{0};

  explicit Sender(internal::Handle<internal::SendChannel> state)
      : state_(std::move(state)), port_(internal::PortOf(state_.get())) {}

  bool TryLend(uint32_t& slot) {
    return ABSL_PREDICT_TRUE(port_ != nullptr) && port_->TryLend(slot);
  }
  absl::Status Lend(const WaitOptions* wait, uint32_t& slot) {
    uint32_t lent = kNoSlot;  // So that `slot` can stay in a register.
    absl::Status status = internal::Reserve(state_.get(), wait, lent);
    slot = lent;
    return status;
  }
  Loan<T, Header> MakeLoan(uint32_t slot) {
    return internal::Access::Make<Loan<T, Header>>(port_, slot);
  }

  absl::StatusOr<bool> SendCopy([[maybe_unused]] const Header& header,
                                std::span<const T> elements,
                                const WaitOptions* wait) {
    if (ABSL_PREDICT_FALSE(elements.size() > capacity())) {
      return internal::OverCapacityError(port_, elements.size());
    }
    uint32_t slot = 0;
    if (!TryLend(slot)) PCOMM_RETURN_IF_ERROR(Lend(wait, slot));
    if (slot == kNoSlot) return false;
    Loan<T, Header> loan = MakeLoan(slot);
    if constexpr (internal::RealHeader<Header>) loan.header() = header;
    std::copy_n(elements.data(), elements.size(), loan.span().data());
    PCOMM_RETURN_IF_ERROR(std::move(loan).Send(elements.size()));
    return true;
  }

  internal::Handle<internal::SendChannel> state_;
  internal::WriterPort* port_;
};

}  // namespace pcomm

#endif  // PCOMM_SENDER_H_
