#include "pcomm/channel/compression/compression_policy.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "pcomm/base/platform.h"
#include "pcomm/channel/compression/bandwidth_estimator.h"

namespace pcomm::internal {
namespace {

// The least of a spell: enough for the predictor to fill its history.
constexpr int kTrialMessages = 12;
// So that measuring takes little of the time, a spell lasts this many times as
// long as the gauging before it, and a trial that fails is followed by a pause
// of this many times its encoding.
constexpr int kTimeShare = 100;

// Less is not worth the processor, even if that is idle.
constexpr double kLeastSaving = 0.03;

}  // namespace

bool CodingCost::PaysOn(const WireCost& wire) const {
  return std::max(wire.idle, 0.0) * bytes_saved >
             encoding_nanos + decoding_nanos ||
         (bytes_saved > size * kLeastSaving &&
          wire.backlog * size > std::max(encoding_nanos, decoding_nanos));
}

bool CompressionPolicy::Pays(const WireCost& wire) const {
  return CodingCost{size_, bytes_saved_, encoding_nanos_,
                    encoding_nanos_ * decoding_per_encoding_}
      .PaysOn(wire);
}

bool CompressionPolicy::ShouldCompress(Nanos now) {
  if (spell_) {
    if (++spell_->messages < kTrialMessages ||
        (Pays(spell_->wire) && now < spell_->end)) {
      return true;
    }
    spell_.reset();
    estimator_ = {};
    gauging_since_.reset();
    next_trial_ = now + Nanos(static_cast<int64_t>(encoding_nanos_)) *
                            kTrialMessages * kTimeShare;
  }
  const std::optional<WireCost> cost = estimator_.cost();
  if (!cost) {
    if (!gauging_since_) gauging_since_ = now;
    gauging_took_ = now - *gauging_since_;
    return false;
  }
  if (!cost->is_slow() || (!Pays(*cost) && now < next_trial_)) return false;
  spell_ = {*cost, now + kTimeShare * gauging_took_};
  return true;
}

void CompressionPolicy::RecordEncoding(size_t size, size_t packed_size,
                                       Nanos took) {
  const auto blend = [](double& average, double value) {
    average += (value - average) / 4;
  };
  blend(size_, static_cast<double>(size));
  blend(bytes_saved_,
        static_cast<double>(size) - static_cast<double>(packed_size));
  blend(encoding_nanos_, static_cast<double>(took.count()));
  total_encoding_nanos_ += static_cast<double>(took.count());
}

void CompressionPolicy::RecordDecoding(Nanos total) {
  if (total <= Nanos::zero() || total_encoding_nanos_ <= 0) return;
  decoding_per_encoding_ =
      static_cast<double>(total.count()) / total_encoding_nanos_;
}

}  // namespace pcomm::internal
