#ifndef PCOMM_P2P_CONTROL_CHANNEL_H_
#define PCOMM_P2P_CONTROL_CHANNEL_H_

#include <cstdint>

#include "pcomm/p2p/protocol.h"

namespace pcomm::internal {

// The receiving half of protocol.h talks to senders through this interface, and
// so can be tested alone. Whatever is meant for a peer that is gone vanishes.
class ControlChannel {
 public:
  virtual void Reply(int peer, const ReceiverControl& message) = 0;

  // Sends Closed behind this rank's puts into the peer's exposure.
  virtual void Release(int peer, uint64_t exposure, Outcome outcome) = 0;

  // Says that a message from `origin` no longer counts against the unexpected
  // budget.
  virtual void OnDischarged(int origin) = 0;

  // Spends idle time on the link that was used last, as Waitable::Prepare does.
  virtual bool PrepareNext() = 0;

 protected:
  ~ControlChannel() = default;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_CONTROL_CHANNEL_H_
