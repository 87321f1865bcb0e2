// Finds what a byte on the wire costs in time that somebody waits.
//
// Now and then a write is probed: a frame goes before it and one after it, and
// the receiver answers. A transfer that hides behind computing looks free, as
// it is, since ranks count only the time that they spend in pcomm. There
// are two signs:
//
// - The time between the two frames. It shows a write on an idle wire.
// - The time in which the sender had no free slot, less all in which the
//   receiver was away. It shows a backlog, where TCP sends the frames and the
//   write in one burst.

#ifndef PCOMM_CHANNEL_COMPRESSION_BANDWIDTH_ESTIMATOR_H_
#define PCOMM_CHANNEL_COMPRESSION_BANDWIDTH_ESTIMATOR_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>

#include "pcomm/base/platform.h"

namespace pcomm::internal {

// No mode keeps up with a wire of fewer nanoseconds a byte: about 5 Gbit/s.
inline constexpr double kFastWire = 1.5;

// In nanoseconds a byte, by each sign.
struct WireCost {
  bool is_slow() const { return std::max(idle, backlog) >= kFastWire; }

  double idle = 0;
  double backlog = 0;
};

class BandwidthEstimator {
 public:
  // So many answers give a cost.
  static constexpr size_t kAnswers = 3;

  // Returns whether the write is to be probed. None is until the last one's
  // answer is recorded. `blocked` is the sender's time without a slot so far.
  bool RecordWrite(Nanos now, size_t size, Nanos blocked);
  // Counts a write that cannot be probed.
  void CountWrite(size_t size);
  // `away` is the receiver's so far.
  void RecordAnswer(Nanos between_frames, Nanos away);

  // Empty until there are enough answers.
  std::optional<WireCost> cost() const;

 private:
  // Since the start.
  struct Totals {
    double writes = 0;
    double bytes = 0;
    double blocked = 0;
    double away = 0;
  };
  struct Probe {
    size_t size;
    Totals totals;
  };

  Totals totals_;
  std::optional<Probe> unanswered_;
  std::optional<Totals> last_answered_;
  std::array<WireCost, kAnswers> costs_ = {};
  size_t answers_ = 0;
  Nanos next_probe_ = Nanos::zero();
  Nanos pause_ = Nanos::zero();
};

}  // namespace pcomm::internal

#endif  // PCOMM_CHANNEL_COMPRESSION_BANDWIDTH_ESTIMATOR_H_
