#include "pcomm/engine/mail/post_office.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "absl/functional/overload.h"
#include "pcomm/base/wire.h"
#include "pcomm/engine/mail/link_rings.h"

namespace pcomm::internal {

// Both directions to one peer.
class PostOffice::Link final : public Service {
 public:
  Link(PostOffice& office, int peer)
      : office_(office),
        peer_(peer),
        carrier_(office.links_.CarrierTo(peer)),
        mailer_(office.links_, office.outbound_, peer, office.counts_,
                office.loss_, *this),
        reader_(office.links_, office.inbound_, *this),
        counters_(office.links_.instruments().ledger(), peer, Ledger::kTagged) {
  }

  int peer() const { return peer_; }
  Mailer& mailer() { return mailer_; }
  LinkReader& reader() { return reader_; }
  Allowances::Account& account() { return account_; }

  bool Ready() override { return reader_.HasParcel() || mailer_.Ready(); }
  Arming Arm() override { return std::max(reader_.Arm(), mailer_.Arm()); }
  bool Serve() override {
    if (office_.bypassed_ == this || !reader_.HasParcel()) {
      return mailer_.Serve();
    }
    // A note's key may name a segment that is still on the socket.
    if (reader_.head().kind == ParcelHead::kNote && carrier_.shares_memory() &&
        carrier_.NeedsPoll()) {
      return false;
    }
    ReadOne();
    if (!mailer_.idle()) mailer_.Serve();
    return true;
  }

  void ReadOne() {
    const ParcelHead& head = reader_.head();
    const std::span<const std::byte> data = reader_.data();
    if (head.kind == ParcelHead::kMessage) {
      CountMessage(counters_.received(), data.size());
      office_.sorter_.OnMessage(peer_, account_, head, data);
    } else if (head.kind == ParcelHead::kChunk) {
      office_.landing_.OnChunk(peer_, head.subject, data);
    } else if (head.kind == ParcelHead::kPut) {
      mailer_.OnPut(head.subject, head.tag, data);
    } else {
      // Any object may be read as chars.
      OnNote({reinterpret_cast<const char*>(data.data()), data.size()});
    }
    reader_.Pop();
  }

  Attempt TryToBypass(Bypass& receive, uint32_t beat) {
    if (!reader_.HasParcel()) {
      if (!mailer_.idle()) return Attempt::kNeedsLock;
      LinkWriter& writer = mailer_.writer();
      if (beat == 0 && std::exchange(written_at_last_miss_,
                                     writer.sequence()) == writer.sequence()) {
        FallBehind();
      }
      writer.PrepareNext();
      return Attempt::kAgain;
    }
    if (!office_.sorter_.TryToBypass(receive, account_, reader_.head(),
                                     reader_.data())) {
      return Attempt::kNeedsLock;
    }
    CountMessage(counters_.received(), receive.size);
    reader_.Pop();
    return Attempt::kDone;
  }

 private:
  void OnNote(std::string_view bytes) {
    const std::optional<Note> note = FromWire<Note>(bytes);
    if (!note) return office_.links_.Reject(peer_, "a malformed note");
    if (const auto* senders = std::get_if<SendersNote>(&*note)) {
      // Each link names a type before it uses it.
      if (const auto* type = std::get_if<TypeNote>(senders);
          type != nullptr &&
          type->fingerprint == Courier::ParcelType().fingerprint) {
        office_.courier();
      }
      std::visit(
          absl::Overload(
              [&](const AnnounceNote& announce) {
                office_.sorter_.On(peer_, announce,
                                   reader_.HasWithdrawalOf(announce.transfer));
              },
              [&](const auto& each) { office_.sorter_.On(peer_, each); }),
          *senders);
    } else if (const auto* notice = std::get_if<GroupDroppedFrame>(&*note)) {
      office_.groups_.On(peer_, *notice, GroupTable::Route::kBehindMessages);
    } else {
      std::visit([&](const auto& each) { mailer_.On(each); },
                 std::get<ReceiversNote>(*note));
    }
  }

  PostOffice& office_;
  int peer_;
  Carrier& carrier_;
  Mailer mailer_;
  LinkReader reader_;
  Ledger::Entry counters_;
  Allowances::Account account_;
  uint32_t written_at_last_miss_ = 0;
};

PostOffice::PostOffice(Links& links, Budget& budget, const Liveness& liveness,
                       GroupTable& groups, Outbound& outbound, Inbound& inbound,
                       Services& services, std::span<const int> hosts,
                       size_t unexpected_budget)
    : links_(links),
      liveness_(liveness),
      groups_(groups),
      outbound_(outbound),
      inbound_(inbound),
      services_(services),
      landing_(links, budget, *this, counts_),
      sorter_(links, liveness, groups, landing_, *this, counts_,
              unexpected_budget),
      hosts_(hosts) {
  inbound_.SetLinkTaker([this](InRing& ring) {
    if (Link* const link = LinkTo(ring.peer())) link->reader().Add(ring);
  });
}

PostOffice::~PostOffice() = default;

inline PostOffice::Link* PostOffice::LinkTo(int peer) {
  return last_link_ != nullptr && last_link_->peer() == peer ? last_link_
                                                             : FindLink(peer);
}

[[gnu::noinline]] PostOffice::Link* PostOffice::FindLink(int peer) {
  if (const auto found = links_by_peer_.find(peer);
      found != links_by_peer_.end()) {
    return last_link_ = found->second.get();
  }
  if (shut_ || links_.stopped() || liveness_.IsGone(peer)) return nullptr;
  links_.CarrierTo(peer).Connect(peer);
  last_link_ =
      (links_by_peer_[peer] = std::make_unique<Link>(*this, peer)).get();
  services_.Add(*last_link_);
  return last_link_;
}

Courier* PostOffice::courier() {
  if (courier_ == nullptr && !shut_) {
    courier_ =
        std::make_unique<Courier>(links_.rank(), hosts_, groups_, sorter_,
                                  [this](int peer) { return MailerFor(peer); });
    services_.Add(*courier_);
  }
  return courier_.get();
}

Mailer* PostOffice::MailerFor(int peer) {
  Link* const link = LinkTo(peer);
  return link == nullptr ? nullptr : &link->mailer();
}

[[gnu::flatten]] bool PostOffice::TryToBypass(Bypass& receive,
                                              Progress& progress) {
  Link* const link = LinkTo(receive.address.source);
  if (link == nullptr || !sorter_.HasNothingFor(receive.address) ||
      !progress.Glance(
          [&](uint32_t beat) { return link->TryToBypass(receive, beat); })) {
    return false;
  }
  bypassed_ = link;
  const bool advanced = progress.CountHit();
  bypassed_ = nullptr;
  if (advanced) progress.RunCallback();
  return true;
}

bool PostOffice::PrepareNext() {
  return last_link_ != nullptr && last_link_->mailer().writer().PrepareNext();
}

void PostOffice::Reply(int peer, const ReceiversNote& note) {
  if (Mailer* const mailer = MailerFor(peer)) mailer->Post(note);
}

void PostOffice::Release(int peer, uint64_t exposure, Outcome outcome) {
  if (Mailer* const mailer = MailerFor(peer)) {
    mailer->Start({.kind = Outgoing::Kind::kRelease,
                   .exposure = exposure,
                   .outcome = outcome});
  }
}

Allowances::Account& PostOffice::AccountOf(int peer) {
  return links_by_peer_.at(peer)->account();
}

void PostOffice::OnLost(int peer) {
  Link* const link = LinkTo(peer);
  if (link != nullptr) {
    link->mailer().writer().Break();
    while (link->reader().HasParcel()) link->ReadOne();
  }
  sorter_.OnLost(peer);
  if (link == nullptr) return;
  link->mailer().FailAll(liveness_.StatusOf(peer), !liveness_.MayBeAlive(peer));
  last_link_ = nullptr;
  links_by_peer_.erase(peer);
}

void PostOffice::OnRevoked(const GroupRecord& group) {
  sorter_.EndHopelessIn(group.id());
  for (const auto& [peer, link] : links_by_peer_) {
    link->mailer().CancelUnmatched(group.id(), group.revocation());
  }
}

void PostOffice::OnMemberDropped(const GroupRecord& group, int peer) {
  sorter_.EndHopelessIn(group.id());
  const auto link = links_by_peer_.find(peer);
  const absl::Status refusal = groups_.CheckReceiver(group, peer);
  if (link != links_by_peer_.end() && !refusal.ok())
    link->second->mailer().FailUnsent(group.id(), refusal);
}

void PostOffice::SendDropped(int peer, uint64_t group) {
  const auto link = links_by_peer_.find(peer);
  const bool has_sent =
      link != links_by_peer_.end() && link->second->mailer().has_sent();
  const GroupDroppedFrame notice = {group, has_sent,
                                    sorter_.HasReceivesIn(group)};
  links_.Post(peer, notice);
  if (has_sent) link->second->mailer().PostBehindMessages(notice);
}

void PostOffice::Close(const absl::Status& cause) {
  sorter_.Close(cause);
  for (const auto& [peer, link] : links_by_peer_) {
    link->mailer().CancelWhatCannotLinger();
  }
}

std::optional<int> PostOffice::FirstBusyPeer() const {
  for (const auto& [peer, link] : links_by_peer_) {
    if (link->mailer().owes_delivery()) return peer;
  }
  return std::nullopt;
}

void PostOffice::Shut(const absl::Status& cause) {
  if (std::exchange(shut_, true)) return;
  inbound_.SetLinkTaker(nullptr);
  sorter_.FailTransfers();
  courier_.reset();
  for (const auto& [peer, link] : links_by_peer_) {
    link->mailer().FailAll(cause, /*peer_is_dead=*/false);
  }
  last_link_ = nullptr;
  links_by_peer_.clear();
}

}  // namespace pcomm::internal
