#include "pcomm/engine/packing/appraiser.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace pcomm::internal {
namespace {

using std::chrono::microseconds;

// No mode keeps up with a wire that is faster: about 5 Gbit/s.
constexpr double kFastWire = 1.5;
// What a probe takes with no bytes in between.
constexpr Nanos kProbeOverhead = microseconds(10);
constexpr size_t kSmallestProbe = 2 << 10;
// The pause between probes grows towards the longer while the wire is fast.
constexpr Nanos kShortProbeInterval = microseconds(1000);
constexpr Nanos kLongProbeInterval = microseconds(16'000);

// Long enough for the predictor to fill its history.
constexpr int kTrialMessages = 12;
// A trial that fails is followed by a pause of this many times its encoding.
constexpr double kTrialsApart = 100;

}  // namespace

double Appraiser::WireCost() const {
  // The median, as a rank that was descheduled spoils a probe.
  auto costs = wire_costs_;
  const size_t count = std::min(probes_, costs.size());
  std::sort(costs.begin(), costs.begin() + static_cast<ptrdiff_t>(count));
  return count == 0 ? 0 : costs[(count - 1) / 2];
}

bool Appraiser::ShouldCompress(Nanos now) {
  const double wire = WireCost();
  if (wire < kFastWire) return compressing_ = false;
  const bool pays = wire * (size_ - packed_size_) >
                    encoding_nanos_ * (1 + decoding_per_encoding_);
  if (!pays && !compressing_ && now >= next_trial_) {
    trial_messages_left_ = kTrialMessages;
  }
  compressing_ = pays || trial_messages_left_ > 0;
  if (compressing_) {
    trial_messages_left_ = std::max(trial_messages_left_ - 1, 0);
    next_trial_ = now + Nanos(static_cast<int64_t>(
                            encoding_nanos_ * kTrialMessages * kTrialsApart));
  }
  return compressing_;
}

void Appraiser::RecordEncoding(size_t size, size_t packed_size, Nanos took) {
  const auto blend = [](double& average, auto value) {
    average += (static_cast<double>(value) - average) / 4;
  };
  blend(size_, size);
  blend(packed_size_, packed_size);
  blend(encoding_nanos_, took.count());
  total_encoding_nanos_ += static_cast<double>(took.count());
}

bool Appraiser::ShouldProbe(Nanos now, size_t size) {
  if (probed_size_ != 0 || size < kSmallestProbe ||
      (probes_ >= wire_costs_.size() && now < next_probe_)) {
    return false;
  }
  probed_size_ = size;
  next_probe_ = now + probe_interval_;
  return true;
}

void Appraiser::RecordProbe(Nanos on_wire, Nanos decoding) {
  if (probed_size_ == 0) return;
  const double cost =
      static_cast<double>(
          (std::max(on_wire, kProbeOverhead) - kProbeOverhead).count()) /
      static_cast<double>(std::exchange(probed_size_, 0));
  const bool surprises = (cost < kFastWire) != (WireCost() < kFastWire);
  wire_costs_[probes_++ % wire_costs_.size()] = cost;
  if (surprises) next_probe_ = Nanos::zero();
  probe_interval_ = cost < kFastWire
                        ? std::clamp(2 * probe_interval_, kShortProbeInterval,
                                     kLongProbeInterval)
                        : kShortProbeInterval;
  if (decoding > Nanos::zero() && total_encoding_nanos_ > 0) {
    decoding_per_encoding_ =
        static_cast<double>(decoding.count()) / total_encoding_nanos_;
  }
}

}  // namespace pcomm::internal
