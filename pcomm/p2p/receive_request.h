#ifndef PCOMM_P2P_RECEIVE_REQUEST_H_
#define PCOMM_P2P_RECEIVE_REQUEST_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "pcomm/base/envelope.h"
#include "pcomm/memory/buffer.h"
#include "pcomm/p2p/bounce_buffer.h"
#include "pcomm/p2p/inbound_message.h"
#include "pcomm/p2p/match_key.h"
#include "pcomm/p2p/match_queues.h"
#include "pcomm/progress/request.h"
#include "pcomm/progress/waitable.h"
#include "pcomm/telemetry/wait_description.h"

namespace pcomm::internal {

class TagMatcher;

// A receive, a probe, or the wait for an exposure. Its owner fills in the first
// members, and has the TagMatcher post it.
struct ReceiveRequest final : Request {
  enum class Mode {
    kBuffer,        // It receives into `buffer`.
    kBounceBuffer,  // It receives into a new `bounce_buffer`.
    kProbe,         // It only holds the message.
    kStanding,      // It holds a whole message, and receives a transfer.
    kRemote,        // It holds an exposure.
  };

  // With a defaulted constructor, a variant would first clear all of the object
  // by a slow instruction.
  ReceiveRequest() {}
  ~ReceiveRequest() override {
    if (posted || held != nullptr) Detach();
  }

  // A held message goes back to its place in the queue. One that is under way
  // lands in the background if the buffer has a storage, and else is suspended
  // or given up.
  void Detach();

  // A receive that is matched ends as Cancelled only if its message is
  // withdrawn.
  void Cancel() override;

  void FillWithFrontOf(std::span<const std::byte> message) const {
    buffer.cursor().Unpack(
        message.first(std::min(message.size(), buffer.size)));
  }

  // Nobody waits on a handler's receive, so no revocation concerns it.
  bool Ready() override {
    return mode == Mode::kStanding && !ends_with_group ? ended()
                                                       : Request::Ready();
  }

  Arming Arm() override;
  WaitDescription Describe() override;
  bool Prepare() override;

  Mode mode = Mode::kBuffer;
  MatchKey key;
  Buffer buffer;  // Only kBuffer needs more of it than the type.
  // This says whether the receive fails when its group is revoked, or when no
  // member is left that could send.
  bool ends_with_group = false;

  // The matcher sets the rest.
  TagMatcher* matcher = nullptr;
  uint64_t serial = 0;  // It is 0 unless the receive was ever posted.
  QueueLinks<ReceiveRequest> links;
  bool posted = false;
  bool cancelled = false;
  // The receive is matched to a transfer that may yet be withdrawn, and no
  // newer receive has taken a message that it would then have been due.
  bool may_rematch = false;

  // These describe its message.
  MatchKey matched;
  size_t size = 0;
  std::unique_ptr<BounceBuffer> bounce_buffer;
  MessageRef held;  // It is set while under way too.
};

// A receive from a named rank tries first to take its message straight
// from the link, without being posted. If it succeeds, `key` and `size` are
// that message's.
struct Bypass {
  Envelope EnvelopeFrom(Rank source) const {
    return {source, Tag(static_cast<int>(key.tag)), size / buffer.type->size()};
  }

  MatchKey key;
  const Buffer& buffer;
  size_t size = 0;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_RECEIVE_REQUEST_H_
