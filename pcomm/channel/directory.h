// The directory brings together the rings that senders have opened and the
// receivers that the program has opened, whichever comes first. Under one name,
// the n-th sender meets the n-th receiver, even if either has closed by then.

#ifndef PCOMM_CHANNEL_DIRECTORY_H_
#define PCOMM_CHANNEL_DIRECTORY_H_

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>

#include "absl/container/btree_map.h"
#include "absl/status/status.h"
#include "pcomm/channel/channel_name.h"
#include "pcomm/channel/frames.h"
#include "pcomm/channel/in_ring.h"
#include "pcomm/channel/message_type.h"
#include "pcomm/memory/budget.h"

namespace pcomm::internal {

// A claim is a receiver, as the directory sees it.
class Claim {
 public:
  virtual const MessageType& type() const = 0;
  virtual void OnMatched(InRing& ring) = 0;
  // The claim is void, and no longer holds its name.
  virtual void OnMismatched(absl::Status status) = 0;
  // Its sender may never come.
  virtual void OnDoubt() = 0;

 protected:
  ~Claim() = default;
};

class Directory {
 public:
  // Holds what a ticket's receiver has set aside for its sender.
  struct Reservation {
    Claim* claim;
    size_t ring_size;
    Budget::Charge charge;
  };

  // Gives `claim` the name until Withdraw. Fails, with no effect, if the name
  // is in use or its sender is known to have another type.
  absl::Status Register(const ChannelName& name, Claim& claim);
  void Withdraw(const ChannelName& name, Ending ending);

  // Matches `ring` or keeps it for later. If its receiver has already closed,
  // it does neither, and says how.
  std::optional<Ending> Offer(const ChannelName& name, InRing& ring);

  // Keeps why this rank had to refuse a ring under `name`, until its receiver
  // takes that news or another ring is offered.
  void NoteRefusal(const ChannelName& name, absl::Status cause);
  bool HasRefusal(const ChannelName& name) const {
    return !refusals_.empty() && refusals_.contains(name);
  }
  absl::Status TakeRefusal(const ChannelName& name);

  // Returns the peer of the oldest ring that waits under this name, preferring
  // one of the given type.
  std::optional<int> FindOffer(uint64_t group, std::string_view name,
                               const MessageType& type) const;

  // Names what waits unclaimed and may have been meant for `name`, if anything.
  std::string SuggestFor(const ChannelName& name) const;

  uint64_t IssueTicket(Reservation reservation);
  // Returns null if the ticket is spent.
  Reservation* FindTicket(uint64_t ticket);
  void SpendTicket(uint64_t ticket) { tickets_.erase(ticket); }

  // Signals the claims that `peer`, or any peer, could still match.
  void SignalUnmatched(std::optional<int> peer);

  // Signals the claims of a group that have no ring, and all tickets.
  void SignalUnmatchedIn(uint64_t group);

  // Forgets the refusals and closed receivers of a group that has no claim or
  // waiting ring left, and in which no peer can open a channel any more.
  void Forget(uint64_t group);

  // Empties the list of waiting rings, of the groups in a range of ids, and
  // returns it.
  std::list<InRing*> TakeOffers(uint64_t first_group, uint64_t last_group);

 private:
  struct ClosedClaim {
    MessageType type;
    Ending ending;
  };
  struct WaitingRing {
    InRing* ring;
    uint64_t serial;
  };
  struct Entry {
    Claim* claim = nullptr;
    bool matched = false;
    uint64_t listed_as = 0;  // This is its serial in `acceptable_`, or 0.
    std::list<ClosedClaim> closed;
    std::list<WaitingRing> waiting;
  };

  // Brings `acceptable_` up to date, and drops the entry if it is empty.
  void Tidy(const ChannelName& name, Entry& entry);

  std::map<ChannelName, Entry> entries_;
  std::map<ChannelName, absl::Status> refusals_;
  // This lists the first waiting ring of each name that is not in use, by
  // group, name and serial.
  absl::btree_map<std::tuple<uint64_t, std::string, uint64_t>, InRing*>
      acceptable_;
  absl::btree_map<uint64_t, Reservation> tickets_;
  uint64_t last_serial_ = 0;
};

}  // namespace pcomm::internal

#endif  // PCOMM_CHANNEL_DIRECTORY_H_
