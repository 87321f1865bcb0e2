#ifndef PCOMM_CHANNEL_SEND_CHANNEL_H_
#define PCOMM_CHANNEL_SEND_CHANNEL_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/options.h"
#include "pcomm/channel/channels.h"
#include "pcomm/channel/frames.h"
#include "pcomm/channel/out_ring.h"
#include "pcomm/channel/type_cache.h"
#include "pcomm/peer/group_table.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/progress/progress.h"
#include "pcomm/progress/waitable.h"
#include "pcomm/telemetry/wait_description.h"

namespace pcomm::internal {

// This is the sending end of a channel: one ring at a time, and its name. It is
// ready when Reserve would not wait.
//
// All calls need the job's lock, unless they say otherwise. The caller keeps
// `owner` alive until it has released that lock.
class SendChannel final : public Waitable {
 public:
  SendChannel(Channels& channels, GroupRecord& group,
              std::shared_ptr<void> owner)
      : channels_(channels), group_(group), owner_(std::move(owner)) {}

  // Tells the receiver that the sender was dropped, unless it was closed.
  ~SendChannel() override { End(Ending::kDropped); }

  // This must succeed before any other call. It releases the lock while it
  // commits a large ring.
  absl::Status Open(int peer, const OpenFrame& request,
                    const ChannelOptions& options, RingExtras extras);

  // These two need no lock. Only Grow changes the ring.
  OutRing& ring() const { return *ring_; }
  int peer_group_rank() const {
    return *group_->members().GroupRankOf(ring_->peer());
  }

  void FeedOtherThreads() { feeds_threads_ = true; }

  // Tries to lend a slot through the gate, and must be called without the lock.
  // Returns false if Reserve has to take over. Without a wait, it may return
  // true and leave `slot` as it is.
  bool ReserveThroughGate(WaitTimer& timer, uint32_t& slot);

  // Leaves `slot` as it is if the timer does not wait and no slot is free.
  absl::Status Reserve(WaitTimer& timer, uint32_t& slot);

  absl::Status Grow(size_t capacity, const Deadline& deadline);
  absl::Status Flush(const Deadline& deadline);

  // Only the destructor may follow. Fails if messages are known to be lost.
  absl::Status Close();

  bool Ready() override;
  bool Stuck() override;
  WaitDescription Describe() override;
  Arming Arm() override { return ring_->Arm(); }
  void Disarm() override;

 private:
  absl::StatusOr<OutRing*> OpenRing(int peer, const OpenFrame& request,
                                    const ChannelOptions& options,
                                    RingExtras extras,
                                    const Deadline& deadline);
  absl::Status SwitchToSpare(size_t capacity, const Deadline& deadline);
  WaitDescription DescribeAs(std::string_view what_the_peer_does) const;
  void End(Ending ending);
  void LetGo(OutRing& ring);
  void DropSpare();

  Channels& channels_;
  GroupRef group_;
  std::shared_ptr<void> owner_;
  SharedType type_;
  OutRing* ring_ = nullptr;
  OutRing* spare_ = nullptr;  // A Grow that has not finished asked for it.
  bool holds_name_ = false;
  bool feeds_threads_ = false;
};

// A loan may outlive its channel, so these work on its ring. They need the
// job's lock, and Outbound::LetGo has to follow each.

// Publishes the slot, and does the rest as FinishSend does.
absl::Status SendLoan(Channels& channels, OutRing& ring, uint32_t slot,
                      size_t count);

// Tells the reader of a message that was published through the gate.
absl::Status FinishSend(Channels& channels, OutRing& ring, uint64_t sequence);

// Takes the slot back unsent.
void ReturnLoan(OutRing& ring, uint32_t slot);

}  // namespace pcomm::internal

#endif  // PCOMM_CHANNEL_SEND_CHANNEL_H_
