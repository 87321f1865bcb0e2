#include <bit>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "testing/suite/channel_ends.h"

namespace pcomm::suite {
namespace {

PCOMM_SUITE(Delivery);

using Out = Sender<Word>;
using In = Receiver<Word>;

TEST_P(Delivery, UsesTheCarrierUnderTest) {
  Run(2, [](Rig& rig) {
    ASSERT_OK_AND_ASSIGN(const auto carrier, rig.world().CarrierTo(rig.peer()));
    EXPECT_EQ(carrier, rig.setup().carrier);
    rig.Meet();
  });
}

TEST_P(Delivery, KeepsOrderAtEveryDepth) {
  Run(2, {.seeds = 5}, [](Rig& rig) {
    for (const int depth : {1, 2, 3, 64, 200}) {
      WithChannel(
          {.capacity = 40, .depth = depth},
          [](Rig&, Out& out) {
            for (int i = 0; i < 300; ++i) {
              ASSERT_OK(SendPattern(out, i, i % 41));
            }
            EXPECT_OK(std::move(out).Close());
          },
          [](Rig&, In& in) {
            for (int i = 0; i < 300; ++i) {
              ASSERT_OK(ReceivePattern(in, i, i % 41));
            }
            EXPECT_FAILS(in.Receive(), kOutOfRange, "'data' from rank 0");
          })(rig);
    }
  });
}

TEST_P(Delivery, CarriesLengthsAroundEveryChunkBoundary) {
  // A message's first chunk starts with 7 words of the slot's own.
  static const std::vector<size_t> kCounts = {0,     1,     16376, 16377,
                                              16378, 24568, 24569, 24570,
                                              40952, 40953, 40954, 300000};
  Run(2, {.seeds = 2},
      WithChannel(
          {.capacity = kCounts.back()},
          [](Rig&, Out& out) {
            for (int i = 0; const size_t count : kCounts) {
              ASSERT_OK(SendPattern(out, i++, count));
            }
          },
          [](Rig&, In& in) {
            for (int i = 0; const size_t count : kCounts) {
              ASSERT_OK(ReceivePattern(in, i++, count));
            }
          }));
}

TEST_P(Delivery, NeverShowsALargeMessageBeforeAllOfItHasLanded) {
  constexpr size_t kCount = 100'000;
  Run(2, {.seeds = 1},
      WithChannel(
          {.capacity = kCount, .depth = 4},
          [](Rig&, Out& out) {
            for (int i = 0; i < 60; ++i) ASSERT_OK(SendPattern(out, i, kCount));
            EXPECT_OK(std::move(out).Close());
          },
          [](Rig&, In& in) {
            for (int i = 0; i < 60; ++i) {
              ASSERT_OK(ReceivePattern(in, i, kCount));
            }
            EXPECT_FAILS(in.Receive(), kOutOfRange);
          }));
}

TEST_P(Delivery, EveryoneOpensThenSendsThenReceives) {
  for (const int ranks : {1, 2, 5}) {
    Run(ranks, [](Rig& rig) {
      Group& world = rig.world();
      const int left = (rig.rank() + world.size() - 1) % world.size();
      const Rank right((rig.rank() + 1) % world.size());
      ASSERT_OK_AND_ASSIGN(
          Out out, world.OpenSender<Word>(right, "east", {.capacity = 9}));
      ASSERT_OK(SendPattern(out, rig.rank(), 9));
      ASSERT_OK(SendPattern(out, rig.rank(), 3));
      ASSERT_OK_AND_ASSIGN(In in, world.OpenReceiver<Word>(Rank(left), "east"));
      EXPECT_OK(ReceivePattern(in, left, 9));
      EXPECT_OK(ReceivePattern(in, left, 3));
    });
  }
}

TEST_P(Delivery, SendsBeforeTheGrantNeedNoCallOfThePeer) {
  Run(2, [](Rig& rig) {
    if (rig.rank() == 1) rig.MeetIdle();
    WithChannel(
        {.capacity = 100, .depth = 3},
        [](Rig& sender, Out& out) {
          for (int i = 0; i < 3; ++i) ASSERT_OK(SendPattern(out, i, 100));
          sender.MeetIdle();
        },
        [](Rig&, In& in) {
          for (int i = 0; i < 3; ++i) ASSERT_OK(ReceivePattern(in, i, 100));
        })(rig);
  });
}

TEST_P(Delivery, ASlowReceiverHoldsTheSenderBack) {
  Run(2, WithChannel(
             {.capacity = 8},
             [](Rig& rig, Out& out) {
               for (int i = 0; i < 2; ++i) ASSERT_OK(SendPattern(out, i, 8));
               rig.Meet();
               ASSERT_OK_AND_ASSIGN(const bool sent,
                                    out.TrySend(Pattern(9, 8)));
               EXPECT_FALSE(sent);
               EXPECT_FAILS(out.Reserve({.timeout = absl::Milliseconds(5)}),
                            kDeadlineExceeded, "freed no slot");
               rig.Meet();
               EXPECT_OK(out.Send(Pattern(2, 8)));
             },
             [](Rig& rig, In& in) {
               {
                 ASSERT_OK_AND_ASSIGN(const auto first, in.Receive());
                 rig.Meet();
                 rig.Meet();
                 EXPECT_OK(Verify(first.span(), 0, 8));
               }
               EXPECT_OK(ReceivePattern(in, 1, 8));
               EXPECT_OK(ReceivePattern(in, 2, 8));
             }));
}

TEST_P(Delivery, AHeldMessageOrLoanWithholdsOnlyItsOwnSlot) {
  Run(2, WithChannel(
             {.capacity = 20, .depth = 3},
             [](Rig&, Out& out) {
               ASSERT_OK_AND_ASSIGN(Loan<Word> last, out.Reserve());
               Fill(last.span(), 50);
               for (int i = 0; i < 50; ++i) ASSERT_OK(SendPattern(out, i, 20));
               EXPECT_OK(std::move(last).Send(20));
             },
             [](Rig&, In& in) {
               ASSERT_OK_AND_ASSIGN(const auto first, in.Receive());
               for (int i = 1; i <= 50; ++i) {
                 ASSERT_OK(ReceivePattern(in, i, 20));
               }
               EXPECT_OK(Verify(first.span(), 0, 20));
             }));
}

TEST_P(Delivery, ADroppedLoanReturnsUnsent) {
  Run(2, WithChannel(
             {.capacity = 4, .depth = 1},
             [](Rig&, Out& out) {
               for (int i = 0; i < 5; ++i) EXPECT_OK(out.Reserve());
               EXPECT_OK(SendPattern(out, 7, 4));
             },
             [](Rig&, In& in) { EXPECT_OK(ReceivePattern(in, 7, 4)); }));
}

TEST_P(Delivery, HeadersTravelBesideAlignedPayloads) {
  struct Shape {
    int32_t step;
    double scale[9];
  };
  Run(2, [](Rig& rig) {
    Group& world = rig.world();
    ASSERT_OK_AND_ASSIGN(auto out, world.OpenSender<float, Shape>(
                                       rig.peer(), "tensor", {.capacity = 33}));
    ASSERT_OK_AND_ASSIGN(
        auto in, world.OpenReceiver<float, Shape>(rig.peer(), "tensor"));
    const std::vector<float> values(33, 2.5);
    for (int step = 0; step < 5; ++step) {
      Shape shape = {step, {}};
      shape.scale[8] = step * 0.5;
      ASSERT_OK(out.Send(shape, values));
      ASSERT_OK_AND_ASSIGN(const auto message, in.Receive());
      EXPECT_EQ(message.header().step, step);
      EXPECT_EQ(message.header().scale[8], step * 0.5);
      EXPECT_TRUE(std::ranges::equal(message.span(), values));
      EXPECT_EQ(std::bit_cast<uintptr_t>(message.span().data()) % 64, 0);
    }
  });
}

TEST_P(Delivery, GrowingKeepsOrderAndHeldMessages) {
  Run(2, WithChannel(
             {.capacity = 1, .depth = 3},
             [](Rig&, Out& out) {
               for (int i = 0; i < 14; ++i) {
                 ASSERT_OK(out.Grow(size_t{1} << i));
                 EXPECT_EQ(out.capacity(), size_t{1} << i);
                 ASSERT_OK(SendPattern(out, i, out.capacity()));
               }
               EXPECT_OK(std::move(out).Close());
             },
             [](Rig&, In& in) {
               std::vector<Message<Word>> held;
               for (int i = 0; i < 14; ++i) {
                 ASSERT_OK_AND_ASSIGN(Message<Word> message, in.Receive());
                 held.push_back(std::move(message));
               }
               EXPECT_FAILS(in.Receive(), kOutOfRange);
               for (int i = 0; i < 14; ++i) {
                 EXPECT_OK(Verify(held[i].span(), i, size_t{1} << i));
               }
             }));
}

TEST_P(Delivery, AfterFlushTheSenderNeedMakeNoCall) {
  constexpr size_t kCount = 400'000;
  Run(2, {.seeds = 5},
      WithChannel(
          {.capacity = kCount},
          [](Rig& rig, Out& out) {
            for (int i = 0; i < 2; ++i) ASSERT_OK(SendPattern(out, i, kCount));
            ASSERT_OK(out.Flush());
            rig.MeetIdle();
          },
          [](Rig& rig, In& in) {
            for (int i = 0; i < 2; ++i) {
              ASSERT_OK(ReceivePattern(in, i, kCount));
            }
            rig.Meet();
          }));
}

TEST_P(Delivery, WakesBothEndsFromSleep) {
  Run(2, WithChannel(
             {.capacity = 1, .depth = 1},
             [](Rig& rig, Out& out) {
               ASSERT_OK(out.Flush());
               rig.Sleep(absl::Milliseconds(20));
               for (int i = 0; i < 3; ++i) ASSERT_OK(SendPattern(out, i, 1));
             },
             [](Rig& rig, In& in) {
               ASSERT_OK(ReceivePattern(in, 0, 1));
               rig.Sleep(absl::Milliseconds(20));
               for (int i = 1; i < 3; ++i) ASSERT_OK(ReceivePattern(in, i, 1));
             }));
}

TEST_P(Delivery, TryFormsAloneMakeProgress) {
  Run(2, WithChannel(
             {.capacity = 5},
             [](Rig&, Out& out) {
               for (int i = 0; i < 6;) {
                 ASSERT_OK_AND_ASSIGN(auto loan, out.TryReserve());
                 if (!loan) continue;
                 Fill(loan->span(), i++);
                 ASSERT_OK(std::move(*loan).Send(5));
               }
             },
             [](Rig&, In& in) {
               for (int i = 0; i < 6;) {
                 ASSERT_OK_AND_ASSIGN(const auto message, in.TryReceive());
                 if (message) EXPECT_OK(Verify(message->span(), i++, 5));
               }
             }));
}

TEST_P(Delivery, AWaitThatGivesUpLosesNothing) {
  Run(2, WithChannel(
             {.capacity = 5},
             [](Rig& rig, Out& out) {
               rig.Meet();
               EXPECT_OK(SendPattern(out, 0, 5));
             },
             [](Rig& rig, In& in) {
               EXPECT_FAILS(in.Receive({.timeout = absl::Milliseconds(4)}),
                            kDeadlineExceeded, "rank 1", "'data'", "4ms");
               std::stop_source stopped;
               stopped.request_stop();
               EXPECT_FAILS(in.Receive({.stop = stopped.get_token()}),
                            kCancelled);
               rig.Meet();
               EXPECT_OK(ReceivePattern(in, 0, 5));
             }));
}

}  // namespace
}  // namespace pcomm::suite
