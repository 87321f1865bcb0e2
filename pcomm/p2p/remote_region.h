#ifndef PCOMM_P2P_REMOTE_REGION_H_
#define PCOMM_P2P_REMOTE_REGION_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/memory/buffer.h"
#include "pcomm/p2p/inbound_message.h"
#include "pcomm/p2p/outbound_message.h"
#include "pcomm/p2p/point_to_point.h"
#include "pcomm/p2p/receive_request.h"
#include "pcomm/p2p/send_queue.h"
#include "pcomm/peer/peer_table.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/progress/waitable.h"

namespace pcomm::internal {

// A put goes through the link as a send does, or else straight to the carrier.
// It then ends when the carrier has flushed it.
class PutRequest final : public SendRequest {
 public:
  bool Ready() override;
  Arming Arm() override { return mark_ ? Arming::kMustPoll : Arming::kArmed; }

 private:
  friend class RemoteRegion;

  PeerTable* peers_ = nullptr;
  std::optional<uint64_t> mark_;
};

// This is the accessing side of an exposure. Offsets count elements.
//
// If the region is mapped, an access is a copy. If the carrier can reach both
// buffers, a put is the carrier's. All else goes through the link, and needs
// the owner's help. All calls need the job's lock, and may release it.
class RemoteRegion {
 public:
  // `opened` has ended well in Mode::kRemote, and must outlive the object.
  RemoteRegion(PointToPoint& p2p, const ReceiveRequest& opened)
      : p2p_(p2p), opened_(opened), exposure_(*opened.held) {}

  // These two return once the borrowed buffer is free.
  absl::Status Put(size_t offset, const Buffer& buffer,
                   const Deadline& deadline);
  absl::Status Get(size_t offset, const Buffer& buffer,
                   const Deadline& deadline);

  // Any error of these two is how the request ends.
  void StartPut(size_t offset, const Buffer& buffer, PutRequest& request);
  void StartGet(size_t offset, const Buffer& buffer, ReceiveRequest& request,
                const Deadline& deadline);

  // Gives the region back, behind all puts. Fails if it was lost before.
  absl::Status Release();

 private:
  enum class Direction { kPut, kGet };

  // Returns the access's offset in bytes, or why it cannot be made.
  absl::StatusOr<size_t> Check(size_t offset, const Buffer& buffer) const;

  bool is_mapped() const {
    return exposure_.source != nullptr && exposure_.source->mapped() != nullptr;
  }
  absl::Status Copy(Direction direction, size_t at, const Buffer& buffer,
                    const Deadline& deadline);
  OutboundMessage PutThroughLink(size_t at, const Buffer& buffer);

  PointToPoint& p2p_;
  const ReceiveRequest& opened_;
  InboundMessage& exposure_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_REMOTE_REGION_H_
