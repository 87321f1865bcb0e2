#ifndef PCOMM_ENGINE_LINKS_H_
#define PCOMM_ENGINE_LINKS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pcomm/base/fence.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/engine/frames.h"
#include "pcomm/engine/insight/instruments.h"
#include "pcomm/engine/roster.h"

namespace pcomm::internal {

// Which carrier reaches which peer.
class Links {
 public:
  // `routes` has an index into `carriers` for each rank of the job.
  Links(int rank, std::vector<std::unique_ptr<Carrier>> carriers,
        std::vector<uint8_t> routes, bool asymmetric_fences,
        Instruments& instruments);

  // These four need no lock.
  int rank() const { return rank_; }
  int size() const { return static_cast<int>(routes_.size()); }
  Carrier& CarrierTo(int peer) const { return *carriers_[routes_[peer]]; }
  const std::vector<std::unique_ptr<Carrier>>& carriers() const {
    return carriers_;
  }

  // What measures the traffic over them.
  Instruments& instruments() const { return instruments_; }

  // Whether rings may be used without the lock. A trace has to see each call.
  bool opens_gates() const {
    return asymmetric_fences_ && instruments_.tracer() == nullptr;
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
  Instruments& instruments_;
  std::string encoded_;

  bool stopped_ = false;
};

}  // namespace pcomm::internal

#endif  // PCOMM_ENGINE_LINKS_H_
