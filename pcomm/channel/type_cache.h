#ifndef PCOMM_CHANNEL_TYPE_CACHE_H_
#define PCOMM_CHANNEL_TYPE_CACHE_H_

#include <array>
#include <cstddef>
#include <memory>

#include "pcomm/channel/message_type.h"

namespace pcomm::internal {

using SharedType = std::shared_ptr<const MessageType>;

// Lets the channels of one type share its description. It remembers only the
// last few types, since a peer may name any number.
class TypeCache {
 public:
  SharedType Share(const MessageType& type) {
    for (const SharedType& known : recent_) {
      if (known != nullptr && *known == type) return known;
    }
    return recent_[added_++ % recent_.size()] =
               std::make_shared<const MessageType>(type);
  }

 private:
  std::array<SharedType, 16> recent_;
  size_t added_ = 0;
};

}  // namespace pcomm::internal

#endif  // PCOMM_CHANNEL_TYPE_CACHE_H_
