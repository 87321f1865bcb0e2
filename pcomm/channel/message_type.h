#ifndef PCOMM_CHANNEL_MESSAGE_TYPE_H_
#define PCOMM_CHANNEL_MESSAGE_TYPE_H_

#include <tuple>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/options.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/ring/layout.h"

namespace pcomm::internal {

// Says what a channel's messages are made of.
struct MessageType {
  // A `Header` of void stands for none.
  template <typename T, typename Header = void>
  static MessageType Of() {
    MessageType type = {.element = ShapeOf<T>(), .header = {}};
    if constexpr (!std::is_void_v<Header>) type.header = ShapeOf<Header>();
    return type;
  }

  TypeShape element;
  TypeShape header;

  bool operator==(const MessageType&) const = default;
  static auto Fields(auto& s) { return std::tie(s.element, s.header); }
};

// Returns an InvalidArgument that names both types, unless they are equal.
absl::Status CheckSameType(const MessageType& sent,
                           const MessageType& expected);

// Returns InvalidArgument or ResourceExhausted for a ring that cannot be made.
absl::StatusOr<RingLayout> LayoutOf(const MessageType& type,
                                    const ChannelOptions& options);

}  // namespace pcomm::internal

#endif  // PCOMM_CHANNEL_MESSAGE_TYPE_H_
