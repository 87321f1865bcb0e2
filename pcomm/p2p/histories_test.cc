#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <deque>
#include <functional>
#include <optional>
#include <random>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "absl/functional/overload.h"
#include "absl/status/status.h"
#include "gtest/gtest.h"
#include "pcomm/base/platform.h"
#include "pcomm/codec/element_type.h"
#include "pcomm/codec/frame.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/memory/budget.h"
#include "pcomm/p2p/content_finders.h"
#include "pcomm/p2p/fragment_decoder.h"
#include "pcomm/p2p/fragment_encoder.h"
#include "pcomm/p2p/history_budget.h"
#include "pcomm/p2p/history_protocol.h"
#include "pcomm/p2p/wire_gauge.h"

namespace pcomm::internal {
namespace {

using Bytes = std::vector<std::byte>;

// Each `field` is another quantity, and changes a little with each step.
template <typename T = double>
Bytes Field(int field, int step, size_t size = 8000, double scale = 1) {
  Bytes bytes(size);
  for (size_t i = 0; i < size / sizeof(T); ++i) {
    const auto value = static_cast<T>(
        scale * std::sin(static_cast<double>(i) * (field + 1.3) + step * 1e-3));
    std::memcpy(&bytes[i * sizeof(T)], &value, sizeof(T));
  }
  return bytes;
}

Bytes Noise(int seed) {
  std::mt19937 random(seed);
  Bytes bytes(8000);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  return bytes;
}

// Ends a gauging, after any pause or spell. Returns the bytes of that.
uint64_t Gauge(WireGauge& gauge, Nanos per_probe) {
  uint64_t passed = 0;
  for (; !gauge.is_gauging(); passed += kLargestCoded)
    gauge.Pass(kLargestCoded);
  while (gauge.is_gauging()) {
    gauge.CountProbe(WireGauge::kLeastProbed, Nanos::zero());
    gauge.RecordAnswer(per_probe, Nanos::zero());
  }
  return passed;
}

constexpr Nanos kAtOneGigabit = Nanos(8 * WireGauge::kLeastProbed);
constexpr Nanos kAtTenGigabit = kAtOneGigabit / 10;

TEST(WireGaugeTest, MeasuresLessOftenWhileTheResultsAgree) {
  WireGauge gauge;
  Gauge(gauge, kAtTenGigabit);
  EXPECT_TRUE(gauge.is_pausing());
  const uint64_t first_pause = Gauge(gauge, kAtTenGigabit);
  EXPECT_GT(Gauge(gauge, kAtOneGigabit), first_pause);
  EXPECT_TRUE(gauge.slow_wire());
  const uint64_t first_spell = Gauge(gauge, kAtOneGigabit);
  EXPECT_GT(Gauge(gauge, kAtTenGigabit), 3 * first_spell);
  EXPECT_FALSE(gauge.slow_wire());
  EXPECT_EQ(Gauge(gauge, kAtTenGigabit), first_pause);
}

TEST(PeriodFinderTest, FindsEachPeriodAndFollowsAChange) {
  PeriodFinder finder;
  int step = 0;
  for (const int period : {1, 2, 7, 3, 16, 1}) {
    for (int round = 0; round < 64; ++round, ++step) {
      for (int turn = 0; turn < period; ++turn)
        finder.Add(8000, Sample(Field(turn, step)));
    }
    EXPECT_EQ(finder.period(), period);
  }
}

TEST(PeriodFinderTest, NoiseHasNoPeriodUnlessItsLengthsDo) {
  PeriodFinder finder;
  for (int step = 0; step < 500; ++step) {
    finder.Add(8000 + step % 3, Sample(Noise(step)));
    ASSERT_EQ(finder.period(), 1);
  }
  for (int step = 0; step < 20; ++step)
    finder.Add(8000 << (step % 3), Sample(Noise(step)));
  EXPECT_EQ(finder.period(), 3);
}

TEST(TypeFinderTest, TellsTheNumbersApartAtAnyScale) {
  using enum codec::ElementType;
  const std::pair<Bytes, codec::ElementType> cases[] = {
      {Field<float>(0, 0), kFloat32},
      {Field<double>(0, 0, 8000, 1e-200), kFloat64},
      {Field<int32_t>(0, 0, 8000, 1e6), kInt32},
      {Field<float>(0, 0, 8000, 1e-25), kFloat32},
      {Field<int64_t>(0, 0, 8000, 1e6), kInt64},
      {Field<double>(0, 0), kFloat64}};
  TypeFinder finder;
  for (const auto& [bytes, type] : cases) {
    for (int step = 0; step < 16; ++step) finder.Add(Sample(bytes));
    EXPECT_EQ(finder.type(), type);
  }
}

// Joins an encoder to a decoder, over a wire of 1 Gbit/s.
class HistoriesTest : public ::testing::Test {
 protected:
  HistoriesTest() { Gauge(encoder_.gauge(), kAtOneGigabit); }

  // Returns the share of the message that has crossed the wire.
  double Pass(int64_t tag, const Bytes& message) {
    const FragmentPlace place = {.tag = tag,
                                 .type = &ElementType::Of<uint8_t>(),
                                 .message_size = message.size()};
    Bytes slot = message;
    slot.resize(codec::MaxFrameBytes(message.size()));
    const std::optional<size_t> size =
        encoder_.Repeats(place) ? encoder_.Encode(place, slot, message.size())
                                : std::nullopt;
    slot.resize(size.value_or(message.size()));
    const auto decoded = size ? decoder_.Decode(slot) : slot;
    EXPECT_TRUE(decoded.ok() && std::ranges::equal(*decoded, message))
        << decoded.status();
    if (delivers_controls_) DeliverControls();
    return static_cast<double>(slot.size()) /
           static_cast<double>(message.size());
  }

  // Returns the share of the last message.
  double PassField(int steps) {
    while (--steps > 0) Pass(0, Field(0, step_++));
    return Pass(0, Field(0, step_++));
  }

  void DeliverControls() {
    while (!controls_.empty()) {
      std::visit(
          absl::Overload(
              [&](const OpenHistory& open) {
                ++opened_;
                EXPECT_EQ(decoder_.On(open), absl::OkStatus());
              },
              [&](const CloseHistory& close) { decoder_.On(close); },
              [&](const HistoryGranted& granted) { encoder_.On(granted); },
              [&](const HistoryRecalled& recalled) { encoder_.On(recalled); },
              [](const auto& /*other*/) { FAIL(); }),
          controls_.front());
      controls_.pop_front();
    }
  }

  template <typename Control>
  std::function<void(const Control&)> Queuing() {
    return [this](const Control& control) {
      std::visit([&](const auto& each) { controls_.emplace_back(each); },
                 control);
    };
  }

  std::deque<std::variant<OpenHistory, CloseHistory, ProbeStart, ProbeEnd,
                          HistoryGranted, HistoryRecalled, NoCompression, Pace>>
      controls_;
  bool delivers_controls_ = true;
  int opened_ = 0;
  int step_ = 0;
  Nanos now_ = Nanos::zero();
  Nanos encoding_time_ = std::chrono::microseconds(1);
  Budget senders_{0, 64 << 20};
  Budget receivers_{1, 64 << 20};
  HistoryBudget sending_{senders_};
  HistoryBudget receiving_{receivers_};
  FragmentEncoder encoder_{sending_, [this] { return now_ += encoding_time_; },
                           Queuing<EncoderControl>()};
  FragmentDecoder decoder_{receiving_, Queuing<DecoderControl>()};
};

TEST_F(HistoriesTest, KindsThatShareATagEachGetAHistory) {
  for (int step = 0; step < 40; ++step) {
    const double shares[] = {Pass(0, Field(0, step)),
                             Pass(0, Field<float>(1, step)),
                             Pass(0, Field(2, step, 30'003))};
    if (step < 20) continue;
    for (const double share : shares) EXPECT_LT(share, 0.4) << step;
  }
}

TEST_F(HistoriesTest, AMessageMayGrow) {
  double share = 1;
  for (size_t size = kSmallestCoded; size <= kLargestCoded; size += 257)
    share = Pass(0, Field(0, step_++, size));
  EXPECT_LT(share, 0.4);
  EXPECT_LT(opened_, 20);
}

TEST_F(HistoriesTest, TagsThatDoNotRepeatTakeNoMemory) {
  const Bytes message = Field(0, 0, kSmallestCoded);
  for (int tag = 0; tag < 2500; ++tag) ASSERT_EQ(Pass(tag / 2, message), 1);
  EXPECT_EQ(senders_.used(), 0);
  EXPECT_EQ(opened_, 0);
}

TEST_F(HistoriesTest, NoiseIsTriedEverMoreRarely) {
  for (int step = 0; step < 1000; ++step) Pass(0, Noise(step));
  EXPECT_EQ(opened_, 3);
  EXPECT_EQ(receivers_.used(), 0);
}

TEST_F(HistoriesTest, CodingThatIsSlowerThanTheWireIsGivenUp) {
  EXPECT_LT(PassField(50), 0.4);
  encoding_time_ = std::chrono::microseconds(64);
  EXPECT_EQ(PassField(32), 1);
  EXPECT_EQ(receivers_.used(), 0);
}

TEST_F(HistoriesTest, HistoriesKeepToTheirShareOfTheBudget) {
  for (int step = 0; step < 6; ++step) {
    for (int tag = 0; tag < 40; ++tag) Pass(tag, Field(0, step));
  }
  EXPECT_GT(senders_.used(), senders_.limit() / 20);
  EXPECT_LE(senders_.used(), senders_.limit() / 16);
}

TEST_F(HistoriesTest, ARecalledHistoryDecodesWhatIsOnItsWay) {
  PassField(20);
  delivers_controls_ = false;
  decoder_.Release();
  EXPECT_EQ(receivers_.used(), 0);
  EXPECT_LT(PassField(3), 0.4);
  delivers_controls_ = true;
  EXPECT_EQ(PassField(2), 1);
  EXPECT_LT(PassField(300), 0.4);
}

TEST_F(HistoriesTest, AReceiverWithoutMemoryRefuses) {
  const auto all = receivers_.ChargeFor(receivers_.limit());
  EXPECT_EQ(PassField(50), 1);
  EXPECT_EQ(opened_, 1);
}

TEST_F(HistoriesTest, ASeriesThatHasEndedGivesItsMemoryBack) {
  PassField(20);
  EXPECT_GT(receivers_.used(), 0);
  for (int era = 0; era < 3; ++era) Gauge(encoder_.gauge(), kAtOneGigabit);
  Pass(1, Field(0, 0));
  EXPECT_EQ(senders_.used() + receivers_.used(), 0);
}

}  // namespace
}  // namespace pcomm::internal
