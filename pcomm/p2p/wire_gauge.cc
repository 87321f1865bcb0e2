#include "pcomm/p2p/wire_gauge.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "pcomm/base/platform.h"
#include "pcomm/channel/compression/bandwidth_estimator.h"

namespace pcomm::internal {
namespace {

// A slow wire looks fast to a receiver that comes late, so the first pause
// after a gauging is short.
constexpr uint64_t kFirstMultipleOfPause = 4;
constexpr uint64_t kFirstMultipleOfSpell = 64;
constexpr uint64_t kMostMultiple = 1024;

}  // namespace

void WireGauge::RecordAnswer(Nanos between_probes, Nanos away) {
  if (!std::exchange(awaits_answer_, false)) return;
  estimator_.RecordAnswer(between_probes, away);
  const std::optional<WireCost> cost = estimator_.cost();
  if (!cost) return;
  const bool is_slow = cost->is_slow();
  if (era_++ > 0 && is_slow == was_slow_) {
    multiple_ = std::min((is_slow ? 4 : 2) * multiple_, kMostMultiple);
  } else {
    multiple_ = is_slow ? kFirstMultipleOfSpell : kFirstMultipleOfPause;
  }
  was_slow_ = is_slow;
  // A late receiver makes a wire look faster than it is, so the earlier results
  // count too.
  nanos_per_byte_ =
      std::max({cost->idle, cost->backlog, nanos_per_byte_ * 3 / 4});
  // Neither sign shows a backlog behind which coding could hide.
  if (is_slow) slow_wire_ = WireCost{.idle = nanos_per_byte_};
  left_ = multiple_ * std::exchange(gauged_, 0);
  estimator_ = {};
  probes_ = 0;
}

}  // namespace pcomm::internal
