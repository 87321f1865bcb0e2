#ifndef PCOMM_CHANNEL_RING_USER_H_
#define PCOMM_CHANNEL_RING_USER_H_

#include <memory>

#include "pcomm/progress/waitable.h"

namespace pcomm::internal {

class Engine;

// Ties a ring to the program's handles.
struct RingUser {
  // The channel that the ring serves now, or null.
  Waitable* channel = nullptr;
  // Set while a channel, a loan or a message points at the ring. So a loan or a
  // message keeps the engine alive without a count of its own.
  std::shared_ptr<Engine> engine;

  // Set while the engine itself uses the ring, as part of a link.
  bool is_link = false;

  bool needed() const { return engine != nullptr || is_link; }
  void Signal() const {
    if (channel != nullptr) channel->Signal();
  }
};

}  // namespace pcomm::internal

#endif  // PCOMM_CHANNEL_RING_USER_H_
