#ifndef PCOMM_CHANNEL_RING_USER_H_
#define PCOMM_CHANNEL_RING_USER_H_

#include <memory>

#include "pcomm/progress/waitable.h"

namespace pcomm::internal {

// Ties a ring to whoever uses it.
struct RingUser {
  bool needed() const { return owner != nullptr || is_link; }

  void Signal() const {
    if (channel != nullptr) channel->Signal();
  }

  // This is the channel or link that the ring serves now, or null.
  Waitable* channel = nullptr;

  // This keeps the whole rank alive while a channel, a loan or a message points
  // at the ring. So a loan or a message needs no count of its own.
  std::shared_ptr<void> owner;

  // This is set while the ring carries tagged messages.
  bool is_link = false;
};

}  // namespace pcomm::internal

#endif  // PCOMM_CHANNEL_RING_USER_H_
