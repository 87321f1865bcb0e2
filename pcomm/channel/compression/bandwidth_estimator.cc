#include "pcomm/channel/compression/bandwidth_estimator.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>
#include <utility>

#include "pcomm/base/platform.h"

namespace pcomm::internal {
namespace {

// What a write takes however few bytes it has.
constexpr double kNanosPerWrite = 10'000;
constexpr size_t kSmallestProbe = 2 << 10;
// The pause between probes doubles for as long as they agree.
constexpr Nanos kShortestPause = std::chrono::microseconds(500);
constexpr Nanos kLongestPause = std::chrono::milliseconds(16);

double CountOf(Nanos time) { return static_cast<double>(time.count()); }

}  // namespace

void BandwidthEstimator::CountWrite(size_t size) {
  ++totals_.writes;
  totals_.bytes += static_cast<double>(size);
}

bool BandwidthEstimator::RecordWrite(Nanos now, size_t size, Nanos blocked) {
  CountWrite(size);
  totals_.blocked = CountOf(blocked);
  if (unanswered_ || size < kSmallestProbe || now < next_probe_) return false;
  unanswered_ = {size, totals_};
  next_probe_ = now + pause_;
  return true;
}

void BandwidthEstimator::RecordAnswer(Nanos between_frames, Nanos away) {
  if (!unanswered_) return;
  auto [size, totals] = *unanswered_;
  unanswered_.reset();
  totals.away = CountOf(away);
  WireCost seen = {.idle = (CountOf(between_frames) - kNanosPerWrite) /
                           static_cast<double>(size)};
  if (const std::optional<Totals> last =
          std::exchange(last_answered_, totals)) {
    const double both_waited = (totals.blocked - last->blocked) -
                               (totals.away - last->away) -
                               (totals.writes - last->writes) * kNanosPerWrite;
    seen.backlog = both_waited / (totals.bytes - last->bytes);
  }
  const std::optional<WireCost> before = cost();
  costs_[answers_++ % costs_.size()] = seen;
  if (before && seen.is_slow() == before->is_slow()) {
    pause_ = std::clamp(2 * pause_, kShortestPause, kLongestPause);
  } else {
    next_probe_ = pause_ = Nanos::zero();
  }
}

std::optional<WireCost> BandwidthEstimator::cost() const {
  if (answers_ < costs_.size()) return std::nullopt;
  // A rank that was descheduled spoils a probe.
  const auto median = [](double a, double b, double c) {
    return std::clamp(a, std::min(b, c), std::max(b, c));
  };
  const auto& [a, b, c] = costs_;
  return WireCost{median(a.idle, b.idle, c.idle),
                  median(a.backlog, b.backlog, c.backlog)};
}

}  // namespace pcomm::internal
