// What the files behind mail_handles.h share.

#ifndef PCOMM_CORE_OPERATION_H_
#define PCOMM_CORE_OPERATION_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/stable_hash.h"
#include "pcomm/core/group.h"
#include "pcomm/core/mail_handles.h"
#include "pcomm/p2p/outbound_message.h"
#include "pcomm/p2p/receive_request.h"
#include "pcomm/p2p/storage.h"
#include "pcomm/runtime/engine.h"

namespace pcomm::internal {

struct RegionState {
  std::shared_ptr<Engine> engine;
  Part part;
  Origin origin;
};

// A send or a receive that outlives the call which began it.
class Operation final : public ReceiveRequest {
 public:
  bool Ready() override;
  WaitDescription Describe() override;
  Arming Arm() override {
    return mark ? Arming::kMustPoll : ReceiveRequest::Arm();
  }

  std::shared_ptr<Engine> engine;  // Null if it failed before it had one.
  GroupRef shared_group;
  const char* verb = "receiving from";
  bool is_send = false;
  uint64_t outbound = 0;  // Its number with the SendQueue, or 0.
  std::optional<uint64_t>
      mark;                   // A put ends when the carrier has flushed this.
  Envelope envelope;          // Set once the owner has seen the end.
  uint32_t element_type = 0;  // Likewise, for a probe.
};

inline int64_t TagOfHandler(std::string_view name) {
  return static_cast<int64_t>(StableHash(name) >> 1);
}

// As in "rank 0, receiving from rank 1 with tag 5: " before `cause`.
absl::Status Explain(const Engine& engine, std::string_view verb,
                     const MatchKey& key, const absl::Status& cause);

// Points `receipt` at messages of `group`, which must outlive it.
absl::Status Aim(ReceiveRequest& receive, const GroupState& group,
                 const Pattern& pattern);

// A new operation that keeps what it needs of `group`.
Handle<Operation> NewOperation(const GroupState& group);

Handle<Operation> FailedOperation(absl::Status status);

absl::Status CheckRegionOf(const Engine& engine, const RegionState* region);

// The rest need the lock.

// Why nothing can be sent to `peer`, or its SendQueue.
absl::StatusOr<SendQueue*> SendQueueFor(Engine& engine, int peer);

void Post(Engine& engine, ReceiveRequest& receive);

// Waits for a posted receipt, and leaves it safe to destroy. A receipt that
// holds a message keeps it.
absl::Status Finish(Engine& engine, ReceiveRequest& receive,
                    Deadline& deadline);

// Sends a small message if nothing is in its way.
inline bool TrySendNow(Engine& engine, GroupRecord& group, int peer,
                       uint64_t context, int64_t tag, const Elements& data) {
  engine.mutex().AssumeHeld();
  if (data.bytes.size > kEagerLimit || !engine.status().ok() ||
      !engine.groups().Contact(group, peer))
    return false;
  SendQueue* const send_queue = engine.p2p().SendQueueFor(peer);
  if (send_queue == nullptr ||
      !send_queue->IsClearFor(*data.type, data.bytes.size)) {
    return false;
  }
  LinkWriter& writer = send_queue->writer();
  if (!writer.HasRoom(data.bytes.size) &&
      !engine.progress().SpinBriefly([&](uint32_t beat) {
        // Each look takes a line of credits away from the reader.
        constexpr uint32_t kBeatsPerLook = 48;
        return beat % kBeatsPerLook == kBeatsPerLook - 1 &&
                       writer.HasAmpleRoom(data.bytes.size)
                   ? Attempt::kDone
                   : Attempt::kAgain;
      })) {
    return false;
  }
  send_queue->SendNow(context, tag, *data.type, data.bytes);
  engine.progress().CountHit();
  return true;
}

// Sends borrowed bytes, and returns once they are free.
absl::Status SendBorrowed(Engine& engine, int peer, OutboundMessage outbound,
                          Deadline& deadline);

// Starts a send whose end is `operation`'s.
void Start(Operation& operation, int peer, OutboundMessage outbound);

// Takes the letter of a receipt that has ended well.
inline Delivery Deliver(ReceiveRequest& receive, const Envelope& envelope,
                        const std::shared_ptr<Engine>& engine) {
  return BounceBuffer::Deliver(std::move(receive.bounce_buffer), envelope,
                               {engine, &engine->mutex()});
}

// Of a receipt that has been matched, for elements of `element_size` bytes.
Envelope EnvelopeOf(const ReceiveRequest& receive, size_t element_size);

}  // namespace pcomm::internal

#endif  // PCOMM_CORE_OPERATION_H_
