#ifndef PCOMM_P2P_LINK_H_
#define PCOMM_P2P_LINK_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/channel/channels.h"
#include "pcomm/p2p/eager_credits.h"
#include "pcomm/p2p/link_compression.h"
#include "pcomm/p2p/link_rings.h"
#include "pcomm/p2p/protocol.h"
#include "pcomm/p2p/receive_request.h"
#include "pcomm/p2p/rendezvous_receiver.h"
#include "pcomm/p2p/send_queue.h"
#include "pcomm/p2p/tag_matcher.h"
#include "pcomm/peer/group_table.h"
#include "pcomm/peer/peer_table.h"
#include "pcomm/progress/progress.h"
#include "pcomm/progress/services.h"
#include "pcomm/progress/waitable.h"
#include "pcomm/telemetry/traffic_counters.h"

namespace pcomm::internal {

// A link joins both directions to one peer. As a service it reads the peer's
// fragments, hands each to the half of the protocol that it is for, and moves
// the send queue on. All calls need the job's lock.
class Link final : public Service {
 public:
  // Holds what all links of a rank share.
  struct Shared {
    PeerTable& peers;
    GroupTable& groups;
    Channels& channels;
    TagMatcher& matcher;
    RendezvousReceiver& rendezvous;
    CopyCounts& counts;
    Recycler& recycler;
    LinkCompression::Shared& compression;
    // This gets the first loss of a message that no call has reported.
    absl::Status& loss;
    // This is called before the first message to all that a link brings.
    std::function<void()> start_forwarder;
  };

  Link(const Shared& shared, int peer)
      : shared_(shared),
        peer_(peer),
        carrier_(shared.peers.CarrierTo(peer)),
        compression_(NewCompression()),
        queue_(shared.peers, shared.channels.outbound, peer, shared.counts,
               shared.recycler, shared.loss, *this, compression_.get()),
        reader_(shared.peers, shared.channels.inbound, *this),
        traffic_(shared.peers.telemetry().traffic(), peer,
                 TrafficCounters::kTagged),
        account_(shared.matcher.credits().AccountOf(peer)) {}

  int peer() const { return peer_; }
  SendQueue& queue() { return queue_; }
  LinkReader& reader() { return reader_; }

  bool Ready() override { return reader_.HasFragment() || queue_.Ready(); }
  Arming Arm() override { return std::max(reader_.Arm(), queue_.Arm()); }
  Served Serve() override;

  // Handles the next fragment, which must have come. Returns whether it was a
  // message that a posted receive has taken.
  bool ReadOne();

  // Reads the fragments that are in the rings now.
  void ReadWhatHasCome();

  // Makes one try of a spin to give `receive` the next fragment.
  Attempt TryToBypass(Bypass& receive, uint32_t beat);

  // Makes one try of a spin to end a posted receive.
  Attempt TryToEnd(const ReceiveRequest& receive, uint32_t beat);

  // Gives `receive` its message if that is in the ring, behind none but those
  // of posted receives.
  bool TakeIfItHasCome(Bypass& receive);

  // Reads the next fragment if it is a message that is cheap to keep.
  void ReadShortMessage();

  // These give the memory of histories back to the budget: that of all, or that
  // of this rank's messages in one group.
  void ReleaseHistories();
  void ReleaseHistoriesOf(uint64_t group);

  // While this is set, fragments stay in the ring. There they cost the next
  // receives less than if they were queued.
  void set_leaves_fragments(bool leaves) { leaves_fragments_ = leaves; }

 private:
  // Returns whether the fragment is a control message, whose key may name a
  // segment that is still on the socket.
  bool AwaitsPoll() const;

  // Ends a try that has found no fragment.
  Attempt SpendBeat(uint32_t beat);

  // Gives `receive` the fragment that has come, if it is due to it.
  bool GiveFragmentTo(Bypass& receive);

  // Returns null if the link compresses nothing.
  std::unique_ptr<LinkCompression> NewCompression();

  // Returns what ReadOne does.
  bool OnCoded(const FragmentHeader& header, std::span<const std::byte> coded);

  void OnControl(std::string_view bytes);

  const Shared& shared_;
  int peer_;
  Carrier& carrier_;
  std::unique_ptr<LinkCompression> compression_;
  SendQueue queue_;
  LinkReader reader_;
  TrafficCounters::Entry traffic_;
  EagerCredits::Account& account_;
  uint32_t written_at_last_miss_ = 0;
  bool leaves_fragments_ = false;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_LINK_H_
