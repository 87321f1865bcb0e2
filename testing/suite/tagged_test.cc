#include <array>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "testing/suite/pattern.h"
#include "testing/suite/rig.h"

namespace pcomm::suite {
namespace {

PCOMM_SUITE(Tagged);

constexpr Tag kTag(7);
constexpr size_t kLarge = 40'000;  // Words: several chunks on every carrier.

std::vector<std::byte> Bytes(size_t size) {
  std::vector<std::byte> bytes(size);
  for (size_t i = 0; i < size; ++i) {
    bytes[i] = static_cast<std::byte>((i + size) % 251);
  }
  return bytes;
}

// Inline, narrow ring, eager, chunks of each carrier, and a whole wide ring.
std::vector<size_t> SizesAroundThresholds() {
  std::vector<size_t> sizes;
  for (const size_t threshold :
       {1, 16, 448, 8 << 10, 16 << 10, 64 << 10, 192 << 10, 1 << 20}) {
    sizes.insert(sizes.end(), {threshold - 1, threshold, threshold + 1});
  }
  return sizes;
}

void SendEverySizeInEveryForm(Rig& rig, Rank peer) {
  for (const size_t size : SizesAroundThresholds()) {
    for (int form = 0; form < 3; ++form) {
      ASSERT_OK(Send(rig.world(), peer, kTag, Bytes(size)));
    }
    for (int form = 0; form < 3; ++form) {
      ASSERT_OK_AND_ASSIGN(auto region,
                           Region<std::byte>::Allocate(rig.world(), size));
      std::ranges::copy(Bytes(size), region.span().begin());
      ASSERT_OK(StartSend(rig.world(), peer, kTag, std::move(region)).Wait());
    }
  }
}

void ReceiveEverySizeInEveryForm(Rig& rig, Rank peer) {
  Group& world = rig.world();
  for (const size_t size : SizesAroundThresholds()) {
    const std::vector<std::byte> expected = Bytes(size);
    for (int source = 0; source < 2; ++source) {
      std::vector<std::byte> buffer(size);
      ASSERT_OK(ReceiveInto(world, peer, kTag, buffer));
      EXPECT_TRUE(buffer == expected) << size;

      ASSERT_OK_AND_ASSIGN(const auto letter,
                           Receive<std::byte>(world, peer, kTag));
      EXPECT_TRUE(std::ranges::equal(letter.span(), expected)) << size;

      ASSERT_OK_AND_ASSIGN(auto region,
                           Region<std::byte>::Allocate(world, size + 1));
      auto pending = StartReceive(world, peer, kTag, std::move(region));
      ASSERT_OK(pending.Wait());
      EXPECT_EQ(pending.envelope().count, size);
      ASSERT_OK_AND_ASSIGN(region, std::move(pending).Take());
      EXPECT_TRUE(std::ranges::equal(region.span().first(size), expected))
          << size;
      EXPECT_EQ(region.span().back(), std::byte{0});
    }
  }
}

TEST_P(Tagged, EverySizeArrivesInEveryFormAndProgressMode) {
  for (const bool thread : {false, true}) {
    Run(2, {.progress_thread = thread, .seeds = 1}, [](Rig& rig) {
      (rig.rank() == 0 ? SendEverySizeInEveryForm
                       : ReceiveEverySizeInEveryForm)(rig, rig.peer());
    });
  }
}

TEST_P(Tagged, WildcardsKeepEachSendersOrder) {
  Run(3, [](Rig& rig) {
    Group& world = rig.world();
    constexpr int kCount = 90;
    const auto size_of = [](int i) { return i % 30 == 29 ? 2000 : i; };
    if (rig.rank() != 1) {
      for (int i = 0; i < kCount; ++i) {
        ASSERT_OK(Send(world, Rank(1), Tag(i % 3), Pattern(i, size_of(i))));
      }
      return;
    }
    // Out of turn by tag, and then all the rest.
    ASSERT_OK(ReceivePattern(world, Rank(2), Tag(2), 2, 2));
    std::array<int, 3> next = {};
    for (int left = 2 * kCount - 1; left > 0; --left) {
      ASSERT_OK_AND_ASSIGN(const auto in,
                           Receive<Word>(world, kAnyRank, kAnyTag));
      const int source = in.header().source.value();
      if (source == 2 && next[2] == 2) ++next[2];
      const int i = next[source]++;
      EXPECT_EQ(in.header().tag, Tag(i % 3));
      ASSERT_OK(Verify(in.span(), i, size_of(i)));
    }
  });
}

TEST_P(Tagged, ARankSendsToItselfAtAnySize) {
  Run(1, {.seeds = 3}, [](Rig& rig) {
    for (int i = 0; i < 200; ++i) {
      ASSERT_OK(Send(rig.world(), Rank(0), kTag, Pattern(i, i % 2 ? i : 2000)));
    }
    for (int i = 0; i < 200; ++i) {
      ASSERT_OK(
          ReceivePattern(rig.world(), Rank(0), kTag, i, i % 2 ? i : 2000));
    }
  });
}

TEST_P(Tagged, SendAndReceiveInARingCannotDeadlock) {
  Run(3, {.seeds = 5}, [](Rig& rig) {
    const int left = (rig.rank() + 2) % 3;
    for (const size_t count : {size_t{0}, size_t{5}, 8 * kLarge}) {
      std::vector<Word> in(count);
      ASSERT_OK(SendAndReceive(rig.world(), Rank((rig.rank() + 1) % 3), kTag,
                               Pattern(rig.rank(), count), Rank(left), kTag,
                               in));
      EXPECT_OK(Verify(in, left, count));
    }
  });
}

TEST_P(Tagged, AMessageThatDoesNotFitStaysReceivable) {
  Run(2, [](Rig& rig) {
    Group& world = rig.world();
    for (const size_t count : {size_t{10}, kLarge}) {
      if (rig.rank() == 0) {
        EXPECT_FAILS(Send(world, Rank(2), kTag, Pattern(0, 1)),
                     kInvalidArgument, "no rank 2");
        ASSERT_OK(Send(world, Rank(1), kTag, Pattern(0, count)));
        continue;
      }
      EXPECT_FAILS(ReceiveInto(world, Rank(0), kTag, std::array<Word, 9>()),
                   kInvalidArgument, "rank 1", "tag 7", "buffer 9");
      EXPECT_FAILS(Receive<double>(world, kAnyRank, kTag), kInvalidArgument,
                   "uint64", "float64");
      EXPECT_OK(ReceivePattern(world, Rank(0), kTag, 0, count));
    }
  });
}

// NOLINTBEGIN(bugprone-use-after-move)
TEST_P(Tagged, AProbedMessageIsTheProbersUntilItIsDropped) {
  Run(2, [](Rig& rig) {
    Group& world = rig.world();
    if (rig.rank() == 0) {
      rig.Meet();
      ASSERT_OK(Send(world, Rank(1), Tag(0), Pattern(0, 3)));
      ASSERT_OK(Send(world, Rank(1), Tag(1), Pattern(1, 4)));
      EXPECT_OK(Send(world, Rank(1), Tag(2), Pattern(2, kLarge)));
      return;
    }
    ASSERT_OK_AND_ASSIGN(const auto none, TryProbe(world, kAnyRank, kAnyTag));
    EXPECT_FALSE(none.has_value());
    rig.Meet();
    {
      ASSERT_OK_AND_ASSIGN(const Probed first, Probe(world, kAnyRank, kAnyTag));
      EXPECT_EQ(first.envelope().count, 3);
      EXPECT_TRUE(first.holds<Word>());
      EXPECT_FALSE(first.holds<double>());
      ASSERT_OK_AND_ASSIGN(const Probed second,
                           Probe(world, kAnyRank, kAnyTag));
      EXPECT_EQ(second.envelope().tag, Tag(1));
    }
    EXPECT_OK(ReceivePattern(world, kAnyRank, kAnyTag, 0, 3));
    EXPECT_OK(ReceivePattern(world, kAnyRank, kAnyTag, 1, 4));
    ASSERT_OK_AND_ASSIGN(Probed large, Probe(world, Rank(0), kAnyTag));
    EXPECT_FAILS(std::move(large).Receive<float>(), kInvalidArgument);
    ASSERT_OK_AND_ASSIGN(const auto message, std::move(large).Receive<Word>());
    EXPECT_OK(Verify(message.span(), 2, kLarge));
    EXPECT_FAILS(std::move(large).Receive<Word>(), kFailedPrecondition);
  });
}
// NOLINTEND(bugprone-use-after-move)

TEST_P(Tagged, ASendThatIsNotMatchedInTimeCanBeRepeated) {
  Run(2, [](Rig& rig) {
    Group& world = rig.world();
    const WaitOptions briefly = {.timeout = absl::Milliseconds(3)};
    if (rig.rank() == 0) {
      EXPECT_FAILS(
          SendSynchronously(world, Rank(1), kTag, Pattern(8, 1), briefly),
          kDeadlineExceeded, "sending to rank 1");
      EXPECT_FAILS(Send(world, Rank(1), kTag, Pattern(9, kLarge), briefly),
                   kDeadlineExceeded);
      rig.Meet();
      EXPECT_OK(SendSynchronously(world, Rank(1), kTag, Pattern(0, 0)));
      EXPECT_OK(Send(world, Rank(1), kTag, Pattern(1, kLarge)));
      return;
    }
    EXPECT_FAILS(Receive<Word>(world, Rank(0), Tag(99), briefly),
                 kDeadlineExceeded);
    rig.Meet();
    for (int i = 0; i < 2; ++i) {
      ASSERT_OK_AND_ASSIGN(const auto message,
                           Receive<Word>(world, Rank(0), kTag));
      EXPECT_OK(Verify(message.span(), i, i * kLarge));
    }
  });
}

TEST_P(Tagged, ATransferThatHadBegunIsAbortedAtBothEnds) {
  Run(2, {.allows_leases = false}, [](Rig& rig) {
    Group& world = rig.world();
    if (rig.rank() == 0) {
      ASSERT_OK_AND_ASSIGN(auto region, PatternRegion(world, 0, kLarge, false));
      auto sending = StartSend(world, Rank(1), kTag, std::move(region));
      rig.Meet();
      rig.MeetIdle();
      rig.MeetIdle();
      EXPECT_FAILS(sending.Wait(), kAborted, "receiver gave up");
      EXPECT_OK(Send(world, Rank(1), kTag, Pattern(1, kLarge)));
      return;
    }
    ASSERT_OK(Probe(world, Rank(0), kTag));
    rig.Meet();
    std::optional<std::vector<Word>> buffer(std::in_place, kLarge);
    rig.MeetIdle();
    EXPECT_FAILS(ReceiveInto(world, Rank(0), kTag, *buffer,
                             {.timeout = absl::Milliseconds(2)}),
                 kAborted, "had begun");
    buffer.reset();
    rig.Meet();
    EXPECT_OK(ReceivePattern(world, Rank(0), kTag, 1, kLarge));
  });
}

TEST_P(Tagged, TheTwoEndsMayDifferInShape) {
  Run(2, {.seeds = 2}, [](Rig& rig) {
    for (const size_t n : {3, 61}) {
      // The face x = 1 of a cube, then its slab y = 2, into pieces and a
      // column.
      std::vector<Word> cube(n * n * n);
      std::iota(cube.begin(), cube.end(), 0);
      if (rig.rank() == 0) {
        using In = View<const Word>;
        const std::span<const Word> all = cube;
        EXPECT_FAILS(In::Strided(all.subspan(n), {{n, n * n}, {n, n}}),
                     kInvalidArgument, "reaches element");
        ASSERT_OK_AND_ASSIGN(const In face,
                             In::Strided(all.subspan(1), {{n, n * n}, {n, n}}));
        ASSERT_OK_AND_ASSIGN(const In slab, In::Strided(all.subspan(2 * n),
                                                        {{n, n * n}, {n, 1}}));
        ASSERT_OK(Send(rig.world(), Rank(1), kTag, face));
        ASSERT_OK(Send(rig.world(), Rank(1), kTag, slab));
        continue;
      }
      std::vector<Word> flat(n * n);
      std::vector<std::span<Word>> pieces;
      for (size_t at = 0, size = 0; at < flat.size(); at += size++) {
        pieces.emplace_back(&flat[at], std::min(size, flat.size() - at));
      }
      ASSERT_OK(
          ReceiveInto(rig.world(), Rank(0), kTag, View<Word>::Pieces(pieces)));
      std::vector<Word> matrix(n * n * 2);
      ASSERT_OK_AND_ASSIGN(const auto column,
                           View<Word>::Strided(matrix, {{n * n, 2}}));
      ASSERT_OK(ReceiveInto(rig.world(), Rank(0), kTag, column));
      for (size_t i = 0; i < n * n; ++i) {
        ASSERT_EQ(flat[i], 1 + i * n);
        ASSERT_EQ(matrix[2 * i], i / n * n * n + 2 * n + i % n);
        ASSERT_EQ(matrix[2 * i + 1], 0);
      }
    }
  });
}

TEST_P(Tagged, AFloodStaysWithinTheBudgetAndBlocksNothingElse) {
  static constexpr size_t kBudget = 256 << 10;
  static constexpr int kFlood = 400;
  Run(2, {.unexpected_budget = kBudget, .seeds = 10}, [](Rig& rig) {
    Group& world = rig.world();
    if (rig.rank() == 0) {
      std::vector<Pending<Word>> sends;
      for (int i = 0; i <= kFlood + 1; ++i) {
        ASSERT_OK_AND_ASSIGN(auto region, PatternRegion(world, i, 500));
        sends.push_back(
            StartSend(world, Rank(1), Tag(i == kFlood), std::move(region)));
      }
      EXPECT_FAILS(sends[kFlood - 1].Wait({.timeout = absl::Milliseconds(20)}),
                   kDeadlineExceeded);
      ASSERT_OK_AND_ASSIGN(
          auto out, world.OpenSender<Word>(Rank(1), "c", {.capacity = 1}));
      ASSERT_OK(SendPattern(out, 0, 1));
      EXPECT_OK(WaitAll(sends));
      return;
    }
    ASSERT_OK_AND_ASSIGN(auto in, world.OpenReceiver<Word>(Rank(0), "c"));
    ASSERT_OK(ReceivePattern(in, 0, 1));
    // A probe that is dropped must not let the message jump the queue.
    ASSERT_OK(Probe(world, kAnyRank, Tag(1)));
    EXPECT_GT(rig.counts().unexpected, kBudget / 2);
    EXPECT_LE(rig.counts().unexpected, kBudget);
    ASSERT_OK(ReceivePattern(world, Rank(0), kAnyTag, 0, 500));
    ASSERT_OK(ReceivePattern(world, kAnyRank, Tag(1), kFlood, 500));
    for (int i = 1; i <= kFlood + 1; ++i) {
      if (i != kFlood) {
        ASSERT_OK(ReceivePattern(world, Rank(0), kAnyTag, i, 500));
      }
    }
    EXPECT_EQ(rig.counts().unexpected, 0);
  });
}

PCOMM_SUITE_ON(Matching, std::vector{RealSetups().front()});

TEST_P(Matching, FindsAHundredThousandQueuedMessagesInAnyOrder) {
  static constexpr int kCount = 100'000;
  Run(1, [](Rig& rig) {
    for (int i = 0; i < kCount; ++i) {
      ASSERT_OK(Send(rig.world(), Rank(0), Tag(i), Pattern(i, 1)));
    }
    for (int i = kCount - 1; i >= 0; --i) {
      ASSERT_OK(ReceivePattern(rig.world(), i % 2 ? kAnyRank : Rank(0), Tag(i),
                               i, 1));
    }
  });
}

TEST_P(Tagged, GroupsDoNotMix) {
  Run(2, [](Rig& rig) {
    ASSERT_OK_AND_ASSIGN(Group reversed,
                         rig.world().Subgroup({{Rank(1), Rank(0)}}));
    ASSERT_OK(Send(rig.world(), rig.peer(), kTag, Pattern(0, 1)));
    ASSERT_OK(Send(reversed, Rank(rig.rank()), kTag, Pattern(1, 1)));
    ASSERT_OK_AND_ASSIGN(const auto in,
                         Receive<Word>(reversed, kAnyRank, kAnyTag));
    EXPECT_EQ(in.header().source, Rank(rig.rank()));
    EXPECT_OK(Verify(in.span(), 1, 1));
    EXPECT_OK(ReceivePattern(rig.world(), kAnyRank, kAnyTag, 0, 1));
  });
}

TEST_P(Tagged, ADeadPeerIsAnErrorAfterItsWholeMessages) {
  Run(3, [](Rig& rig) {
    Group& world = rig.world();
    if (rig.rank() == 2) {
      ASSERT_OK(Send(world, Rank(0), kTag, Pattern(0, 5)));
      ASSERT_OK_AND_ASSIGN(auto region, PatternRegion(world, 1, kLarge, false));
      const auto never = StartSend(world, Rank(0), Tag(8), std::move(region));
      rig.Meet();
      return rig.Die();
    }
    if (rig.rank() == 1) {
      rig.Meet();
      EXPECT_OK(ReceivePattern(world, Rank(0), kTag, 3, 1));
      return;
    }
    ASSERT_OK(Probe(world, Rank(2), Tag(8)));
    rig.Meet();
    EXPECT_FAILS(Send(world, Rank(2), kTag, Pattern(0, kLarge)), kUnavailable,
                 "rank 2");
    EXPECT_OK(ReceivePattern(world, Rank(2), kAnyTag, 0, 5));
    EXPECT_FAILS(Receive<Word>(world, Rank(2), kAnyTag), kUnavailable);
    EXPECT_FAILS(Receive<Word>(world, Rank(2), kAnyTag), kUnavailable);
    EXPECT_FAILS(Receive<Word>(world, kAnyRank, kTag), kUnavailable, "rank 2");
    EXPECT_FAILS(Receive<Word>(world, kAnyRank, kTag,
                               {.timeout = absl::Milliseconds(1)}),
                 kDeadlineExceeded);
    EXPECT_OK(Send(world, Rank(1), kTag, Pattern(3, 1)));
  });
}

TEST_P(Tagged, LeaveDeliversOrReportsWhatGoesOnInTheBackground) {
  Run(2, [](Rig& rig) {
    Group& world = rig.world();
    if (rig.rank() == 1) {
      EXPECT_OK(ReceivePattern(world, Rank(0), Tag(0), 0, kLarge));
      return;
    }
    for (int i = 1; i >= 0; --i) {
      ASSERT_OK_AND_ASSIGN(auto region, PatternRegion(world, i, kLarge));
      const auto dropped = StartSend(world, Rank(1), Tag(i), std::move(region));
    }
    EXPECT_FAILS(rig.Leave(), kDataLoss, "a message to rank 1");
  });
}

TEST_P(Tagged, AfterFlushTheSenderNeedMakeNoCall) {
  Run(2, [](Rig& rig) {
    if (rig.rank() == 0) {
      ASSERT_OK(Send(rig.world(), Rank(1), kTag, Pattern(0, 1000)));
      ASSERT_OK(rig.job().Flush());
      return rig.MeetIdle();
    }
    EXPECT_OK(ReceivePattern(rig.world(), Rank(0), kTag, 0, 1000));
    rig.Meet();
  });
}

}  // namespace
}  // namespace pcomm::suite
