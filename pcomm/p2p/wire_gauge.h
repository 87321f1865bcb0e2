// Tells whether the wire of a link is slow enough for compression. Only data
// that is not compressed can measure it, so a link goes round these phases:
//
//   pause --> gauging --> pause, if the wire is fast
//                ^    +-> spell of compression, if it is slow
//                +--------+
//
// A pause or a spell lasts for a multiple of the bytes of the gauging before
// it. That multiple grows for as long as the results agree.
//
// A gauging has the two signs of bandwidth_estimator.h. The second is here the
// time for which the sender waits for answers, which shows a slow wire even if
// the receiver's kernel hands a whole probe over at once.

#ifndef PCOMM_P2P_WIRE_GAUGE_H_
#define PCOMM_P2P_WIRE_GAUGE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "pcomm/base/platform.h"
#include "pcomm/channel/compression/bandwidth_estimator.h"

namespace pcomm::internal {

class WireGauge {
 public:
  // TCP delivers up to 64 KiB at one stroke, so a probe has to enclose well
  // more than that. Padding fills it up to at least this size.
  static constexpr size_t kLeastProbed = 160 << 10;

  bool is_gauging() const { return left_ == 0; }
  bool is_pausing() const { return left_ > 0 && !slow_wire_; }

  // It is empty outside a spell.
  const std::optional<WireCost>& slow_wire() const { return slow_wire_; }

  // Returns how many gaugings have ended.
  uint64_t era() const { return era_; }

  // Counts a write of a pause or a spell, by its size before compression.
  void Pass(size_t size) {
    left_ -= std::min<uint64_t>(left_, size);
    if (left_ == 0) slow_wire_.reset();
  }

  void PauseForEver() {
    left_ = UINT64_MAX;
    slow_wire_.reset();
    awaits_answer_ = false;
  }

  // The rest is for a gauging.

  void CountWrite(size_t size) {
    gauged_ += size;
    estimator_.CountWrite(size);
  }

  bool wants_probe() const { return !awaits_answer_; }

  // Counts a write that is probed. Returns whether it is the gauging's last.
  // `waited` is the time that the sender has so far spent in pcomm while a
  // probe was unanswered.
  bool CountProbe(size_t size, Nanos waited) {
    gauged_ += size;
    awaits_answer_ = estimator_.RecordWrite(Nanos::zero(), size, waited);
    return ++probes_ == BandwidthEstimator::kAnswers;
  }

  void RecordAnswer(Nanos between_probes, Nanos away);

 private:
  // A link that carries less than this is never gauged.
  static constexpr uint64_t kFirstPause = 128 << 10;

  uint64_t left_ = kFirstPause;  // So many bytes remain of a pause or a spell.
  std::optional<WireCost> slow_wire_;
  uint64_t era_ = 0;
  bool was_slow_ = false;
  double nanos_per_byte_ = 0;
  uint64_t multiple_ = 0;

  BandwidthEstimator estimator_;
  uint64_t gauged_ = 0;
  size_t probes_ = 0;
  bool awaits_answer_ = false;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_WIRE_GAUGE_H_
