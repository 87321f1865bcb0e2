#include <future>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "testing/suite/channel_ends.h"

namespace pcomm::suite {
namespace {

PCOMM_REAL_SUITE(ChannelThreads);

using Out = Sender<Word>;
using In = Receiver<Word>;

TEST_P(ChannelThreads, DifferentHandlesRunInParallel) {
  Run(2, [](Rig& rig) {
    std::vector<std::jthread> threads(3);
    for (int index = 0; std::jthread & thread : threads) {
      thread = std::jthread([&rig, name = absl::StrCat(index++)] {
        Group& world = rig.world();
        ASSERT_OK_AND_ASSIGN(Out out, world.OpenSender<Word>(rig.peer(), name,
                                                             {.capacity = 30}));
        ASSERT_OK_AND_ASSIGN(In in, world.OpenReceiver<Word>(rig.peer(), name));
        for (int i = 0; i < 200; ++i) {
          ASSERT_OK(SendPattern(out, i, 30));
          ASSERT_OK(ReceivePattern(in, i, 30));
        }
      });
    }
  });
}

TEST_P(ChannelThreads, LoansAndMessagesEndOnOtherThreads) {
  Run(2, WithChannel(
             {.capacity = 10},
             [](Rig&, Out& out) {
               out.FeedOtherThreads();
               std::future<void> previous = std::async([] {});
               for (int i = 0; i < 200; ++i) {
                 ASSERT_OK_AND_ASSIGN(Loan<Word> loan, out.Reserve());
                 previous = std::async(
                     std::launch::async,
                     [i](Loan<Word> mine, std::future<void> before) {
                       Fill(mine.span(), i);
                       before.wait();
                       EXPECT_OK(std::move(mine).Send(10));
                     },
                     std::move(loan), std::move(previous));
               }
             },
             [](Rig&, In& in) {
               in.FeedOtherThreads();
               std::vector<std::jthread> readers;
               for (int i = 0; i < 200; ++i) {
                 ASSERT_OK_AND_ASSIGN(Message<Word> message, in.Receive());
                 readers.emplace_back(
                     [i](Message<Word> mine) {
                       EXPECT_OK(Verify(mine.span(), i, 10));
                     },
                     std::move(message));
               }
             }));
}

TEST_P(ChannelThreads, AStopRequestAndLeaveBothWakeASleeper) {
  Run(2, WithChannel(
             {}, [](Rig& rig, Out&) { rig.Meet(); },
             [](Rig& rig, In& in) {
               {
                 const std::jthread cancelled([&](const std::stop_token& stop) {
                   EXPECT_FAILS(in.Receive({.stop = stop}), kCancelled);
                 });
                 rig.Sleep(absl::Milliseconds(10));
               }
               const std::jthread interrupted([&] {
                 EXPECT_FAILS(in.Receive(), kFailedPrecondition, "has left");
               });
               rig.Sleep(absl::Milliseconds(10));
               EXPECT_OK(rig.Leave());
             }));
}

TEST_P(ChannelThreads, ASleepingThreadDoesNotHoldUpAnother) {
  Run(2, [](Rig& rig) {
    ASSERT_OK_AND_ASSIGN(In idle,
                         rig.world().OpenReceiver<Word>(rig.peer(), "x"));
    std::jthread sleeper([&](const std::stop_token& stop) {
      EXPECT_FAILS(idle.Receive({.stop = stop}), kCancelled);
    });
    WithChannel(
        {.capacity = 1, .depth = 1},
        [](Rig& sender, Out& out) {
          for (int i = 0; i < 4; ++i) {
            sender.Sleep(absl::Milliseconds(4));
            ASSERT_OK(SendPattern(out, i, 1));
          }
        },
        [](Rig&, In& in) {
          for (int i = 0; i < 4; ++i) ASSERT_OK(ReceivePattern(in, i, 1));
        })(rig);
    rig.MeetIdle();
    sleeper = {};
    rig.Meet();
  });
}

}  // namespace
}  // namespace pcomm::suite
