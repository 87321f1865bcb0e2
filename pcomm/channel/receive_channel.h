#ifndef PCOMM_CHANNEL_RECEIVE_CHANNEL_H_
#define PCOMM_CHANNEL_RECEIVE_CHANNEL_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/options.h"
#include "pcomm/channel/channel_name.h"
#include "pcomm/channel/channels.h"
#include "pcomm/channel/directory.h"
#include "pcomm/channel/frames.h"
#include "pcomm/channel/in_ring.h"
#include "pcomm/channel/message_type.h"
#include "pcomm/channel/type_cache.h"
#include "pcomm/peer/group_table.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/progress/progress.h"
#include "pcomm/progress/waitable.h"
#include "pcomm/ring/port.h"
#include "pcomm/telemetry/wait_description.h"

namespace pcomm::internal {

// This is the receiving end of a channel: a claim on a name or a ticket, and
// then the chain of its sender's rings. It is ready when Receive would not
// wait.
//
// All calls need the job's lock, unless they say otherwise. The caller keeps
// `owner` alive until it has released that lock.
class ReceiveChannel final : public Waitable, private Claim {
 public:
  ReceiveChannel(Channels& channels, GroupRecord& group,
                 const MessageType& type, std::shared_ptr<void> owner)
      : channels_(channels),
        group_(group),
        owner_(std::move(owner)),
        type_(channels.inbound.types().Share(type)) {}

  // Tells the sender that the receiver was dropped, unless it was closed.
  ~ReceiveChannel() override { End(Ending::kDropped); }

  // One of these two must succeed before any other call.
  absl::Status ClaimName(int peer, std::string_view name);
  absl::StatusOr<uint64_t> IssueTicket(const ChannelOptions& options);

  // Returns the ring in use, or null. Only Receive moves on from it.
  InRing* ring() const { return ring_; }

  // Returns nothing while a ticket is not redeemed.
  std::optional<int> peer_group_rank() const {
    return peer_ ? group_->members().GroupRankOf(*peer_) : std::nullopt;
  }

  void FeedOtherThreads() { feeds_threads_ = true; }

  // Tries to take a message from `ring`, an earlier result of ring(), through
  // its gate. It must be called without the lock. Returns false if Receive has
  // to take over. Without a wait, it may return true and deliver nothing.
  bool ReceiveThroughGate(InRing& ring, WaitTimer& timer, Delivery& delivery);

  // Leaves `delivery` as it is if the timer does not wait and nothing has come.
  absl::Status Receive(WaitTimer& timer, Delivery& delivery);

  // Only the destructor may follow.
  void Close() { End(Ending::kClosed); }

  bool Ready() override;
  bool Stuck() override;
  WaitDescription Describe() override;
  Arming Arm() override;
  void Disarm() override;

 private:
  const MessageType& type() const override { return *type_; }
  void OnMatched(InRing& ring) override;
  void OnMismatched(absl::Status status) override;
  void OnDoubt() override { Signal(); }

  bool running() const { return channels_.peers.own_status().ok(); }

  // Returns the ring of the next message. It drops none, because a wait set may
  // ask while the handle points at the first.
  InRing& Front() const;

  absl::Status TakeNext(WaitTimer& timer, Delivery& delivery);
  absl::Status UnmatchedStatus();
  std::string Title() const;
  absl::Status Error(const absl::Status& cause) const;
  void End(Ending ending);
  void LetGo(InRing& ring);

  Channels& channels_;
  GroupRef group_;
  std::shared_ptr<void> owner_;
  SharedType type_;
  std::optional<ChannelName> name_;
  std::optional<int> peer_;
  InRing* ring_ = nullptr;
  absl::Status mismatch_;
  uint64_t ticket_ = 0;
  size_t failures_reported_ = 0;  // It counts while the ticket is out.
  bool holds_name_ = false;
  bool feeds_threads_ = false;
};

// Returns the peer of the oldest channel that waits under `name`, preferring
// one of this type. Returns nothing if there is none and the deadline does not
// wait.
absl::StatusOr<std::optional<int>> AwaitOffer(Channels& channels,
                                              GroupRecord& group,
                                              std::string_view name,
                                              const MessageType& type,
                                              const Deadline& deadline);

}  // namespace pcomm::internal

#endif  // PCOMM_CHANNEL_RECEIVE_CHANNEL_H_
