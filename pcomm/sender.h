// A Sender is the sending end of a channel. A message is written in place, in a
// slot that is borrowed from the channel:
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
#include "pcomm/core/handle.h"
#include "pcomm/core/sender.h"
#include "pcomm/plain_data.h"

namespace pcomm {

// A Loan is a slot to write. Its contents start out unspecified. If it is
// dropped, it returns to the channel unsent.
template <typename T, typename Header = NoHeader>
class [[nodiscard]] Loan {
 public:
  Loan(Loan&&) noexcept = default;
  Loan& operator=(Loan&&) noexcept = default;

  // Returns as many elements as the channel's capacity. They are aligned to 64
  // bytes, unless the whole slot is that small. The span is empty once the loan
  // is sent or moved from.
  std::span<T> span() & ABSL_ATTRIBUTE_LIFETIME_BOUND {
    if (ABSL_PREDICT_FALSE(state_.empty())) return {};
    return {internal::ObjectsAt<T>(state_.payload()), state_.capacity()};
  }
  std::span<T> span() && = delete;

  Header& header() & ABSL_ATTRIBUTE_LIFETIME_BOUND
        requires internal::RealHeader<Header>
  {
    if (state_.empty()) return internal::ScratchHeader<Header>();
    return state_.header<Header>();
  }

  // Sends the header and the first `count` elements, and never waits. Messages
  // arrive in the order of this call. A `count` over the capacity is refused,
  // and leaves the loan as it was.
  [[gnu::always_inline]] absl::Status Send(size_t count) && {
    return state_.Send(count);
  }

 private:
  friend struct internal::Access;

  explicit Loan(internal::RawLoan&& state) : state_(std::move(state)) {}

  internal::RawLoan state_;
};

// Group::OpenSender and Group::Redeem make one. If it is dropped without Close,
// its receiver gets all that was sent and then Aborted.
template <typename T, typename Header = NoHeader>
class [[nodiscard]] Sender {
 public:
  Sender(Sender&&) noexcept = default;
  Sender& operator=(Sender&&) noexcept = default;

  // These return Rank(-1) and 0 once the sender is closed or moved from.
  Rank peer() const { return internal::PeerOf(state_.get()); }
  size_t capacity() const { return state_.capacity(); }

  // Borrows a slot, and waits while the receiver has them all. Fails with
  // OutOfRange once the receiver has closed, and with FailedPrecondition if
  // every slot is on loan, since no wait could end that.
  [[gnu::always_inline]] absl::StatusOr<Loan<T, Header>> Reserve(
      const WaitOptions& wait = {}) {
    uint32_t slot = 0;
    PCOMM_RETURN_IF_ERROR(state_.Lend(wait, slot));
    return internal::Access::Make<Loan<T, Header>>(state_.LoanOf(slot));
  }

  // Returns nothing if no slot is free.
  absl::StatusOr<std::optional<Loan<T, Header>>> TryReserve() {
    internal::RawLoan loan;
    PCOMM_RETURN_IF_ERROR(state_.Reserve(internal::kDoNotWait, loan));
    if (loan.empty()) return std::nullopt;
    return internal::Access::Make<Loan<T, Header>>(std::move(loan));
  }

  // Reserves, copies and sends. TrySend returns false if no slot is free.
  absl::Status Send(std::span<const T> elements, const WaitOptions& wait = {})
    requires(!internal::RealHeader<Header>)
  {
    return SendCopy({}, elements, wait).status();
  }
  absl::Status Send(const Header& header, std::span<const T> elements,
                    const WaitOptions& wait = {})
    requires internal::RealHeader<Header>
  {
    return SendCopy(header, elements, wait).status();
  }
  absl::StatusOr<bool> TrySend(std::span<const T> elements)
    requires(!internal::RealHeader<Header>)
  {
    return SendCopy({}, elements, internal::kDoNotWait);
  }
  absl::StatusOr<bool> TrySend(const Header& header,
                               std::span<const T> elements)
    requires internal::RealHeader<Header>
  {
    return SendCopy(header, elements, internal::kDoNotWait);
  }

  // Raises the capacity to at least `elements`. No loan may be out. Waits for
  // the receiving rank to be in any pcomm call; order and held messages
  // survive. After a refusal the channel works as before.
  absl::Status Grow(size_t elements, const WaitOptions& wait = {}) {
    return state_.Grow(elements, wait);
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
  absl::Status Close() && { return state_.Close(); }

 private:
  friend struct internal::Access;
  explicit Sender(internal::Handle<internal::SenderState> state)
      : state_(std::move(state)) {}

  template <typename Wait>
  absl::StatusOr<bool> SendCopy([[maybe_unused]] const Header& header,
                                std::span<const T> elements, const Wait& wait) {
    if (ABSL_PREDICT_FALSE(elements.size() > capacity())) {
      return internal::OverCapacityError(state_.port(), elements.size());
    }
    internal::RawLoan loan;
    PCOMM_RETURN_IF_ERROR(state_.Reserve(wait, loan));
    if (loan.empty()) return false;
    if constexpr (internal::RealHeader<Header>) loan.header<Header>() = header;
    std::copy_n(elements.data(), elements.size(),
                internal::ObjectsAt<T>(loan.payload()));
    PCOMM_RETURN_IF_ERROR(loan.Send(elements.size()));
    return true;
  }

  internal::RawSender state_;
};

}  // namespace pcomm

#endif  // PCOMM_SENDER_H_
