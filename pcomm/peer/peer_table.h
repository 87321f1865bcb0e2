#ifndef PCOMM_PEER_PEER_TABLE_H_
#define PCOMM_PEER_PEER_TABLE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pcomm/base/fence.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/peer/frames.h"
#include "pcomm/peer/rank_map.h"
#include "pcomm/telemetry/telemetry.h"

namespace pcomm::internal {

// Which carrier reaches which peer.
class PeerTable {
 public:
  // `routes` has an index into `carriers` for each rank of the job.
  PeerTable(int rank, std::vector<std::unique_ptr<Carrier>> carriers,
            std::vector<uint8_t> routes, bool asymmetric_fences,
            Telemetry& telemetry);

  // These four need no lock.
  int rank() const { return rank_; }
  int size() const { return static_cast<int>(routes_.size()); }
  Carrier& CarrierTo(int peer) const { return *carriers_[routes_[peer]]; }
  const std::vector<std::unique_ptr<Carrier>>& carriers() const {
    return carriers_;
  }

  // What measures the traffic over them.
  Telemetry& telemetry() const { return telemetry_; }

  // Whether rings may be used without the lock. A trace has to see each call.
  bool opens_gates() const {
    return asymmetric_fences_ && telemetry_.tracer() == nullptr;
  }

  // Between a store to a shared ring and the look at the other end's doorbell.
  void FenceBeforeDoorbell() const {
    asymmetric_fences_ ? LightFence() : FullFence();
  }

  // Does nothing after Stop.
  void Post(int peer, const Frame& frame, Urgency urgency = Urgency::kNow);

  // Gives up a peer that broke the protocol.
  void Reject(int peer, std::string_view offence);

  void Stop();
  bool stopped() const { return stopped_; }

 private:
  int rank_;
  std::vector<std::unique_ptr<Carrier>> carriers_;
  std::vector<uint8_t> routes_;
  bool asymmetric_fences_;
  Telemetry& telemetry_;
  std::string encoded_;

  bool stopped_ = false;
};

}  // namespace pcomm::internal

#endif  // PCOMM_PEER_PEER_TABLE_H_
