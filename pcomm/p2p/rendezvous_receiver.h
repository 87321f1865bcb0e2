// The receiver's side of the transfers that have been announced to this rank.

#ifndef PCOMM_P2P_RENDEZVOUS_RECEIVER_H_
#define PCOMM_P2P_RENDEZVOUS_RECEIVER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/status/status.h"
#include "pcomm/memory/budget.h"
#include "pcomm/p2p/eager_credits.h"
#include "pcomm/p2p/protocol.h"
#include "pcomm/p2p/receive_request.h"
#include "pcomm/peer/peer_table.h"

namespace pcomm::internal {

// What the receiving side keeps with each peer. Notes for one that is gone
// vanish.
class ControlChannel {
 public:
  virtual void Reply(int peer, const ReceiverControl& note) = 0;
  // Sends Closed behind this rank's puts into the peer's exposure.
  virtual void Release(int peer, uint64_t exposure, Outcome outcome) = 0;
  virtual EagerCredits::Account& AccountOf(int peer) = 0;

  // The receipt is about to end, with its transfer.
  virtual void OnLanded(ReceiveRequest& receive) = 0;

 protected:
  ~ControlChannel() = default;
};

class RendezvousReceiver {
 public:
  RendezvousReceiver(PeerTable& peers, Budget& budget, ControlChannel& control,
                     CopyCounts& counts)
      : peers_(peers), budget_(budget), control_(control), counts_(counts) {}

  // False if its number is in use.
  bool Add(const std::shared_ptr<InboundMessage>& transfer);
  std::shared_ptr<InboundMessage> Find(int peer, uint64_t transfer);
  // Of one peer, or of all.
  std::vector<std::shared_ptr<InboundMessage>> All(
      std::optional<int> peer) const;

  // Starts a transfer that fits `receipt`. An error changes nothing.
  absl::Status Begin(InboundMessage& transfer, ReceiveRequest& receive);
  void OnChunk(int peer, uint64_t transfer, std::span<const std::byte> data);
  void On(int peer, const Finished& note);

  // Has the sender stop. The receipt's bytes are not written again, unless it
  // owns them.
  void GiveUp(InboundMessage& transfer);

  // Tells the sender, and ends the receipt, if there is one, with `status`.
  void Close(InboundMessage& transfer, Outcome outcome,
             const absl::Status& status);

 private:
  absl::Status MakeBounceBuffer(InboundMessage& transfer);
  std::unique_ptr<RemoteMemory> Attach(const InboundMessage& transfer);

  PeerTable& peers_;
  Budget& budget_;
  ControlChannel& control_;
  CopyCounts& counts_;
  absl::btree_map<std::pair<int, uint64_t>, std::shared_ptr<InboundMessage>>
      transfers_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_RENDEZVOUS_RECEIVER_H_
