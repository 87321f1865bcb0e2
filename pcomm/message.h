#ifndef PCOMM_MESSAGE_H_
#define PCOMM_MESSAGE_H_

#include <span>
#include <utility>

#include "absl/base/attributes.h"
#include "absl/base/optimization.h"
#include "pcomm/access.h"
#include "pcomm/core/receiver.h"
#include "pcomm/plain_data.h"

namespace pcomm {

// A Message is read where it arrived. Dropping it gives its slot back to
// the sender. It may go to another thread, and may outlive its Receiver and its
// Job.
//
// It is not a range on purpose: a loop over a temporary's span would read a
// slot that is already given back, and so does not compile.
template <typename T, typename Header = NoHeader>
class [[nodiscard]] Message {
 public:
  Message(Message&&) noexcept = default;
  Message& operator=(Message&&) noexcept = default;

  // Returns the elements that were sent, or none once it is moved from.
  std::span<const T> span() const& ABSL_ATTRIBUTE_LIFETIME_BOUND {
    if (ABSL_PREDICT_FALSE(state_.empty())) return {};
    return {internal::ObjectsAt<T>(state_.payload()), state_.count()};
  }
  std::span<const T> span() const&& = delete;

  const Header& header() const& ABSL_ATTRIBUTE_LIFETIME_BOUND
    requires internal::RealHeader<Header>
  {
    if (state_.empty()) return internal::ScratchHeader<Header>();
    return state_.header<Header>();
  }
  const Header& header() const&& = delete;

 private:
  friend struct internal::Access;
  explicit Message(internal::RawMessage&& state) : state_(std::move(state)) {}

  internal::RawMessage state_;
};

}  // namespace pcomm

#endif  // PCOMM_MESSAGE_H_
