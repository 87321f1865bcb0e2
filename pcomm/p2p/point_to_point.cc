#include "pcomm/p2p/point_to_point.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/carrier/storage_access.h"
#include "pcomm/channel/channels.h"
#include "pcomm/channel/in_ring.h"
#include "pcomm/datatype/cursor.h"
#include "pcomm/memory/budget.h"
#include "pcomm/memory/buffer.h"
#include "pcomm/memory/storage.h"
#include "pcomm/p2p/link.h"
#include "pcomm/p2p/link_rings.h"
#include "pcomm/p2p/match_key.h"
#include "pcomm/p2p/outbound_message.h"
#include "pcomm/p2p/protocol.h"
#include "pcomm/p2p/receive_request.h"
#include "pcomm/p2p/send_queue.h"
#include "pcomm/p2p/tree_forwarder.h"
#include "pcomm/peer/group_frames.h"
#include "pcomm/peer/group_kind.h"
#include "pcomm/peer/group_table.h"
#include "pcomm/peer/peer_table.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/progress/waitable.h"
#include "pcomm/telemetry/wait_description.h"

namespace pcomm::internal {
namespace {

// Returns the error with which a revocation ends such a send's wait, or OK.
absl::Status RevocationOf(const GroupRecord& group,
                          const OutboundMessage& message) {
  const bool is_tagged = message.is_message() &&
                         message.context == MatchKey::MessagesOf(group.id());
  return is_tagged || group.revocation_scope().transfers ? group.revocation()
                                                         : absl::OkStatus();
}

}  // namespace

absl::Status CutShortError(const absl::Status& waited) {
  return absl::AbortedError(
      absl::StrCat("the transfer had begun, and is aborted at both ends: ",
                   waited.message()));
}

// This is ready when an eager message can go at once, or has to be queued after
// all. To wait for room costs less than to queue the message.
class PointToPoint::Room final : public Waitable {
 public:
  Room(PointToPoint& p2p, const GroupRecord& group, int peer,
       const OutboundMessage& message)
      : p2p_(p2p), group_(group), peer_(peer), message_(message) {}

  bool Ready() override {
    LinkWriter* const writer = WriterIfClear();
    return writer == nullptr || writer->HasRoom(message_.buffer.size) ||
           !RevocationOf(group_, message_).ok();
  }

  WaitDescription Describe() override {
    return SendRequest::DescribeSend({message_.context, peer_, message_.tag});
  }

  Arming Arm() override {
    LinkWriter* const writer = WriterIfClear();
    return writer == nullptr ? Arming::kArmed : writer->Arm();
  }

 private:
  LinkWriter* WriterIfClear() {
    Link* const link =
        p2p_.peers_.own_status().ok() ? p2p_.LinkTo(peer_) : nullptr;
    const Buffer& buffer = message_.buffer;
    return link != nullptr &&
                   link->queue().IsClearFor(*buffer.type, buffer.size)
               ? &link->queue().writer()
               : nullptr;
  }

  PointToPoint& p2p_;
  const GroupRecord& group_;
  int peer_;
  const OutboundMessage& message_;
};

PointToPoint::PointToPoint(Channels& channels, Carrier& home,
                           std::span<const int> hosts, size_t unexpected_budget,
                           bool compresses)
    : peers_(channels.peers),
      groups_(channels.groups),
      progress_(channels.progress),
      channels_(channels),
      home_(home),
      hosts_(hosts),
      compression_(channels.budget, compresses),
      rendezvous_(peers_, channels.budget, progress_.services(), *this, counts_,
                  recycler_),
      matcher_(peers_, groups_, rendezvous_, *this, counts_, recycler_,
               unexpected_budget),
      shared_{
          peers_,  groups_,   channels,     matcher_, rendezvous_,
          counts_, recycler_, compression_, loss_,    [this] { forwarder(); }},
      reclaimer_(channels.budget, [this] {
        for (const auto& [peer, link] : links_) link->ReleaseHistories();
      }) {
  channels_.inbound.SetLinkTaker([this](InRing& ring) {
    if (Link* const link = LinkTo(ring.peer())) link->reader().Add(ring);
  });
}

[[gnu::noinline]] Link* PointToPoint::FindLink(int peer) {
  if (const auto found = links_.find(peer); found != links_.end()) {
    return last_link_ = found->second.get();
  }
  if (shut_ || peers_.stopped() || peers_.IsGone(peer)) return nullptr;
  peers_.CarrierTo(peer).Connect(peer);
  last_link_ = (links_[peer] = std::make_unique<Link>(shared_, peer)).get();
  progress_.services().Add(*last_link_);
  return last_link_;
}

absl::StatusOr<SendQueue*> PointToPoint::QueueTo(int peer) {
  PCOMM_RETURN_IF_ERROR(peers_.own_status());
  Link* const link = LinkTo(peer);
  if (link == nullptr) return peers_.StatusOf(peer);
  return &link->queue();
}

TreeForwarder* PointToPoint::forwarder() {
  if (forwarder_ == nullptr && !shut_) {
    forwarder_ = std::make_unique<TreeForwarder>(
        peers_.rank(), hosts_, groups_, matcher_, [this](int peer) {
          Link* const link = LinkTo(peer);
          return link == nullptr ? nullptr : &link->queue();
        });
    progress_.services().Add(*forwarder_);
  }
  return forwarder_.get();
}

// Sending.

absl::StatusOr<SendQueue*> PointToPoint::Admit(GroupRecord& group, int peer,
                                               const OutboundMessage& message) {
  PCOMM_RETURN_IF_ERROR(peers_.own_status());
  PCOMM_RETURN_IF_ERROR(RevocationOf(group, message));
  if (message.is_matched()) {
    groups_.Contact(group, peer);
    PCOMM_RETURN_IF_ERROR(groups_.CheckReceiver(group, peer));
  }
  return QueueTo(peer);
}

void PointToPoint::StartSend(GroupRecord& group, int peer,
                             OutboundMessage message, SendRequest& request) {
  request.group = &group;
  request.key = {message.context, peer, message.tag};
  const absl::StatusOr<SendQueue*> queue = Admit(group, peer, message);
  if (!queue.ok()) return request.End(queue.status());
  message.may_be_buffered = group.kind() == GroupKind::kCommunicator &&
                            message.kind == OutboundMessage::Kind::kMessage &&
                            !peers_.CarrierTo(peer).shares_memory();
  (*queue)->Start(std::move(message), &request);
}

absl::Status PointToPoint::Send(GroupRecord& group, int peer,
                                OutboundMessage message,
                                const Deadline& deadline) {
  const bool in_callback = progress_.dispatcher().InCallback();
  const absl::StatusOr<SendQueue*> to_peer = QueueTo(peer);
  if (to_peer.ok()) PCOMM_RETURN_IF_ERROR((*to_peer)->Prepare(message));
  if (to_peer.ok() && message.is_eager() && !in_callback) {
    Room room(*this, group, peer, message);
    PCOMM_RETURN_IF_ERROR(InContext("the peer has not made room",
                                    progress_.Await(room, deadline)));
    if (TrySendNow(group, {message.context, peer, message.tag},
                   message.buffer)) {
      return absl::OkStatus();
    }
  }

  // Such a send would otherwise wait for its own thread.
  if (message.kind == OutboundMessage::Kind::kMessage &&
      (peer == peers_.rank() || in_callback)) {
    PCOMM_RETURN_IF_ERROR(Admit(group, peer, message).status());
    PCOMM_ASSIGN_OR_RETURN(
        message.buffer,
        CopyToPool(message.buffer, "", peers_.CarrierTo(peer), deadline));
    PCOMM_ASSIGN_OR_RETURN(SendQueue* const queue, Admit(group, peer, message));
    queue->Start(std::move(message));
    return absl::OkStatus();
  }

  // A rank that awaits a message has its own copy to make, so the two ends gain
  // nothing by sharing this one, unless it is too short for a system call.
  constexpr size_t kLongestToShare = 64 << 10;
  if (message.kind == OutboundMessage::Kind::kMessage &&
      matcher_.has_posted() && message.buffer.size > kLongestToShare)
    message.overlaps = true;
  SendRequest request;
  StartSend(group, peer, std::move(message), request);
  const absl::Status waited = progress_.AwaitEnd(request, deadline);
  if (request.ended()) {
    // Only Leave cancels another thread's send.
    return absl::IsCancelled(request.status()) ? peers_.own_status()
                                               : request.status();
  }
  switch (request.Detach()) {
    case SendRequest::Fate::kGoesOn:
      return absl::OkStatus();
    case SendRequest::Fate::kCutShort:
      return CutShortError(waited);
    case SendRequest::Fate::kUnsent:
      break;
  }
  return InContext("the peer has not taken it", waited);
}

absl::StatusOr<Buffer> PointToPoint::CopyToPool(const Buffer& buffer,
                                                std::string_view trailer,
                                                Carrier& carrier,
                                                const Deadline& deadline) {
  const size_t size = buffer.size + trailer.size();
  PCOMM_ASSIGN_OR_RETURN(std::shared_ptr<Storage> storage,
                         AllocateStorage(carrier, channels_.budget, size));
  PCOMM_RETURN_IF_ERROR(progress_.Commit(*storage->block(), deadline));
  Buffer copy = Buffer::In(std::move(storage), 0, size, buffer.type);
  Cursor source = buffer.cursor();
  for (size_t done = 0; done < buffer.size; done += kLongStepBytes) {
    if (done > 0) PCOMM_RETURN_IF_ERROR(progress_.Pause(deadline));
    source.Pack({copy.data + done, std::min(source.left(), kLongStepBytes)});
  }
  std::ranges::copy(std::as_bytes(std::span(trailer)), copy.data + buffer.size);
  return copy;
}

absl::StatusOr<Buffer> PointToPoint::CopyForAll(const GroupRecord& group,
                                                uint64_t context, int64_t tag,
                                                const Buffer& buffer,
                                                const Deadline& deadline) {
  PCOMM_RETURN_IF_ERROR(peers_.own_status());
  if (group.revocation_scope().transfers) return group.revocation();
  const std::string trailer =
      forwarder()->TrailerFor(group, context, tag, *buffer.type);
  if (buffer.size > kEagerLimit) {
    absl::StatusOr<Buffer> copy = CopyToPool(buffer, trailer, home_, deadline);
    PCOMM_RETURN_IF_ERROR(peers_.own_status());
    // A timeout would promise that the message goes on.
    if (!GaveUp(copy.status())) return copy;
    return absl::AbortedError(
        absl::StrCat("the message was not yet copied, so nothing is sent: ",
                     copy.status().message()));
  }
  // The window bounds small messages, unless they have to wait for it.
  const size_t size = buffer.size + trailer.size();
  Budget::Charge charge;
  if (forwarder()->WindowIsFull(group)) {
    PCOMM_ASSIGN_OR_RETURN(charge, channels_.budget.ChargeFor(CostOf(size)));
  }
  PCOMM_ASSIGN_OR_RETURN(std::shared_ptr<Storage> storage,
                         Storage::OnHeap(size, std::move(charge)));
  Buffer copy = Buffer::In(std::move(storage), 0, size);
  buffer.cursor().Pack({copy.data, buffer.size});
  std::ranges::copy(std::as_bytes(std::span(trailer)), copy.data + buffer.size);
  return copy;
}

void PointToPoint::StartSendToAll(GroupRecord& group, uint64_t context,
                                  int64_t tag, const Buffer& buffer,
                                  ToAllRequest& request,
                                  const Deadline& deadline) {
  request.group = &group;
  absl::StatusOr<Buffer> copy =
      CopyForAll(group, context, tag, buffer, deadline);
  if (!copy.ok()) return request.End(copy.status());
  forwarder()->Send(group, *std::move(copy), request);
}

// Receiving.

[[gnu::flatten]] bool PointToPoint::TryToBypass(Bypass& receive) {
  const int peer = receive.key.peer;
  Link* link = LinkTo(peer);
  if (link == nullptr || !matcher_.HasNothingFor(receive.key) ||
      !progress_.SpinBriefly(
          [&](uint32_t beat) { return link->TryToBypass(receive, beat); })) {
    return false;
  }
  link->set_leaves_fragments(true);
  const bool advanced = progress_.CountHit();
  // Polling may have found the peer gone.
  if (advanced) link = LinkTo(peer);
  if (link != nullptr) link->set_leaves_fragments(false);
  if (advanced) progress_.RunCallback();
  return true;
}

[[gnu::flatten]] bool PointToPoint::TakeIfItHasCome(Bypass& receive) {
  Link* const link = LinkTo(receive.key.peer);
  if (link == nullptr) return false;
  if (matcher_.HasNothingFor(receive.key))
    return link->TakeIfItHasCome(receive);
  const bool is_taken = matcher_.TakeQueued(receive);
  // While many messages are taken from the queue, the ring would fill up, and
  // its sender would have to queue its own.
  constexpr size_t kLongQueue = 64 * CostOf(0);
  if (matcher_.credits().kept() > kLongQueue) link->ReadShortMessage();
  return is_taken;
}

[[gnu::flatten]] void PointToPoint::Post(ReceiveRequest& receive) {
  if (receive.key.peer != MatchKey::kAnySource) LinkTo(receive.key.peer);
  matcher_.Post(receive);
}

[[gnu::flatten]] void PointToPoint::SpinFor(const ReceiveRequest& receive) {
  Link* const link = receive.posted && receive.key.peer != MatchKey::kAnySource
                         ? LinkTo(receive.key.peer)
                         : nullptr;
  if (link == nullptr) return;
  progress_.SpinBriefly(
      [&](uint32_t beat) { return link->TryToEnd(receive, beat); });
  // Those before it may have been for other threads.
  progress_.WakeSleepers();
  progress_.CountHit();
}

absl::Status PointToPoint::Finish(ReceiveRequest& receive,
                                  const Deadline& deadline) {
  const absl::Status waited = progress_.AwaitEnd(receive, deadline);
  if (receive.ended()) return receive.status();
  absl::Status error = CutShortError(waited);
  if (receive.posted) {
    error = InContext("no message came", waited);
  } else if (RendezvousReceiver::CanSuspend(receive)) {
    error =
        InContext("the message is not whole yet, and is still there", waited);
  }
  receive.Detach();
  return error;
}

[[gnu::noinline]] void PointToPoint::Reply(int peer,
                                           const ReceiverControl& message) {
  if (Link* const link = LinkTo(peer)) link->queue().SendControl(message);
}

void PointToPoint::Release(int peer, uint64_t exposure, Outcome outcome) {
  if (Link* const link = LinkTo(peer)) {
    link->queue().Start({.kind = OutboundMessage::Kind::kRelease,
                         .exposure = exposure,
                         .outcome = outcome});
  }
}

[[gnu::noinline]] void PointToPoint::OnDischarged(int origin) {
  if (forwarder_ != nullptr) forwarder_->ReleaseAnswers(origin);
}

bool PointToPoint::PrepareNext() {
  return last_link_ != nullptr && last_link_->queue().writer().PrepareNext();
}

// Events.

void PointToPoint::OnLost(int peer) {
  Link* const link = LinkTo(peer);
  if (link != nullptr) {
    link->queue().writer().Break();
    link->ReadWhatHasCome();
  }
  matcher_.OnLost(peer);
  if (link == nullptr) return;
  link->queue().FailAll(peers_.StatusOf(peer));
  last_link_ = nullptr;
  links_.erase(peer);
}

void PointToPoint::OnRevoked(const GroupRecord& group) {
  matcher_.EndHopelessIn(group.id());
  for (const auto& [peer, link] : links_) link->queue().OnRevoked(group);
  if (group.revocation_scope().transfers) matcher_.SignalPosted();
  for (const auto& message : rendezvous_.All()) {
    if (message->receive != nullptr) message->receive->Signal();
  }
  if (forwarder_ == nullptr) return;
  forwarder_->SignalRequests();
  forwarder_->ReleaseAnswers(std::nullopt);
}

void PointToPoint::OnDropped(const GroupRecord& group) {
  matcher_.DiscardUnwanted(group.id());
  for (const auto& [peer, link] : links_) link->ReleaseHistoriesOf(group.id());
  if (forwarder_ != nullptr) forwarder_->SendLast(group.id());
}

void PointToPoint::OnMemberDropped(const GroupRecord& group, int peer) {
  matcher_.EndHopelessIn(group.id());
  const auto link = links_.find(peer);
  const absl::Status refusal = groups_.CheckReceiver(group, peer);
  if (link != links_.end() && !refusal.ok()) {
    link->second->queue().FailUnsent(group.id(), refusal);
  }
}

void PointToPoint::SendDropped(int peer, uint64_t group) {
  // Without the link, the notice could overtake messages. The goodbye comes
  // soon.
  if (shut_) return;
  const auto link = links_.find(peer);
  const bool has_sent =
      link != links_.end() && link->second->queue().has_sent();
  const GroupDroppedFrame notice = {group, has_sent,
                                    matcher_.HasReceivesIn(group)};
  peers_.Send(peer, Protocol::kGroup, GroupFrame(notice));
  if (has_sent) link->second->queue().SendBehindMessages(notice);
}

// Leaving.

void PointToPoint::StopWithholding() {
  if (forwarder_ != nullptr) forwarder_->StopWithholding();
}

void PointToPoint::Close(const absl::Status& cause) {
  matcher_.Close(cause);
  for (const auto& [peer, link] : links_) {
    link->queue().CancelWhatCannotLinger();
    // What has come counts as delivered, whether or not this rank had looked.
    if (!peers_.stopped()) link->ReadWhatHasCome();
  }
}

std::optional<int> PointToPoint::FirstBusyPeer() const {
  for (const auto& [peer, link] : links_) {
    if (link->queue().owes_delivery()) return peer;
  }
  return std::nullopt;
}

void PointToPoint::Shut(const absl::Status& cause) {
  if (std::exchange(shut_, true)) return;
  channels_.inbound.SetLinkTaker(nullptr);
  matcher_.FailTransfers();
  forwarder_.reset();
  for (const auto& [peer, link] : links_) link->queue().FailAll(cause);
  last_link_ = nullptr;
  links_.clear();
}

}  // namespace pcomm::internal
