#ifndef PCOMM_CHANNEL_CHANNELS_H_
#define PCOMM_CHANNEL_CHANNELS_H_

#include "pcomm/channel/frames.h"
#include "pcomm/channel/inbound.h"
#include "pcomm/channel/outbound.h"
#include "pcomm/memory/budget.h"
#include "pcomm/peer/group_table.h"
#include "pcomm/peer/peer_table.h"
#include "pcomm/progress/progress.h"

namespace pcomm::internal {

// Holds all rings of one rank, and what the ends of its channels share. All
// calls need the job's lock.
struct Channels {
  Channels(PeerTable& peer_table, GroupTable& group_table,
           Progress& rank_progress, Budget& rank_budget)
      : peers(peer_table),
        groups(group_table),
        progress(rank_progress),
        budget(rank_budget),
        outbound(peers, budget),
        inbound(peers, budget, groups, progress.services()) {}

  // Hands a frame to the ring that it names.
  void On(int peer, const ChannelFrame& frame);

  PeerTable& peers;
  GroupTable& groups;
  Progress& progress;
  Budget& budget;
  Outbound outbound;
  Inbound inbound;
};

}  // namespace pcomm::internal

#endif  // PCOMM_CHANNEL_CHANNELS_H_
