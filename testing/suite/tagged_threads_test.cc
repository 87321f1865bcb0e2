#include <poll.h>

#include <atomic>
#include <thread>
#include <utility>
#include <vector>

#include "testing/suite/channel_ends.h"

namespace pcomm::suite {
namespace {

PCOMM_REAL_SUITE(TaggedThreads);

constexpr int kCount = 120;

size_t SizeOf(int message) { return message % 20 == 0 ? 3000 : message; }

TEST_P(TaggedThreads, EachMessageGoesToExactlyOneThread) {
  for (const bool thread : {false, true}) {
    Run(2, {.progress_thread = thread}, [](Rig& rig) {
      Group& world = rig.world();
      std::vector<std::atomic<int>> seen(kCount);
      std::vector<std::jthread> threads;
      for (int first = 0; first < 3; ++first) {
        threads.emplace_back([&, first] {
          for (int i = first; i < kCount; i += 3) {
            ASSERT_OK(Send(world, rig.peer(), Tag(i), Pattern(i, SizeOf(i))));
          }
        });
        threads.emplace_back([&] {
          for (int left = kCount / 3; left > 0; --left) {
            ASSERT_OK_AND_ASSIGN(Probed probed,
                                 Probe(world, kAnyRank, kAnyTag));
            const int i = probed.envelope().tag.value();
            ASSERT_OK_AND_ASSIGN(const auto in,
                                 std::move(probed).Receive<Word>());
            EXPECT_OK(Verify(in.span(), i, SizeOf(i)));
            ++seen[i];
          }
        });
      }
      threads.clear();
      for (const int times : seen) EXPECT_EQ(times, 1);
    });
  }
}

TEST_P(TaggedThreads, WorkersShareAChannelThroughANodeQueue) {
  Run(2, WithChannel(
             {.capacity = 1},
             [](Rig&, Sender<Word>& out) {
               for (Word i = 1; i <= kCount; ++i) ASSERT_OK(out.Send({&i, 1}));
               EXPECT_OK(std::move(out).Close());
             },
             [](Rig& rig, Receiver<Word>& in) {
               ASSERT_OK_AND_ASSIGN(auto queue,
                                    NodeQueue<Word>::Create(rig.world()));
               ASSERT_OK(queue.Add(std::move(in)));
               std::atomic<Word> sum = 0;
               std::vector<std::jthread> workers(3);
               for (std::jthread& worker : workers) {
                 worker = std::jthread([&] {
                   while (true) {
                     const auto item = queue.Receive();
                     if (!item.ok()) {
                       EXPECT_FAILS(item, kOutOfRange);
                       return;
                     }
                     sum += item->message.span()[0];
                   }
                 });
               }
               workers.clear();
               EXPECT_EQ(sum, kCount * (kCount + 1) / 2);
             }));
}

TEST_P(TaggedThreads, LeaveEndsOtherThreadsSendsAndReceives) {
  Run(2, [](Rig& rig) {
    if (rig.rank() == 1) {
      ASSERT_OK(Probe(rig.world(), Rank(0), Tag(0)));
      rig.Meet();
      return rig.Meet();
    }
    const std::jthread receiver([&] {
      EXPECT_FAILS(Receive<Word>(rig.world(), Rank(1), kAnyTag),
                   kFailedPrecondition, "has left");
    });
    const std::jthread sender([&] {
      EXPECT_FAILS(Send(rig.world(), Rank(1), Tag(0), Pattern(0, 3000)),
                   kFailedPrecondition, "has left");
    });
    rig.MeetIdle();
    EXPECT_OK(rig.Leave());
  });
}

TEST_P(TaggedThreads, TheProgramsOwnPollLoopDrivesEverything) {
  const std::vector<size_t> counts = {0, 2, 3, 56, 57, 1024, 1025, 200'000};
  Run(2, [&](Rig& rig) {
    Group& world = rig.world();
    if (rig.rank() == 0) {
      ASSERT_OK_AND_ASSIGN(
          auto out, world.OpenSender<Word>(Rank(1), "c", {.capacity = 1}));
      for (int i = 0; const size_t count : counts) {
        rig.Sleep(absl::Milliseconds(1));
        ASSERT_OK(SendToHandler(world, Rank(1), "h", Pattern(i++, count)));
      }
      rig.Sleep(absl::Milliseconds(5));
      EXPECT_OK(SendPattern(out, 0, 1));
      return;
    }
    size_t next = 0;
    ASSERT_OK_AND_ASSIGN(
        const Handler handler, RegisterHandler<Word>(world, "h", [&](auto in) {
          EXPECT_OK(Verify(in->span(), static_cast<int>(next), counts[next]));
          ++next;
        }));
    ASSERT_OK_AND_ASSIGN(auto in, world.OpenReceiver<Word>(Rank(0), "c"));
    WaitSet set;
    ASSERT_OK(set.Add(in, 0));
    while (next < counts.size() || !set.TryWait().value_or(0).has_value()) {
      ASSERT_OK_AND_ASSIGN(const int descriptor, rig.job().ArmDescriptor(&set));
      pollfd watched = {descriptor, POLLIN, 0};
      ASSERT_EQ(poll(&watched, 1, 60'000), 1);
      ASSERT_OK(rig.job().Poll());
    }
    EXPECT_OK(ReceivePattern(in, 0, 1));
  });
}

}  // namespace
}  // namespace pcomm::suite
