// This joins the two halves of history_protocol.h to a link between hosts, and
// times the link's waits for them. All calls need the job's lock.

#ifndef PCOMM_P2P_LINK_COMPRESSION_H_
#define PCOMM_P2P_LINK_COMPRESSION_H_

#include <cstddef>
#include <functional>
#include <optional>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/platform.h"
#include "pcomm/memory/budget.h"
#include "pcomm/p2p/fragment_decoder.h"
#include "pcomm/p2p/fragment_encoder.h"
#include "pcomm/p2p/history_budget.h"
#include "pcomm/p2p/history_protocol.h"
#include "pcomm/p2p/protocol.h"
#include "pcomm/telemetry/telemetry.h"
#include "pcomm/telemetry/wait_clock.h"

namespace pcomm::internal {

class LinkCompression {
 public:
  // Holds what all links of a rank share.
  struct Shared {
    Shared(Budget& budget, bool compresses)
        : is_on(compresses), sending(budget), receiving(budget) {}

    bool is_on;
    // With one budget for both, two ranks could each refuse the other for the
    // sake of their own senders.
    HistoryBudget sending;
    HistoryBudget receiving;
    // A test adds this to each probe, so that any wire counts as slow.
    Nanos added_to_probes = Nanos::zero();
  };

  // `send` queues a control message, and must not call back.
  LinkCompression(Shared& shared, Telemetry& telemetry,
                  const std::function<void(const ControlMessage&)>& send);

  FragmentEncoder& encoder() { return encoder_; }
  FragmentDecoder& decoder() { return decoder_; }

  // These queue the two ends of a probe of `size` bytes. They time its writing,
  // and the wait for its answer.
  void StartProbe();
  void EndProbe(size_t size);

  // An error means that the peer has broken the protocol.
  absl::Status On(const EncoderControl& control);
  void On(const DecoderControl& control);

 private:
  Shared& shared_;
  Telemetry& telemetry_;
  std::function<void(const ControlMessage&)> send_;
  FragmentEncoder encoder_;
  FragmentDecoder decoder_;

  Nanos writing_since_ = Nanos::zero();
  Nanos writing_took_ = Nanos::zero();
  // This runs until a probe is answered, and the other sums those times.
  std::optional<WaitClock::Stopwatch> unanswered_;
  Nanos waited_ = Nanos::zero();

  // This runs while the peer is gauging.
  std::optional<WaitClock::Stopwatch> stopwatch_;
  Nanos probe_start_ = Nanos::zero();
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_LINK_COMPRESSION_H_
