// A receive, and a message that has come or been announced.

#ifndef PCOMM_P2P_RECEIVE_REQUEST_H_
#define PCOMM_P2P_RECEIVE_REQUEST_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "pcomm/carrier/carrier.h"
#include "pcomm/datatype/cursor.h"
#include "pcomm/memory/budget.h"
#include "pcomm/p2p/bounce_buffer.h"
#include "pcomm/p2p/protocol.h"
#include "pcomm/p2p/storage.h"
#include "pcomm/peer/peer_table.h"
#include "pcomm/peer/rank_map.h"
#include "pcomm/progress/request.h"

namespace pcomm::internal {

struct InboundMessage;
class TagMatcher;

class IdleWork {
 public:
  // As Waitable::Prepare.
  virtual bool PrepareNext() = 0;

 protected:
  ~IdleWork() = default;
};

// Its owner must have the TagMatcher drop it before it is destroyed.
struct ReceiveRequest : Request {
  enum class Mode {
    kBuffer,        // Into `bytes`.
    kBounceBuffer,  // Into `letter`.
    kProbe,         // Only holds the message.
    kStanding,  // Holds a small message, and fetches a large one as a letter.
    kRemote,    // Holds an exposure.
  };

  // The end of any member is to be noticed, since it may be the sender.
  Arming Arm() override {
    if (ends_with_group && key.source == MatchKey::kAnySource)
      groups->ContactAll(*group);
    return Arming::kArmed;
  }

  WaitDescription Describe() override;

  bool Prepare() override {
    return idle_work != nullptr && idle_work->PrepareNext();
  }

  IdleWork* idle_work = nullptr;
  Mode mode = Mode::kBuffer;
  MatchKey key;  // The pattern.
  const ElementType* type = nullptr;
  Bytes bytes;
  Part part;                     // Owns `bytes`, unless those are borrowed.
  GroupRecord* group = nullptr;  // Null for the engine's own receives.
  // Whether a revocation ends it, or the loss of the members that could send.
  bool ends_with_group = false;

  // The rest is the TagMatcher's.
  GroupTable* groups = nullptr;
  const TagMatcher* matcher = nullptr;
  uint64_t serial = 0;  // 0 unless it was ever posted.
  bool posted = false;
  bool cancelled = false;  // That was asked for when it was matched already.
  // It is matched to a transfer that may yet be withdrawn, and no newer receive
  // has taken a message that it would then have been due.
  bool may_rematch = false;
  MatchKey matched;
  size_t size = 0;
  std::unique_ptr<BounceBuffer> bounce_buffer;
  std::shared_ptr<InboundMessage> held;  // Also while it is on its way.
};

// A receive from a named rank into a buffer, which is not posted. Once it has
// its message, `address` and `size` are that message's.
struct Bypass {
  MatchKey key;
  const ElementType& type;
  const Bytes& buffer;
  size_t size = 0;
};

struct InboundMessage : std::enable_shared_from_this<InboundMessage> {
  enum class Stage {
    kQueued,
    kHeld,     // By a receipt, which may give it back.
    kMoving,   // Accepted.
    kExposed,  // A Remote uses it.
    kOver,
  };

  MatchKey key;
  uint64_t serial = 0;
  uint32_t type = 0;
  size_t size = 0;
  Stage stage = Stage::kHeld;
  size_t cost = 0;  // That the TagMatcher has on its books.
  std::unique_ptr<BounceBuffer> bounce_buffer;

  // For a transfer.
  uint64_t transfer = 0;
  bool answers_ask = false;
  std::string memory_key;
  ReceiveRequest* receive =
      nullptr;  // While it moves, unless that was dropped.
  Cursor cursor;
  size_t landed = 0;
  bool given_up = false;
  Part part;
  std::unique_ptr<Registration> opening;
  std::unique_ptr<RemoteMemory> window;
  absl::Status why_over;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_RECEIVE_REQUEST_H_
