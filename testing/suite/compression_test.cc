#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "testing/suite/channel_ends.h"

namespace pcomm::suite {
namespace {

PCOMM_SUITE(Compressed);

// Changes a little from each step to the next.
std::vector<double> Wave(int step, size_t count) {
  std::vector<double> wave(count);
  for (size_t i = 0; i < count; ++i) {
    wave[i] = static_cast<double>(i % 512) + step / 64.0;
  }
  return wave;
}

template <typename In>
void ExpectWave(In& in, int step, size_t count) {
  ASSERT_OK_AND_ASSIGN(const auto message, in.Receive());
  EXPECT_EQ(message.header(), step);
  EXPECT_TRUE(std::ranges::equal(message.span(), Wave(step, count)))
      << "step " << step;
}

// Of this rank's channels with that name, both ways.
Counters TotalOf(Rig& rig, std::string_view name) {
  Counters total;
  const Traffic traffic = rig.job().CountTraffic().value();
  for (const Flow& flow : traffic.channels) {
    if (flow.channel != name) continue;
    total.bytes += flow.sent.bytes + flow.received.bytes;
    total.wire_bytes += flow.sent.wire_bytes + flow.received.wire_bytes;
  }
  return total;
}

// Rank 0 sends rank 1 a wave of each length. Returns what is left of the bytes
// on the wire.
double SendWaves(Rig& rig, std::string_view name, const ChannelOptions& options,
                 const std::vector<size_t>& counts) {
  [&] {
    int step = 0;
    if (rig.rank() == 1) {
      ASSERT_OK_AND_ASSIGN(
          auto in, rig.world().OpenReceiver<double, int>(Rank(0), name));
      for (const size_t count : counts) ExpectWave(in, step++, count);
      EXPECT_FAILS(in.Receive(), kOutOfRange);
      return;
    }
    ASSERT_OK_AND_ASSIGN(
        auto out, rig.world().OpenSender<double, int>(Rank(1), name, options));
    for (const size_t count : counts) {
      ASSERT_OK(out.Grow(count));
      ASSERT_OK(out.Send(step, Wave(step, count)));
      ++step;
    }
    EXPECT_OK(std::move(out).Close());
  }();
  const Counters total = TotalOf(rig, name);
  return static_cast<double>(total.wire_bytes) /
         static_cast<double>(total.bytes);
}

TEST_P(Compressed, EveryModeKeepsEveryBitThroughChangesOfLength) {
  Run(2, {.seeds = 2}, [](Rig& rig) {
    using enum codec::Mode;
    // The last three outgrow the channel, and have several pieces.
    const std::vector<size_t> counts = {3000, 3000, 3000,  0,     1,    2999,
                                        3000, 3000, 70001, 32768, 70001};
    char name[] = "a";
    for (const codec::Mode mode :
         {kAuto, kLz4, kZstd, kDeltaLz4, kDeltaZstd, kPredict}) {
      ++name[0];
      const double left =
          SendWaves(rig, name, {.capacity = 3000, .compression = mode}, counts);
      if (rig.shares_memory()) {
        EXPECT_EQ(left, 1);
      } else if (mode != kAuto) {
        EXPECT_LT(left, 0.9) << "mode " << static_cast<int>(mode);
      }
    }
  });
}

TEST_P(Compressed, ASubRangeLeavesTheRestAsItIs) {
  Run(2, {.seeds = 2}, [](Rig& rig) {
    const double left = SendWaves(
        rig, "half",
        {.capacity = 8000,
         .compression = codec::Mode::kDeltaZstd,
         .compression_options = {.first = 2000, .count = 4000}},
        {8000, 8000, 1999, 2000, 2001, 6000, 6001, 8000, 8000, 8000, 8000});
    EXPECT_GT(left, 0.45);
    EXPECT_EQ(left < 0.7, !rig.shares_memory()) << left;
  });
}

TEST_P(Compressed, AChecksumAloneAddsAFewBytes) {
  Run(2, {.seeds = 2}, [](Rig& rig) {
    const double left = SendWaves(
        rig, "sum", {.capacity = 1000, .checksum = true}, {1000, 0, 7, 1000});
    EXPECT_LT(left, 1.01);
    EXPECT_EQ(left > 1, !rig.shares_memory()) << left;
  });
}

TEST_P(Compressed, ATicketCarriesItsChannelsMode) {
  Run(2, {.seeds = 2}, [](Rig& rig) {
    using Stub = Ticket<double, int>;
    if (rig.rank() == 0) {
      ASSERT_OK_AND_ASSIGN(auto stub,
                           Receive<Stub>(rig.world(), Rank(1), Tag()));
      ASSERT_OK_AND_ASSIGN(auto out, rig.world().Redeem(stub.span()[0]));
      ASSERT_OK(out.Send(0, Wave(0, 4000)));
      return rig.Meet();
    }
    ASSERT_OK_AND_ASSIGN(auto issued, rig.world().IssueTicket<double, int>(
                                          {.capacity = 4000,
                                           .compression = codec::Mode::kZstd}));
    ASSERT_OK(Send(rig.world(), Rank(0), Tag(), std::span(&issued.ticket, 1)));
    ExpectWave(issued.receiver, 0, 4000);
    const Counters total = TotalOf(rig, "(ticket)");
    EXPECT_EQ(total.wire_bytes < total.bytes / 2, !rig.shares_memory());
    rig.Meet();
  });
}

TEST_P(Compressed, AMulticastIsCompressedOnEachCrossing) {
  Run(5, {.seeds = 2}, [](Rig& rig) {
    constexpr size_t kCount = 4000;
    if (rig.rank() == 0) {
      ASSERT_OK_AND_ASSIGN(
          auto out,
          OpenMulticastSender<double, int>(
              rig.world(), "m",
              {.capacity = kCount, .compression = codec::Mode::kDeltaZstd}));
      for (int step = 0; step < 8; ++step) {
        ASSERT_OK_AND_ASSIGN(auto loan, out.Reserve());
        loan.header() = step;
        std::ranges::copy(Wave(step, kCount), loan.span().begin());
        ASSERT_OK(std::move(loan).Send(kCount));
      }
      EXPECT_OK(std::move(out).Close());
    } else {
      ASSERT_OK_AND_ASSIGN(auto in, OpenMulticastReceiver<double, int>(
                                        rig.world(), Rank(0), "m"));
      for (int step = 0; step < 8; ++step) ExpectWave(in, step, kCount);
      EXPECT_FAILS(in.Receive(), kOutOfRange);
    }
    ASSERT_OK_AND_ASSIGN(const Traffic traffic, rig.job().CountTraffic());
    for (const Flow& flow : traffic.channels) {
      if (flow.carrier == "shm") continue;
      EXPECT_LE(flow.sent.wire_bytes, flow.sent.bytes / 2);
      EXPECT_LE(flow.received.wire_bytes, flow.received.bytes / 2);
    }
  });
}

TEST_P(Compressed, HistoryCountsInTheBudgetAndCanBeBounded) {
  Run(2, {.memory_budget = 1 << 20, .seeds = 2}, [](Rig& rig) {
    ChannelOptions options = {.capacity = 12'000,
                              .compression = codec::Mode::kPredict};
    if (rig.rank() == 0 && !rig.shares_memory()) {
      EXPECT_FAILS(rig.world().OpenSender<double>(Rank(1), "deep", options),
                   kResourceExhausted, "PCOMM_MEMORY_BUDGET");
      options.compression_options.max_history_bytes = 1000;
      EXPECT_FAILS(rig.world().OpenSender<double>(Rank(1), "none", options),
                   kInvalidArgument, "max_history_bytes");
    }
    options.compression_options.max_history_bytes = 200'000;
    SendWaves(rig, "shallow", options, {12'000, 12'000, 12'000, 12'000});
  });
}

TEST_P(Compressed, OptionsThatFitNoMessageAreRefused) {
  Run(1, {.seeds = 1}, [](Rig& rig) {
    EXPECT_FAILS(
        rig.world().OpenSender<float>(
            Rank(0), "x",
            {.compression_options = {.type = codec::ElementType::kFloat64}}),
        kInvalidArgument, "'float32'", "8 bytes");
    EXPECT_FAILS(
        rig.world().IssueTicket<float>({.compression = codec::Mode{9}}),
        kInvalidArgument, "no enumerator");
  });
}

}  // namespace
}  // namespace pcomm::suite
