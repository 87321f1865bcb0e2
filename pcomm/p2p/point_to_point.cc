#include "pcomm/p2p/point_to_point.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "absl/functional/overload.h"
#include "pcomm/base/wire.h"
#include "pcomm/p2p/link_rings.h"

namespace pcomm::internal {

// Both directions to one peer.
class PointToPoint::Link final : public Service {
 public:
  Link(PointToPoint& p2p, int peer)
      : p2p_(p2p),
        peer_(peer),
        carrier_(p2p.peers_.CarrierTo(peer)),
        send_queue_(p2p.peers_, p2p.outbound_, peer, p2p.counts_, p2p.loss_,
                    *this),
        reader_(p2p.peers_, p2p.inbound_, *this),
        counters_(p2p.peers_.telemetry().traffic(), peer,
                  TrafficCounters::kTagged) {}

  int peer() const { return peer_; }
  SendQueue& send_queue() { return send_queue_; }
  LinkReader& reader() { return reader_; }
  EagerCredits::Account& account() { return account_; }

  bool Ready() override { return reader_.HasFragment() || send_queue_.Ready(); }
  Arming Arm() override { return std::max(reader_.Arm(), send_queue_.Arm()); }
  bool Serve() override {
    if (p2p_.bypassed_ == this || !reader_.HasFragment()) {
      return send_queue_.Serve();
    }
    // A note's key may name a segment that is still on the socket.
    if (reader_.head().kind == FragmentHeader::kControl &&
        carrier_.shares_memory() && carrier_.NeedsPoll()) {
      return false;
    }
    ReadOne();
    if (!send_queue_.idle()) send_queue_.Serve();
    return true;
  }

  void ReadOne() {
    const FragmentHeader& head = reader_.head();
    const std::span<const std::byte> data = reader_.data();
    if (head.kind == FragmentHeader::kMessage) {
      CountMessage(counters_.received(), data.size());
      p2p_.matcher_.OnMessage(peer_, account_, head, data);
    } else if (head.kind == FragmentHeader::kChunk) {
      p2p_.rendezvous_.OnChunk(peer_, head.subject, data);
    } else if (head.kind == FragmentHeader::kPut) {
      send_queue_.OnPut(head.subject, head.tag, data);
    } else {
      // Any object may be read as chars.
      OnNote({reinterpret_cast<const char*>(data.data()), data.size()});
    }
    reader_.Pop();
  }

  Attempt TryToBypass(Bypass& receive, uint32_t beat) {
    if (!reader_.HasFragment()) {
      if (!send_queue_.idle()) return Attempt::kNeedsLock;
      LinkWriter& writer = send_queue_.writer();
      if (beat == 0 && std::exchange(written_at_last_miss_,
                                     writer.sequence()) == writer.sequence()) {
        FallBehind();
      }
      writer.PrepareNext();
      return Attempt::kAgain;
    }
    if (!p2p_.matcher_.TryToBypass(receive, account_, reader_.head(),
                                   reader_.data())) {
      return Attempt::kNeedsLock;
    }
    CountMessage(counters_.received(), receive.size);
    reader_.Pop();
    return Attempt::kDone;
  }

 private:
  void OnNote(std::string_view bytes) {
    const std::optional<ControlMessage> note = FromWire<ControlMessage>(bytes);
    if (!note) return p2p_.peers_.Reject(peer_, "a malformed note");
    if (const auto* senders = std::get_if<SenderControl>(&*note)) {
      // Each link names a type before it uses it.
      if (const auto* type = std::get_if<TypeAnnouncement>(senders);
          type != nullptr &&
          type->fingerprint == TreeForwarder::ParcelType().fingerprint) {
        p2p_.forwarder();
      }
      std::visit(absl::Overload(
                     [&](const ReadyToSend& announce) {
                       p2p_.matcher_.On(
                           peer_, announce,
                           reader_.HasWithdrawalOf(announce.transfer));
                     },
                     [&](const auto& each) { p2p_.matcher_.On(peer_, each); }),
                 *senders);
    } else if (const auto* notice = std::get_if<GroupDroppedFrame>(&*note)) {
      p2p_.groups_.On(peer_, *notice, GroupTable::Route::kBehindMessages);
    } else {
      std::visit([&](const auto& each) { send_queue_.On(each); },
                 std::get<ReceiverControl>(*note));
    }
  }

  PointToPoint& p2p_;
  int peer_;
  Carrier& carrier_;
  SendQueue send_queue_;
  LinkReader reader_;
  TrafficCounters::Entry counters_;
  EagerCredits::Account account_;
  uint32_t written_at_last_miss_ = 0;
};

PointToPoint::PointToPoint(PeerTable& peers, Budget& budget,
                           const Liveness& liveness, GroupTable& groups,
                           Outbound& outbound, Inbound& inbound,
                           Services& services, std::span<const int> hosts,
                           size_t unexpected_budget)
    : peers_(peers),
      liveness_(liveness),
      groups_(groups),
      outbound_(outbound),
      inbound_(inbound),
      services_(services),
      rendezvous_(peers, budget, *this, counts_),
      matcher_(peers, liveness, groups, rendezvous_, *this, counts_,
               unexpected_budget),
      hosts_(hosts) {
  inbound_.SetLinkTaker([this](InRing& ring) {
    if (Link* const link = LinkTo(ring.peer())) link->reader().Add(ring);
  });
}

PointToPoint::~PointToPoint() = default;

inline PointToPoint::Link* PointToPoint::LinkTo(int peer) {
  return last_link_ != nullptr && last_link_->peer() == peer ? last_link_
                                                             : FindLink(peer);
}

[[gnu::noinline]] PointToPoint::Link* PointToPoint::FindLink(int peer) {
  if (const auto found = links_.find(peer); found != links_.end()) {
    return last_link_ = found->second.get();
  }
  if (shut_ || peers_.stopped() || liveness_.IsGone(peer)) return nullptr;
  peers_.CarrierTo(peer).Connect(peer);
  last_link_ = (links_[peer] = std::make_unique<Link>(*this, peer)).get();
  services_.Add(*last_link_);
  return last_link_;
}

TreeForwarder* PointToPoint::forwarder() {
  if (forwarder_ == nullptr && !shut_) {
    forwarder_ = std::make_unique<TreeForwarder>(
        peers_.rank(), hosts_, groups_, matcher_,
        [this](int peer) { return SendQueueFor(peer); });
    services_.Add(*forwarder_);
  }
  return forwarder_.get();
}

SendQueue* PointToPoint::SendQueueFor(int peer) {
  Link* const link = LinkTo(peer);
  return link == nullptr ? nullptr : &link->send_queue();
}

[[gnu::flatten]] bool PointToPoint::TryToBypass(Bypass& receive,
                                                Progress& progress) {
  Link* const link = LinkTo(receive.key.source);
  if (link == nullptr || !matcher_.HasNothingFor(receive.key) ||
      !progress.SpinBriefly(
          [&](uint32_t beat) { return link->TryToBypass(receive, beat); })) {
    return false;
  }
  bypassed_ = link;
  const bool advanced = progress.CountHit();
  bypassed_ = nullptr;
  if (advanced) progress.RunCallback();
  return true;
}

bool PointToPoint::PrepareNext() {
  return last_link_ != nullptr &&
         last_link_->send_queue().writer().PrepareNext();
}

void PointToPoint::Reply(int peer, const ReceiverControl& note) {
  if (SendQueue* const send_queue = SendQueueFor(peer)) send_queue->Post(note);
}

void PointToPoint::Release(int peer, uint64_t exposure, Outcome outcome) {
  if (SendQueue* const send_queue = SendQueueFor(peer)) {
    send_queue->Start({.kind = OutboundMessage::Kind::kRelease,
                       .exposure = exposure,
                       .outcome = outcome});
  }
}

EagerCredits::Account& PointToPoint::AccountOf(int peer) {
  return links_.at(peer)->account();
}

void PointToPoint::OnLost(int peer) {
  Link* const link = LinkTo(peer);
  if (link != nullptr) {
    link->send_queue().writer().Break();
    while (link->reader().HasFragment()) link->ReadOne();
  }
  matcher_.OnLost(peer);
  if (link == nullptr) return;
  link->send_queue().FailAll(liveness_.StatusOf(peer),
                             !liveness_.MayBeAlive(peer));
  last_link_ = nullptr;
  links_.erase(peer);
}

void PointToPoint::OnRevoked(const GroupRecord& group) {
  matcher_.EndHopelessIn(group.id());
  for (const auto& [peer, link] : links_) {
    link->send_queue().CancelUnmatched(group.id(), group.revocation());
  }
}

void PointToPoint::OnMemberDropped(const GroupRecord& group, int peer) {
  matcher_.EndHopelessIn(group.id());
  const auto link = links_.find(peer);
  const absl::Status refusal = groups_.CheckReceiver(group, peer);
  if (link != links_.end() && !refusal.ok())
    link->second->send_queue().FailUnsent(group.id(), refusal);
}

void PointToPoint::SendDropped(int peer, uint64_t group) {
  const auto link = links_.find(peer);
  const bool has_sent =
      link != links_.end() && link->second->send_queue().has_sent();
  const GroupDroppedFrame notice = {group, has_sent,
                                    matcher_.HasReceivesIn(group)};
  peers_.Post(peer, notice);
  if (has_sent) link->second->send_queue().PostBehindMessages(notice);
}

void PointToPoint::Close(const absl::Status& cause) {
  matcher_.Close(cause);
  for (const auto& [peer, link] : links_) {
    link->send_queue().CancelWhatCannotLinger();
  }
}

std::optional<int> PointToPoint::FirstBusyPeer() const {
  for (const auto& [peer, link] : links_) {
    if (link->send_queue().owes_delivery()) return peer;
  }
  return std::nullopt;
}

void PointToPoint::Shut(const absl::Status& cause) {
  if (std::exchange(shut_, true)) return;
  inbound_.SetLinkTaker(nullptr);
  matcher_.FailTransfers();
  forwarder_.reset();
  for (const auto& [peer, link] : links_) {
    link->send_queue().FailAll(cause, /*peer_is_dead=*/false);
  }
  last_link_ = nullptr;
  links_.clear();
}

}  // namespace pcomm::internal
