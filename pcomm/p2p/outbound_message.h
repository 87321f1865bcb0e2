#ifndef PCOMM_P2P_OUTBOUND_MESSAGE_H_
#define PCOMM_P2P_OUTBOUND_MESSAGE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "pcomm/carrier/carrier.h"
#include "pcomm/datatype/cursor.h"
#include "pcomm/datatype/datatype.h"
#include "pcomm/p2p/protocol.h"
#include "pcomm/p2p/storage.h"
#include "pcomm/progress/request.h"

namespace pcomm::internal {

// Something that a rank sends to one peer, and that could not go at once.
struct OutboundMessage {
  enum class Kind {
    kMessage,
    kSynchronous,  // A message that ends only once it is matched.
    kExposure,     // Lets the peer put into and get from `part`.
    kPut,          // Into the peer's `exposure`, at `offset`.
    kRelease,      // Closes the peer's `exposure`, behind the puts before it.
  };
  enum class Stage { kWaiting, kAnnounced, kStreaming, kSent };

  Kind kind = Kind::kMessage;
  GroupRecord* group = nullptr;  // Only until it is started.
  uint64_t context = 0;
  int64_t tag = 0;
  const ElementType* type = nullptr;
  Bytes bytes = {};
  Part part = {};             // Owns `bytes`, unless those are borrowed.
  Request* waiter = nullptr;  // Null if it ends in the background.
  uint64_t exposure = 0;      // In an answer to a get, the one that it reads.
  size_t offset = 0;
  std::optional<Outcome> outcome = std::nullopt;  // To send, or that came.

  // The rest is the SendQueue's.
  uint64_t id = 0;
  Stage stage = Stage::kWaiting;
  bool withdrawn = false;
  bool has_begun = false;
  std::string key = {};             // To the receiver's buffer.
  absl::Status why_withdrawn = {};  // OK if its sender cancelled it.
  int open_gets = 0;
  Cursor cursor = {};
  std::unique_ptr<Registration> opening = nullptr;  // Of `part`, to the peer.

  bool is_eager() const {
    return kind == Kind::kMessage && bytes.size <= kEagerLimit;
  }
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_OUTBOUND_MESSAGE_H_
