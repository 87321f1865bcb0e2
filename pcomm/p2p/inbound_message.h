#ifndef PCOMM_P2P_INBOUND_MESSAGE_H_
#define PCOMM_P2P_INBOUND_MESSAGE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/datatype/cursor.h"
#include "pcomm/memory/buffer.h"
#include "pcomm/memory/recycler.h"
#include "pcomm/p2p/bounce_buffer.h"
#include "pcomm/p2p/match_key.h"
#include "pcomm/p2p/match_queues.h"

namespace pcomm::internal {

struct ReceiveRequest;

// Describes a message that has come whole, or a transfer that was announced.
struct InboundMessage {
  enum class Stage {
    kQueued,      // It waits for a receive.
    kHeld,        // A receive holds it, and may give it back.
    kCommitting,  // Its bounce buffer is getting its pages.
    kPulling,     // This rank copies it out of the sender's memory, or its own.
    kGetting,     // The carrier does so.
    kAccepted,    // The sender is sending it.
    kExposed,     // A Remote uses it.
    kOver,
  };

  InboundMessage(Recycler& recycler, const MatchKey& its_key)
      : key(its_key.Copy()), eager_bytes(recycler), memory_key(recycler) {}

  bool has_come_whole() const { return transfer == 0; }
  bool is_under_way() const {
    return stage >= Stage::kCommitting && stage <= Stage::kAccepted;
  }

  // Returns the data of a message that has come whole.
  std::span<const std::byte> payload() const {
    if (bounce_buffer != nullptr) return {bounce_buffer->payload(), size};
    return std::as_bytes(std::span(eager_bytes));
  }

  MatchKey key;
  uint64_t serial = 0;
  QueueLinks<InboundMessage> links;
  size_t references = 0;  // See MessageRef.
  uint64_t type = 0;
  size_t size = 0;
  Stage stage = Stage::kHeld;
  size_t cost = 0;         // The unexpected budget is charged so much.
  bool is_queued = false;  // The matcher's queue has a reference to it.
  bool forwarded = false;  // It has come as a message to all.
  RecycledString eager_bytes;
  std::unique_ptr<BounceBuffer> bounce_buffer;

  // Only a transfer has these.
  uint64_t transfer = 0;
  bool answers_ask = false;
  bool source_is_borrowed = false;
  Lease lease;
  RecycledString memory_key;
  std::unique_ptr<RemoteMemory> source;  // It is null unless the key opens it.
  absl::Status why_over;

  // These are set while it is under way.
  ReceiveRequest* receive = nullptr;  // It is null once that is detached.
  Buffer target;
  Cursor cursor;
  std::unique_ptr<Registration> registration;  // It opens the target.
  size_t moved = 0;  // So many bytes have come in chunks, or by lease or get.
  int64_t bytes_saved = 0;  // Its chunks were so much shorter on the wire.
  bool given_up = false;

  // A get lands here, and has ended at this mark.
  std::optional<Slice> landing;
  uint64_t get_mark = 0;
};

// Shares a message. It counts under the job's lock, because an atomic update
// would wait for every earlier store to a ring.
class MessageRef {
 public:
  static MessageRef New(Recycler& recycler, const MatchKey& key) {
    return MessageRef(*new (recycler.Take(sizeof(InboundMessage)))
                          InboundMessage(recycler, key));
  }

  MessageRef() = default;
  explicit MessageRef(InboundMessage& message) : message_(&message) {
    ++message.references;
  }
  MessageRef(const MessageRef& other) : message_(other.message_) {
    if (message_ != nullptr) ++message_->references;
  }
  MessageRef(MessageRef&& other) noexcept
      : message_(std::exchange(other.message_, nullptr)) {}
  MessageRef& operator=(MessageRef other) noexcept {
    std::swap(message_, other.message_);
    return *this;
  }
  ~MessageRef() {
    if (message_ != nullptr && --message_->references == 0) Delete(message_);
  }

  void reset() { *this = MessageRef(); }
  InboundMessage& operator*() const { return *message_; }
  InboundMessage* operator->() const { return message_; }
  bool operator==(std::nullptr_t) const { return message_ == nullptr; }

 private:
  [[gnu::noinline]] static void Delete(InboundMessage* message) {
    Recycler& recycler = message->eager_bytes.get_allocator().recycler();
    std::destroy_at(message);
    recycler.Give(message, sizeof(InboundMessage));
  }

  InboundMessage* message_ = nullptr;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_INBOUND_MESSAGE_H_
