// Tells whether the wire of a link is slow enough for compression. Only
// fragments that are not compressed can measure it, so a link alternates
// between gauging and spells in which it may compress. A spell lasts for a
// multiple of the bytes of the gauging before it, and that multiple grows for
// as long as the wire stays slow.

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
  // It is empty outside a spell.
  const std::optional<WireCost>& slow_wire() const { return slow_wire_; }

  // Returns whether the last answers have shown a fast wire.
  bool is_fast() const { return is_fast_; }

  // This grows with each spell, and slowly while the wire is fast.
  uint64_t era() const { return spells_ + answers_ / kAnswersPerEra; }

  // Counts a write by its size before compression. Returns whether it is to be
  // probed. `blocked` is the sender's time without a slot so far.
  bool RecordWrite(Nanos now, size_t size, Nanos blocked) {
    if (!slow_wire_) {
      bytes_ += is_fast_ ? 0 : size;
      return estimator_.RecordWrite(now, size, blocked);
    }
    bytes_ -= std::min<uint64_t>(bytes_, size);
    if (bytes_ == 0) {
      slow_wire_.reset();
      ++spells_;
    }
    return false;
  }

  void RecordAnswer(Nanos between_probes, Nanos away) {
    if (slow_wire_) return;
    ++answers_;
    estimator_.RecordAnswer(between_probes, away);
    const std::optional<WireCost> cost = estimator_.cost();
    if (!cost) return;
    is_fast_ = !cost->is_slow();
    if (is_fast_) {
      multiple_ = kLeastMultiple;
      return;
    }
    slow_wire_ = cost;
    estimator_ = {};
    bytes_ *= multiple_;
    multiple_ = std::min(2 * multiple_, kMostMultiple);
  }

 private:
  static constexpr uint64_t kLeastMultiple = 64;
  static constexpr uint64_t kMostMultiple = 1024;
  static constexpr uint64_t kAnswersPerEra = 16;

  BandwidthEstimator estimator_;
  std::optional<WireCost> slow_wire_;
  bool is_fast_ = false;
  // So many bytes have been gauged, or are left of the spell.
  uint64_t bytes_ = 0;
  uint64_t multiple_ = kLeastMultiple;
  uint64_t spells_ = 0;
  uint64_t answers_ = 0;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_WIRE_GAUGE_H_
