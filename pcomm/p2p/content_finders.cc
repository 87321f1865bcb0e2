#include "pcomm/p2p/content_finders.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <span>

namespace pcomm::internal {

Sample::Sample(std::span<const std::byte> fragment) {
  for (uint64_t& word : words_) {
    const size_t offset =
        (count_ + count_ * count_ * count_ / 32) * sizeof word;
    if (offset + sizeof word > fragment.size()) break;
    std::memcpy(&word, &fragment[offset], sizeof word);
    ++count_;
  }
}

double PeriodFinder::Distance(const Seen& a, const Seen& b) {
  constexpr double kFarthest = 64;
  const auto [shorter, longer] = std::minmax(a.size, b.size);
  const size_t count =
      std::min(a.sample.words().size(), b.sample.words().size());
  if (count == 0 || longer - shorter > longer / 8) return 2 * kFarthest;
  int bits = 0;
  for (size_t i = 0; i < count; ++i) {
    bits += static_cast<int>(
        std::bit_width(a.sample.words()[i] ^ b.sample.words()[i]));
  }
  return bits / static_cast<double>(count);
}

void PeriodFinder::Add(size_t size, const Sample& sample) {
  // A period takes over after three clear wins, or many narrow ones. A shorter
  // one needs less, since it keeps fewer histories.
  constexpr double kClearWin = 4;
  constexpr double kWinningLead = 3 * kClearWin;
  constexpr double kHandicapOfLonger = 1.5;
  constexpr double kHandicapOfShorter = -0.25;

  const Seen next = {size, sample};
  const auto distance_at = [&](size_t period) {
    return Distance(next, seen_[(count_ - period) % kLongestPeriod]);
  };
  const double present = distance_at(period_);
  for (size_t period = 1; period <= std::min(count_, kLongestPeriod);
       ++period) {
    if (period == period_) continue;
    const double win =
        present - distance_at(period) -
        (period > period_ ? kHandicapOfLonger : kHandicapOfShorter);
    double& lead = leads_[period];
    lead = std::max(0.0, lead + std::clamp(win, -kWinningLead, kClearWin));
    if (lead < kWinningLead) continue;
    period_ = period;
    leads_ = {};
    break;
  }
  seen_[count_++ % kLongestPeriod] = next;
}

size_t TypeFinder::VoteOf(uint64_t word) {
  enum : size_t { kFloat64, kFloat32, kInt64, kInt32 };
  const auto low = static_cast<int32_t>(word);
  const auto high = static_cast<int32_t>(word >> 32);
  const auto is_small = [](int32_t half) {
    return half >> 24 == 0 || half >> 24 == -1;
  };
  if (is_small(high)) {
    if (high == 0 || high == -1) return kInt64;
    if (is_small(low)) return kInt32;
  }
  // Neighbouring floats have similar exponents, while the low half of a double
  // is noise or zero.
  const auto exponent = [](int32_t half) { return (half >> 24) & 0x7f; };
  return std::abs(exponent(low) - exponent(high)) <= 4 ? kFloat32 : kFloat64;
}

void TypeFinder::Add(const Sample& sample) {
  for (float& votes : votes_) votes = votes > 1 ? votes * 7 / 8 : 0;
  for (const uint64_t word : sample.words()) {
    if (word != 0) ++votes_[VoteOf(word)];
  }
  // A change of type starts a history afresh, so it needs a clear majority.
  const auto best = std::ranges::max_element(votes_);
  if (*best > 2 * votes_[chosen_]) chosen_ = best - votes_.begin();
}

}  // namespace pcomm::internal
