// Decides, for codec::Mode::kAuto, whether the next message is compressed.
//
// On an idle wire it is if the bytes saved would take longer than coding takes
// at both ends. Under a backlog, coding fills time in which both ends wait, and
// has only to fit into it. The wire is measured only by messages that are not
// compressed, as good compression hides it; so a spell of compressing ends
// after a while. The codec is timed while it runs, and tried now and then while
// the wire is slow.

#ifndef PCOMM_CHANNEL_COMPRESSION_COMPRESSION_POLICY_H_
#define PCOMM_CHANNEL_COMPRESSION_COMPRESSION_POLICY_H_

#include <cstddef>
#include <optional>

#include "pcomm/base/platform.h"
#include "pcomm/channel/compression/bandwidth_estimator.h"

namespace pcomm::internal {

// Describes the compression of a typical message.
struct CodingCost {
  bool PaysOn(const WireCost& wire) const;

  double size = 0;
  double bytes_saved = 0;
  double encoding_nanos = 0;
  double decoding_nanos = 0;
};

class CompressionPolicy {
 public:
  // Ask once for each message. Then tell RecordEncoding if it is compressed,
  // and else the gauge.
  bool ShouldCompress(Nanos now);
  void RecordEncoding(size_t size, size_t packed_size, Nanos took);
  BandwidthEstimator& estimator() { return estimator_; }

  // The receiver's time for all of its messages so far.
  void RecordDecoding(Nanos total);

 private:
  struct Spell {
    WireCost wire;
    Nanos end;
    int messages = 0;
  };

  bool Pays(const WireCost& wire) const;

  BandwidthEstimator estimator_;
  std::optional<Nanos> gauging_since_;
  Nanos gauging_took_ = Nanos::zero();
  std::optional<Spell> spell_;
  Nanos next_trial_ = Nanos::zero();

  // Averages over the last few messages that were compressed.
  double size_ = 0;
  double bytes_saved_ = 0;
  double encoding_nanos_ = 0;

  double total_encoding_nanos_ = 0;
  double decoding_per_encoding_ = 1;
};

}  // namespace pcomm::internal

#endif  // PCOMM_CHANNEL_COMPRESSION_COMPRESSION_POLICY_H_
