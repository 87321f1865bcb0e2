// The engine is the parts of one rank, wired together. Each part uses only
// those listed before it. News travels the other way, and the engine routes it.
//
// All of it needs the job's lock, and only a Call leads to it.

#ifndef PCOMM_RUNTIME_ENGINE_H_
#define PCOMM_RUNTIME_ENGINE_H_

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "pcomm/base/mutex.h"
#include "pcomm/base/platform.h"
#include "pcomm/board/shared_blocks.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/channel/channels.h"
#include "pcomm/channel/frames.h"
#include "pcomm/memory/budget.h"
#include "pcomm/p2p/point_to_point.h"
#include "pcomm/peer/group_table.h"
#include "pcomm/peer/peer_table.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/progress/progress.h"
#include "pcomm/runtime/engine_setup.h"
#include "pcomm/telemetry/telemetry.h"

namespace pcomm::internal {

class Engine final : private PeerEvents, private GroupTable::Actions {
 public:
  // Takes the carriers, the routes and the trace out of `setup`.
  Engine(EngineSetup& setup, Mutex& mutex, Platform& platform,
         std::span<const int> hosts);

  Budget& budget() { return budget_; }
  PeerTable& peers() { return peers_; }
  GroupTable& groups() { return groups_; }
  Progress& progress() { return progress_; }
  Channels& channels() { return channels_; }
  SharedBlocks& shared_blocks() { return shared_blocks_; }
  PointToPoint& p2p() { return p2p_; }

  // Returns the carrier in whose pool regions lie.
  Carrier& home() { return home_; }

  // Returns OK until this rank starts to leave, is dropped or is evicted.
  const absl::Status& status() const { return peers_.own_status(); }

  Traffic CountTraffic();

  // departure.cc defines these three. job.h has the contracts of the first two.
  absl::Status Flush(const Deadline& deadline);
  absl::Status Leave(const Deadline& deadline);

  // Ends all links without a goodbye, so that peers see this rank as failed.
  // The rank's calls then fail with `cause`, unless they did before.
  void Abandon(const absl::Status& cause);

 private:
  // From here on the program's calls fail.
  void EndUse(const absl::Status& cause, Ending ending);

  absl::Status AwaitLinks(const Deadline& deadline);
  absl::Status AwaitDelivery(Safety safe, const Deadline& deadline);
  absl::Status AwaitFlush(const std::vector<int>& peers, Safety safe,
                          const Deadline& deadline);
  void SayGoodbye(const Deadline& deadline);

  void OnFrame(int peer, Protocol protocol, std::string_view bytes) override;
  void OnWritten(int peer, uint64_t token) override;
  void OnLost(int peer) override;
  void OnEvicted(const absl::Status& cause) override { Abandon(cause); }

  void SendDropped(int peer, uint64_t group) override;
  void OnDropped(const GroupRecord& group) override;
  void OnForgotten(uint64_t group) override;
  void OnMemberDropped(const GroupRecord& group, int peer) override;
  void OnRevoked(const GroupRecord& group) override;

  const bool prints_summary_;
  Budget budget_;
  Telemetry telemetry_;
  PeerTable peers_;
  Carrier& home_;
  GroupTable groups_;
  Progress progress_;
  Channels channels_;
  SharedBlocks shared_blocks_;
  PointToPoint p2p_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_RUNTIME_ENGINE_H_
