#ifndef PCOMM_MESSAGE_H_
#define PCOMM_MESSAGE_H_

#include <cstddef>
#include <span>
#include <utility>

#include "absl/base/attributes.h"
#include "absl/base/optimization.h"
#include "pcomm/access.h"
#include "pcomm/core/handles.h"
#include "pcomm/plain_data.h"
#include "pcomm/ring/port.h"

namespace pcomm {

// A received message, read where it arrived. Dropping it gives its slot back to
// the sender. It may go to another thread, and may outlive its Receiver and its
// Job.
//
// It is not a range on purpose: a loop over a temporary's span would read a
// slot that is already given back, and so does not compile.
template <typename T, typename Header = NoHeader>
class [[nodiscard]] Message {
 public:
  Message(Message&& other) noexcept : state_(other.state_) {
    other.state_.port = nullptr;
  }
  Message& operator=(Message other) noexcept {
    std::swap(state_, other.state_);
    return *this;
  }
  ~Message() {
    if (state_.port == nullptr) return;
    const internal::Handover handover = state_.port->TryFree(state_.slot);
    if (ABSL_PREDICT_FALSE(handover != internal::Handover::kDone)) {
      internal::ReturnMessage(*state_.port, state_.slot, handover);
    }
  }

  // The elements that were sent. Empty once moved from.
  std::span<const T> span() const& ABSL_ATTRIBUTE_LIFETIME_BOUND {
    if (ABSL_PREDICT_FALSE(state_.port == nullptr)) return {};
    return internal::PayloadOf<T>(state_.port->reader(), state_.slot,
                                  state_.count);
  }
  std::span<const T> span() const&& = delete;

  const Header& header() const& ABSL_ATTRIBUTE_LIFETIME_BOUND
    requires internal::RealHeader<Header>
  {
    if (state_.port == nullptr) return internal::ScratchHeader<Header>();
    return internal::HeaderOf<Header>(state_.port->reader(), state_.slot);
  }
  const Header& header() const&& = delete;

 private:
  friend struct internal::Access;
  explicit Message(const internal::Delivery& delivery) : state_(delivery) {}

  internal::Delivery state_;
};

}  // namespace pcomm

#endif  // PCOMM_MESSAGE_H_
