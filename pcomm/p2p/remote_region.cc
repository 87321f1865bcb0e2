#include "pcomm/p2p/remote_region.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/carrier/storage_access.h"
#include "pcomm/datatype/cursor.h"
#include "pcomm/memory/buffer.h"
#include "pcomm/p2p/inbound_message.h"
#include "pcomm/p2p/match_key.h"
#include "pcomm/p2p/outbound_message.h"
#include "pcomm/p2p/point_to_point.h"
#include "pcomm/p2p/protocol.h"
#include "pcomm/p2p/receive_request.h"
#include "pcomm/p2p/send_queue.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::internal {

bool PutRequest::Ready() {
  if (mark_ && !ended()) {
    absl::Status status = peers_->own_status();
    status.Update(peers_->StatusOf(key.peer));
    if (!status.ok() ||
        peers_->CarrierTo(key.peer).IsFlushed(key.peer, *mark_)) {
      End(std::move(status));
    }
  }
  return SendRequest::Ready();
}

absl::StatusOr<size_t> RemoteRegion::Check(size_t offset,
                                           const Buffer& buffer) const {
  if (exposure_.stage == InboundMessage::Stage::kOver)
    return exposure_.why_over;
  const size_t element_size = opened_.buffer.type->size();
  const size_t count = buffer.size / element_size;
  const size_t available = exposure_.size / element_size;
  if (offset <= available && count <= available - offset) {
    return offset * element_size;
  }
  return absl::InvalidArgumentError(absl::StrCat(
      count, " elements at ", offset, " are outside its ", available));
}

absl::Status RemoteRegion::Copy(Direction direction, size_t at,
                                const Buffer& buffer,
                                const Deadline& deadline) {
  for (Cursor cursor = buffer.cursor();; at += kLongStepBytes) {
    const std::span<std::byte> step(exposure_.source->mapped() + at,
                                    std::min(cursor.left(), kLongStepBytes));
    direction == Direction::kPut ? cursor.Pack(step) : cursor.Unpack(step);
    p2p_.counts().direct += step.size();
    if (cursor.left() == 0) return absl::OkStatus();
    if (const absl::Status paused = p2p_.progress().Pause(deadline);
        !paused.ok()) {
      return CutShortError(paused);
    }
    if (exposure_.stage == InboundMessage::Stage::kOver)
      return exposure_.why_over;
  }
}

OutboundMessage RemoteRegion::PutThroughLink(size_t at, const Buffer& buffer) {
  // The owner applies such a put in its own time, so no later one may go round.
  exposure_.source.reset();
  return {.kind = OutboundMessage::Kind::kPut,
          .context = opened_.matched.context,
          .tag = opened_.matched.tag,
          .buffer = buffer,
          .exposure = exposure_.transfer,
          .offset = at};
}

absl::Status RemoteRegion::Put(size_t offset, const Buffer& buffer,
                               const Deadline& deadline) {
  p2p_.progress().CountHit();
  PCOMM_ASSIGN_OR_RETURN(const size_t at, Check(offset, buffer));
  if (is_mapped()) return Copy(Direction::kPut, at, buffer, deadline);
  return p2p_.Send(*opened_.group, exposure_.key.peer,
                   PutThroughLink(at, buffer), deadline);
}

void RemoteRegion::StartPut(size_t offset, const Buffer& buffer,
                            PutRequest& request) {
  const absl::StatusOr<size_t> at = Check(offset, buffer);
  if (!at.ok()) return request.End(at.status());
  if (is_mapped()) {
    return request.End(Copy(Direction::kPut, *at, buffer, kDoNotWait));
  }
  const int peer = exposure_.key.peer;
  Carrier& carrier = p2p_.peers().CarrierTo(peer);
  const std::optional<Slice> source =
      exposure_.source == nullptr ? std::nullopt : SliceOf(buffer, carrier);
  if (!source) {
    return p2p_.StartSend(*opened_.group, peer, PutThroughLink(*at, buffer),
                          request);
  }
  exposure_.source->Put(*source, *at);
  p2p_.counts().put += buffer.size;
  request.group = opened_.group;
  request.key = opened_.matched;
  request.peers_ = &p2p_.peers();
  request.mark_ = carrier.Flush(peer, Safety::kOnItsWay);
}

absl::Status RemoteRegion::Get(size_t offset, const Buffer& buffer,
                               const Deadline& deadline) {
  ReceiveRequest request;
  StartGet(offset, buffer, request, deadline);
  return p2p_.Finish(request, deadline);
}

void RemoteRegion::StartGet(size_t offset, const Buffer& buffer,
                            ReceiveRequest& request, const Deadline& deadline) {
  const absl::StatusOr<size_t> at = Check(offset, buffer);
  if (!at.ok()) return request.End(at.status());
  if (is_mapped())
    return request.End(Copy(Direction::kGet, *at, buffer, deadline));

  const int peer = exposure_.key.peer;
  const absl::StatusOr<SendQueue*> queue = p2p_.QueueTo(peer);
  if (!queue.ok()) return request.End(queue.status());
  request.group = opened_.group;
  request.key = {MatchKey::kReplies, peer, p2p_.NewSerial()};
  request.buffer = buffer;
  request.buffer.type = opened_.buffer.type;
  p2p_.Post(request);
  (*queue)->SendControl(
      GetRequest{exposure_.transfer, *at, buffer.size, request.key.tag});
}

absl::Status RemoteRegion::Release() {
  absl::Status status = exposure_.why_over;
  p2p_.rendezvous().Close(exposure_, Outcome::kReceived, absl::OkStatus());
  return status;
}

}  // namespace pcomm::internal
