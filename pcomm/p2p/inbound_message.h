#ifndef PCOMM_P2P_INBOUND_MESSAGE_H_
#define PCOMM_P2P_INBOUND_MESSAGE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/datatype/cursor.h"
#include "pcomm/memory/buffer.h"
#include "pcomm/p2p/bounce_buffer.h"
#include "pcomm/p2p/match_key.h"

namespace pcomm::internal {

struct ReceiveRequest;

// Describes a message that has come whole, or a transfer that was announced.
struct InboundMessage : std::enable_shared_from_this<InboundMessage> {
  enum class Stage {
    kQueued,      // It waits for a receive.
    kHeld,        // A receive holds it, and may give it back.
    kCommitting,  // Its bounce buffer is getting its pages.
    kPulling,     // This rank copies it out of the sender's memory, or its own.
    kAccepted,    // The sender is sending it.
    kExposed,     // A Remote uses it.
    kOver,
  };

  bool has_come_whole() const { return transfer == 0; }
  bool is_under_way() const {
    return stage >= Stage::kCommitting && stage <= Stage::kAccepted;
  }

  MatchKey key;
  uint64_t serial = 0;
  uint64_t type = 0;
  size_t size = 0;
  Stage stage = Stage::kHeld;
  size_t cost = 0;         // The unexpected budget is charged so much.
  bool forwarded = false;  // It has come as a message to all.
  std::unique_ptr<BounceBuffer> bounce_buffer;

  // Only a transfer has these.
  uint64_t transfer = 0;
  bool answers_ask = false;
  std::string memory_key;
  std::unique_ptr<RemoteMemory> source;  // It is null unless the key opens it.
  absl::Status why_over;

  // These are set while it is under way.
  ReceiveRequest* receive = nullptr;  // It is null once that is detached.
  Buffer target;
  Cursor cursor;
  std::unique_ptr<Registration> registration;  // It opens the target.
  size_t chunk_bytes = 0;                      // So many have come in chunks.
  bool given_up = false;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_INBOUND_MESSAGE_H_
