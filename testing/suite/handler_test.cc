#include <atomic>
#include <functional>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "testing/suite/channel_ends.h"

namespace pcomm::suite {
namespace {

PCOMM_SUITE(Handlers);

constexpr size_t kManyWords = 5'000;

void PollUntil(Rig& rig, const std::function<bool()>& done) {
  while (!done()) ASSERT_OK(rig.job().Poll());
}

TEST_P(Handlers, GetEarlyMessagesInOrderAndMaySendButNotWait) {
  for (const bool thread : {false, true}) {
    Run(2, {.progress_thread = thread, .seeds = 5}, [](Rig& rig) {
      Group& world = rig.world();
      const auto size_of = [](int i) { return i == 99 ? kManyWords : i; };
      if (rig.rank() == 0) {
        for (int i = 0; i < 100; ++i) {
          if (i == 50) rig.Meet();
          ASSERT_OK(
              SendToHandler(world, Rank(1), "echo", Pattern(i, size_of(i))));
        }
        for (int i = 0; i < 100; ++i) {
          ASSERT_OK(ReceivePattern(world, Rank(1), Tag(0), i, size_of(i)));
        }
        EXPECT_OK(Send(world, Rank(1), Tag(1), Pattern(0, 0)));
        return;
      }
      rig.Meet();
      ASSERT_OK_AND_ASSIGN(
          const Handler echo,
          RegisterHandler<Word>(world, "echo", [&](auto in) {
            ASSERT_OK(in);
            EXPECT_OK(Send(world, in->header().source, Tag(0), in->span()));
            EXPECT_FAILS(Receive<Word>(world, Rank(0), Tag(9)),
                         kFailedPrecondition, "handler must not wait");
          }));
      EXPECT_FAILS(RegisterHandler<Word>(world, "echo", [](auto) {}),
                   kAlreadyExists);
      EXPECT_OK(ReceivePattern(world, Rank(0), Tag(1), 0, 0));
    });
  }
}

TEST_P(Handlers, LeaveMessagesForTheNextHandlerOfTheName) {
  Run(1, [](Rig& rig) {
    Group& world = rig.world();
    for (int i = 0; i < 3; ++i) {
      ASSERT_OK(SendToHandler(world, Rank(0), "h", Pattern(i, 1)));
    }
    int calls = 0;
    {
      ASSERT_OK_AND_ASSIGN(
          const Handler wrong, RegisterHandler<float>(world, "h", [&](auto in) {
            EXPECT_FAILS(in, kInvalidArgument, "'h'", "uint64");
            ++calls;
          }));
      PollUntil(rig, [&] { return calls == 1; });
    }
    for (int i = 0; i < 3; ++i) {
      std::optional<Handler> once;
      ASSERT_OK_AND_ASSIGN(once,
                           RegisterHandler<Word>(world, "h", [&](auto in) {
                             EXPECT_OK(Verify(in->span(), i, 1));
                             once.reset();
                           }));
      PollUntil(rig, [&] { return !once; });
    }
    EXPECT_EQ(calls, 1);
    EXPECT_FAILS(
        RegisterHandler<Word>(world, "h", [](auto) {}, {.immediate = true}),
        kFailedPrecondition, "progress thread");
    EXPECT_FAILS(RegisterHandler<Word>(world, "h", nullptr), kInvalidArgument);
  });
}

TEST_P(Handlers, TakeAChannelWhileTheRankWaitsOnAnother) {
  Run(2,
      WithChannel(
          {.capacity = 3},
          [](Rig& rig, Sender<Word>& out) {
            for (int i = 0; i < 40; ++i) ASSERT_OK(SendPattern(out, i, 3));
            EXPECT_OK(std::move(out).Close());
            ASSERT_OK(ReceivePattern(rig.world(), Rank(1), Tag(0), 0, 0));
            ASSERT_OK(rig.world().OpenSender<Word>(Rank(1), "other", {}));
          },
          [](Rig& rig, Receiver<Word>& in) {
            int next = 0;
            ASSERT_OK_AND_ASSIGN(
                const Handler handler,
                DeliverTo(std::move(in), [&](auto message) {
                  if (message.ok()) {
                    EXPECT_OK(Verify(message->span(), next++, 3));
                    return;
                  }
                  EXPECT_FAILS(message, kOutOfRange);
                  EXPECT_OK(Send(rig.world(), Rank(0), Tag(0), Pattern(0, 0)));
                }));
            ASSERT_OK_AND_ASSIGN(
                auto other, rig.world().OpenReceiver<Word>(Rank(0), "other"));
            EXPECT_FAILS(other.Receive(), kAborted);
            EXPECT_EQ(next, 40);
          }));
}

TEST_P(Handlers, ImmediateOnesRunWhileTheProgramComputesAndOthersDoNot) {
  Run(2, {.progress_thread = true, .seeds = 5}, [](Rig& rig) {
    Group& world = rig.world();
    if (rig.rank() == 0) {
      rig.MeetIdle();
      ASSERT_OK(SendToHandler(world, Rank(1), "queued", Pattern(0, 1)));
      ASSERT_OK(
          SendToHandler(world, Rank(1), "urgent", Pattern(1, kManyWords)));
      EXPECT_OK(ReceivePattern(world, Rank(1), Tag(0), 1, kManyWords));
      return rig.MeetIdle();
    }
    std::atomic<int> queued = 0;
    ASSERT_OK_AND_ASSIGN(
        const Handler slow,
        RegisterHandler<Word>(world, "queued", [&](auto) { ++queued; }));
    ASSERT_OK_AND_ASSIGN(
        const Handler fast,
        RegisterHandler<Word>(world, "urgent",
                              [&](auto in) {
                                EXPECT_OK(
                                    Send(world, Rank(0), Tag(0), in->span()));
                              },
                              {.immediate = true}));
    rig.MeetIdle();
    rig.MeetIdle();
    EXPECT_EQ(queued, 0);
    EXPECT_OK(rig.job().Poll());
    EXPECT_EQ(queued, 1);
  });
}

TEST_P(Handlers, ANodeQueueMergesItsSourcesUntilAllHaveEnded) {
  Run(2,
      WithChannel(
          {.capacity = 2},
          [](Rig& rig, Sender<Word>& out) {
            for (int i = 0; i < 20; ++i) {
              ASSERT_OK(SendPattern(out, i, 2));
              ASSERT_OK(
                  Send(rig.world(), Rank(1), Tag(4), Pattern(i, i * 100)));
            }
            EXPECT_OK(std::move(out).Close());
          },
          [](Rig& rig, Receiver<Word>& in) {
            ASSERT_OK_AND_ASSIGN(auto queue,
                                 NodeQueue<Word>::Create(rig.world()));
            ASSERT_OK(queue.Add(std::move(in)));
            ASSERT_OK(queue.Add(rig.world(), Rank(0), kAnyTag));
            int from_channel = 0;
            int tagged = 0;
            int errors = 0;
            for (auto item = queue.Receive();
                 !absl::IsOutOfRange(item.status()); item = queue.Receive()) {
              if (!item.ok()) {
                errors += EXPECT_FAILS(item, kUnavailable, "rank 0 has left");
              } else if (item->tag) {
                EXPECT_OK(Verify(item->message.span(), tagged, tagged * 100));
                ++tagged;
              } else {
                EXPECT_OK(Verify(item->message.span(), from_channel++, 2));
              }
            }
            EXPECT_EQ(std::tuple(from_channel, tagged, errors),
                      std::tuple(20, 20, 1));
          }));
}

}  // namespace
}  // namespace pcomm::suite
