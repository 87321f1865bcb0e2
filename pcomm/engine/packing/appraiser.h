// Decides, for Compression::kAuto, whether the next message is compressed.
//
// It is if the time that the receiver would not have to wait for the wire is
// more than coding takes at both ends. The wire is timed by probes: a frame
// before a write and one after it, between which the receiver counts the time
// that it spends in pcomm. So a transfer that hides behind the receiver's
// computing looks free, as it is. The codec is timed while it runs, and tried
// now and then while the wire is slow.

#ifndef PCOMM_ENGINE_PACKING_APPRAISER_H_
#define PCOMM_ENGINE_PACKING_APPRAISER_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "pcomm/base/platform.h"

namespace pcomm::internal {

class Appraiser {
 public:
  // Ask once for each message, and call RecordEncoding if it is.
  bool ShouldCompress(Nanos now);
  void RecordEncoding(size_t size, size_t packed_size, Nanos took);

  // Whether a write of `size` bytes is to be probed. None is until the last
  // one's answer is recorded.
  bool ShouldProbe(Nanos now, size_t size);
  // `decoding` is the receiver's time for all of its messages so far.
  void RecordProbe(Nanos on_wire, Nanos decoding);

 private:
  double WireCost() const;

  // Costs are in nanoseconds per byte.
  std::array<double, 5> wire_costs_ = {};
  size_t probes_ = 0;
  size_t probed_size_ = 0;  // Of the probe that is out, or 0.
  Nanos next_probe_ = Nanos::zero();
  Nanos probe_interval_ = Nanos::zero();

  // Averages over the last few messages that were compressed.
  double size_ = 0;
  double packed_size_ = 0;
  double encoding_nanos_ = 0;
  double total_encoding_nanos_ = 0;
  double decoding_per_encoding_ = 1;

  int trial_messages_left_ = 0;
  Nanos next_trial_ = Nanos::zero();
  bool compressing_ = false;
};

}  // namespace pcomm::internal

#endif  // PCOMM_ENGINE_PACKING_APPRAISER_H_
