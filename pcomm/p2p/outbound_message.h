#ifndef PCOMM_P2P_OUTBOUND_MESSAGE_H_
#define PCOMM_P2P_OUTBOUND_MESSAGE_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "pcomm/memory/buffer.h"
#include "pcomm/p2p/protocol.h"

namespace pcomm::internal {

// Describes something that a rank sends to one peer, and that could not go at
// once.
struct OutboundMessage {
  enum class Kind {
    kMessage,
    kSynchronous,  // It is a message that ends only once it is matched.
    kExposure,     // It lets the peer put into and get from the buffer.
    kPut,          // It goes into the peer's `exposure`, at `offset`.
    kRelease,      // It closes the peer's `exposure`, behind the puts into it.
  };

  bool is_message() const { return kind <= Kind::kSynchronous; }
  bool is_eager() const {
    return kind == Kind::kMessage && buffer.size <= kEagerLimit;
  }

  // Puts and releases are not matched, and so skip the backlog.
  bool is_matched() const { return kind <= Kind::kExposure; }

  Kind kind = Kind::kMessage;
  uint64_t context = 0;
  int64_t tag = 0;
  Buffer buffer = {};

  // The sender has other things to do, so the receiver should copy by itself.
  bool overlaps = false;

  // The message may end before it is matched, whatever its size, as MPI's do.
  bool may_be_buffered = false;

  // In the answer to a get, this names the exposure that it reads.
  uint64_t exposure = 0;
  size_t offset = 0;

  // A release sends this outcome. Any other kind keeps the one that came.
  std::optional<Outcome> outcome = std::nullopt;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_OUTBOUND_MESSAGE_H_
