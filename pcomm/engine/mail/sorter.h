// Brings messages and receives together, whichever comes first.

#ifndef PCOMM_ENGINE_MAIL_SORTER_H_
#define PCOMM_ENGINE_MAIL_SORTER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "pcomm/engine/liveness.h"
#include "pcomm/engine/mail/allowances.h"
#include "pcomm/engine/mail/incoming.h"
#include "pcomm/engine/mail/landing.h"
#include "pcomm/engine/mail/matcher.h"

namespace pcomm::internal {

class Sorter {
 public:
  Sorter(Links& links, const Liveness& liveness, GroupTable& groups,
         Landing& landing, Correspondents& peers, CopyCounts& counts,
         size_t budget)
      : links_(links),
        liveness_(liveness),
        groups_(groups),
        landing_(landing),
        peers_(peers),
        counts_(counts),
        allowances_(budget, links.size()) {}

  // The receipt may end at once.
  void Post(Receipt& receipt);
  // Gives `receipt` the message that `probe` holds. If it does not fit, the
  // receipt fails and the probe keeps it.
  void Hand(Receipt& probe, Receipt& receipt);
  // One that is matched ends as Cancelled only if its message is withdrawn.
  void Cancel(Receipt& receipt);

  // A held message goes back to its place in the queue. One that is on its way
  // lands in the background if the receipt owns the buffer, and else is given
  // up.
  void Drop(Receipt& receipt);

  // Whether a receive would have to wait for a message that has yet to come.
  bool HasNothingFor(const Address& pattern) const {
    return closed_.ok() && messages_.Find(pattern) == nullptr;
  }
  // Gives such a receive the parcel, if posting it would have done just that.
  bool TryToBypass(Bypass& receive, Allowances::Account& account,
                   const ParcelHead& head, std::span<const std::byte> data);

  // Takes a message that came by way of other ranks.
  void File(const Address& address, uint32_t type,
            std::span<const std::byte> data);
  // Turns away the oldest message that has this address, if there is one.
  void Discard(const Address& address);

  // What waits unreceived that may have been meant for `pattern`, or nothing.
  std::string SuggestFor(const Address& pattern) const;

  // What the sender called the type with that fingerprint.
  TypeShape ShapeOf(uint32_t fingerprint) const;
  bool has_stalled_peers() { return !allowances_.stalled().empty(); }
  size_t unexpected_bytes() const { return allowances_.kept(); }

  void OnMessage(int peer, Allowances::Account& account, const ParcelHead& head,
                 std::span<const std::byte> data);
  void On(int peer, const TypeNote& note);
  // A message whose withdrawal has come already is offered to no receive.
  void On(int peer, const AnnounceNote& note, bool withdrawal_follows);
  void On(int peer, const SentNote& note) { landing_.On(peer, note); }
  void On(int peer, const WithdrawNote& note);
  void On(int peer, const StalledNote& note);
  void OnLost(int peer);
  // Fails the group's receives that are in vain.
  void EndHopelessIn(uint64_t group);

  // A standing receive is posted anew after each message. Its messages are kept
  // also once their group is dropped.
  void AddStanding(const Address& pattern) { standing_.insert(pattern); }
  void RemoveStanding(const Address& pattern);
  bool HasStanding(const Address& pattern) const {
    return standing_.contains(pattern);
  }
  bool HasReceivesIn(uint64_t group) const;
  // Turns away the messages that no receive can come for in a dropped group.
  void DiscardUnwanted(uint64_t group);

  // The receipt stays with the message that it has.
  void Settle(Receipt& receipt);

  // Fails all receives, now and later, and turns every message away.
  void Close(const absl::Status& cause);
  // After Close, once no sender can answer any more.
  void FailTransfers();

 private:
  void Seek(Receipt& receipt);
  absl::Status CheckHope(const Receipt& receipt);
  void EndIfHopeless(Receipt& receipt);
  bool IsUnwanted(const Address& address) const;
  // Notes that a receive with this serial takes a message with this address.
  void Overtake(const Address& address, uint64_t serial);

  void Unpost(Receipt& receipt);
  // Returns false, and fails the receipt, if the message does not fit.
  bool Give(Receipt& receipt, const std::shared_ptr<Incoming>& message);
  absl::Status CheckFit(const Receipt& receipt, uint32_t type,
                        size_t size) const;
  void Sort(const std::shared_ptr<Incoming>& message);
  void TurnAway(Incoming& message, Outcome outcome);
  void Dequeue(Incoming& message);
  void Charge(Incoming& message, size_t cost);
  void Discharge(Incoming& message);
  bool Spend(int peer, Allowances::Account& account, size_t cost);
  void Raise(int peer, Allowances::Account& account);
  void TellStalled(const Receipt& receipt, const ReceiversNote& note);

  Links& links_;
  const Liveness& liveness_;
  GroupTable& groups_;
  Landing& landing_;
  Correspondents& peers_;
  CopyCounts& counts_;
  Allowances allowances_;
  ReceiveQueue<Receipt> receipts_;
  ReceiveQueue<Receipt> rematchable_;
  absl::btree_multiset<Address> standing_;
  MessageQueue<Incoming> messages_;
  absl::btree_map<uint64_t, std::shared_ptr<Incoming>> queued_;  // By serial.
  absl::flat_hash_map<uint32_t, TypeShape> types_;
  uint64_t last_serial_ = 0;
  absl::Status closed_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_ENGINE_MAIL_SORTER_H_
