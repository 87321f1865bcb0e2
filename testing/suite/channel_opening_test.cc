#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "testing/suite/channel_ends.h"

namespace pcomm::suite {
namespace {

PCOMM_SUITE(Opening);

using Out = Sender<Word>;
using In = Receiver<Word>;

TEST_P(Opening, AcceptTakesAChannelFromEachPeer) {
  Run(4, [](Rig& rig) {
    Group& world = rig.world();
    if (rig.rank() != 0) {
      rig.Meet();
      ASSERT_OK_AND_ASSIGN(
          Out out, world.OpenSender<Word>(Rank(0), "report", {.capacity = 2}));
      EXPECT_OK(SendPattern(out, rig.rank(), 2));
      return;
    }
    ASSERT_OK_AND_ASSIGN(const auto none, world.TryAccept<Word>("report"));
    EXPECT_FALSE(none.has_value());
    rig.Meet();
    std::set<int> peers;
    for (int i = 0; i < 3; ++i) {
      ASSERT_OK_AND_ASSIGN(In in, world.Accept<Word>("report"));
      peers.insert(in.peer()->value());
      EXPECT_OK(ReceivePattern(in, in.peer()->value(), 2));
    }
    EXPECT_EQ(peers, (std::set{1, 2, 3}));
    EXPECT_FAILS(world.Accept<Word>("report"), kUnavailable,
                 "every other rank");
  });
}

TEST_P(Opening, ATicketTravelsAsDataAndIsRedeemedOnce) {
  Run(2, [](Rig& rig) {
    Group& world = rig.world();
    if (rig.rank() == 0) {
      ASSERT_OK_AND_ASSIGN(auto issued,
                           world.IssueTicket<Word>({.capacity = 7}));
      EXPECT_EQ(issued.receiver.peer(), std::nullopt);
      ASSERT_OK_AND_ASSIGN(auto post, world.OpenSender<Ticket<Word>>(
                                          Rank(1), "post", {.capacity = 1}));
      ASSERT_OK(post.Send({&issued.ticket, 1}));
      for (int i = 0; i < 2; ++i) {
        ASSERT_OK(ReceivePattern(issued.receiver, i, 7));
      }
      EXPECT_EQ(issued.receiver.peer(), Rank(1));
      return;
    }
    ASSERT_OK_AND_ASSIGN(auto post,
                         world.OpenReceiver<Ticket<Word>>(Rank(0), "post"));
    ASSERT_OK_AND_ASSIGN(const auto letter, post.Receive());
    ASSERT_OK_AND_ASSIGN(Out out, world.Redeem(letter.span()[0]));
    ASSERT_OK(SendPattern(out, 0, 7));
    ASSERT_OK_AND_ASSIGN(Out again, world.Redeem(letter.span()[0]));
    EXPECT_FAILS(again.Flush(), kNotFound, "spent");
    EXPECT_FAILS(world.Redeem(Ticket<Word>()), kInvalidArgument, "blank");
    EXPECT_OK(SendPattern(out, 1, 7));
  });
}

TEST_P(Opening, BadArgumentsAreNamedAndTheChannelStillWorks) {
  Run(2,
      WithChannel(
          {.capacity = 4},
          [](Rig& rig, Out& out) {
            const auto open = [&](int peer, const std::string& name,
                                  ChannelOptions options = {}) {
              return rig.world().OpenSender<Word>(Rank(peer), name, options);
            };
            EXPECT_FAILS(open(2, "x"), kInvalidArgument, "no rank 2", "0 to 1");
            EXPECT_FAILS(open(-1, "x"), kInvalidArgument, "no rank -1");
            EXPECT_FAILS(open(1, "data"), kAlreadyExists, "'data'", "in use");
            EXPECT_FAILS(open(1, ""), kInvalidArgument, "name");
            EXPECT_FAILS(open(1, std::string(256, 'x')), kInvalidArgument,
                         "256");
            EXPECT_FAILS(open(1, "x", {.depth = 0}), kInvalidArgument, "depth");
            EXPECT_FAILS(open(1, "x", {.capacity = ~size_t{0}}),
                         kResourceExhausted);
            EXPECT_FAILS(out.Send(Pattern(0, 5)), kInvalidArgument,
                         "5 elements", "capacity of 4");
            ASSERT_OK_AND_ASSIGN(Loan<Word> loan, out.Reserve());
            Fill(loan.span(), 0);
            EXPECT_FAILS(std::move(loan).Send(5), kInvalidArgument);
            EXPECT_FAILS(out.Grow(8), kFailedPrecondition, "Loan is out");
            // NOLINTNEXTLINE(bugprone-use-after-move): the refusal kept it.
            EXPECT_OK(std::move(loan).Send(4));
          },
          [](Rig& rig, In& in) {
            EXPECT_FAILS(rig.world().OpenReceiver<Word>(Rank(0), "data"),
                         kAlreadyExists);
            EXPECT_FAILS(rig.world().OpenReceiver<Word>(Rank(7), "data"),
                         kInvalidArgument, "no rank 7");
            EXPECT_OK(ReceivePattern(in, 0, 4));
          }));
}

TEST_P(Opening, EndsOfDifferentTypesNameBothAndTheChannelStillWorks) {
  Run(2, [](Rig& rig) {
    if (rig.rank() == 1) {
      auto wrong = rig.world().OpenReceiver<double>(Rank(0), "data");
      EXPECT_FAILS(wrong.ok() ? wrong->Receive().status() : wrong.status(),
                   kInvalidArgument, "uint64", "float64");
      EXPECT_FAILS((rig.world().OpenReceiver<Word, int>(Rank(0), "data")),
                   kInvalidArgument, "int32");
    }
    WithChannel(
        {.capacity = 1},
        [](Rig&, Out& out) { EXPECT_OK(SendPattern(out, 0, 1)); },
        [](Rig&, In& in) { EXPECT_OK(ReceivePattern(in, 0, 1)); })(rig);
  });
}

TEST_P(Opening, WhatExceedsTheReceiversBudgetIsRefused) {
  constexpr size_t kThird = 20'000;  // Of the budget, in two slots of words.
  Run(2, {.memory_budget = 1'000'000}, [](Rig& rig) {
    Group& world = rig.world();
    if (rig.rank() == 1) {
      ASSERT_OK_AND_ASSIGN(const auto hoard, world.IssueTicket<Word>(
                                                 {.capacity = 5 * kThird / 2}));
      rig.Meet();
      ASSERT_OK_AND_ASSIGN(In large,
                           world.OpenReceiver<Word>(Rank(0), "large"));
      EXPECT_FAILS(large.Receive(), kResourceExhausted, "refused its sender",
                   "PCOMM_MEMORY_BUDGET");
      ASSERT_OK_AND_ASSIGN(In in, world.OpenReceiver<Word>(Rank(0), "small"));
      EXPECT_OK(ReceivePattern(in, 0, 10));
      return;
    }
    rig.Meet();
    EXPECT_FAILS(
        world.OpenSender<Word>(Rank(1), "huge", {.capacity = 4 * kThird}),
        kResourceExhausted, "rank 0 has only", "PCOMM_MEMORY_BUDGET");
    ASSERT_OK_AND_ASSIGN(
        Out large,
        world.OpenSender<Word>(Rank(1), "large", {.capacity = kThird}));
    EXPECT_FAILS(large.Flush(), kResourceExhausted, "rank 1 refused");
    ASSERT_OK_AND_ASSIGN(
        Out small, world.OpenSender<Word>(Rank(1), "small", {.capacity = 10}));
    EXPECT_FAILS(small.Grow(kThird), kResourceExhausted, "rank 1 refused");
    EXPECT_EQ(small.capacity(), 10);
    EXPECT_OK(SendPattern(small, 0, 10));
  });
}

TEST_P(Opening, ClosedChannelsGiveTheirNamesAndMemoryBack) {
  Run(2, {.memory_budget = 2'000'000, .seeds = 5}, [](Rig& rig) {
    for (int i = 0; i < 60; ++i) {
      WithChannel(
          {.capacity = 10'000},
          [i](Rig&, Out& out) {
            // The third send waits for the receiver, which keeps both in step.
            for (int j = 0; j < 3; ++j) ASSERT_OK(SendPattern(out, i, 100));
            EXPECT_OK(std::move(out).Close());
          },
          [i](Rig&, In& in) {
            for (int j = 0; j < 3; ++j) ASSERT_OK(ReceivePattern(in, i, 100));
            EXPECT_FAILS(in.Receive(), kOutOfRange);
          })(rig);
    }
  });
}

TEST_P(Opening, AWaitThatNothingCouldEndIsAnError) {
  Run(2, WithChannel(
             {.capacity = 1, .depth = 1},
             [](Rig&, Out& out) {
               ASSERT_OK_AND_ASSIGN(Loan<Word> loan, out.Reserve());
               EXPECT_FAILS(out.Reserve(), kFailedPrecondition, "on loan");
               EXPECT_OK(std::move(loan).Send(0));
               EXPECT_OK(SendPattern(out, 1, 1));
             },
             [](Rig&, In& in) {
               {
                 ASSERT_OK_AND_ASSIGN(const auto held, in.Receive());
                 EXPECT_FAILS(in.Receive(), kFailedPrecondition, "are held");
               }
               EXPECT_OK(ReceivePattern(in, 1, 1));
             }));
}

// NOLINTBEGIN(bugprone-use-after-move)
TEST_P(Opening, MovedFromHandlesGiveErrors) {
  Run(1, {.seeds = 1}, [](Rig& rig) {
    Group& world = rig.world();
    ASSERT_OK_AND_ASSIGN(Out out,
                         world.OpenSender<Word>(Rank(0), "x", {.capacity = 1}));
    ASSERT_OK_AND_ASSIGN(In in, world.OpenReceiver<Word>(Rank(0), "x"));
    Out new_out = std::move(out);
    In new_in = std::move(in);
    EXPECT_FAILS(out.Reserve(), kFailedPrecondition, "Sender", "moved from");
    EXPECT_FAILS(out.Send(Pattern(0, 1)), kFailedPrecondition);
    EXPECT_FAILS(out.Grow(2), kFailedPrecondition);
    EXPECT_FAILS(out.Flush(), kFailedPrecondition);
    EXPECT_FAILS(std::move(out).Close(), kFailedPrecondition);
    EXPECT_FAILS(in.Receive(), kFailedPrecondition, "Receiver");
    EXPECT_FAILS(WaitSet().Add(in, 0), kFailedPrecondition);
    EXPECT_FAILS(std::move(in).Close(), kFailedPrecondition);

    ASSERT_OK_AND_ASSIGN(Loan<Word> loan, new_out.Reserve());
    ASSERT_OK(std::move(loan).Send(1));
    EXPECT_TRUE(loan.span().empty());
    EXPECT_FAILS(std::move(loan).Send(0), kFailedPrecondition, "Loan");
    ASSERT_OK_AND_ASSIGN(Message<Word> message, new_in.Receive());
    const Message<Word> kept = std::move(message);
    EXPECT_TRUE(message.span().empty());
    EXPECT_EQ(kept.span().size(), 1);

    Job job = std::move(rig.job());
    EXPECT_FAILS(rig.job().Poll(), kFailedPrecondition, "Job");
    EXPECT_FAILS(rig.world().Accept<Word>("x"), kFailedPrecondition, "Group");
    rig.job() = std::move(job);
  });
}
// NOLINTEND(bugprone-use-after-move)

TEST_P(Opening, AWaitSetServesReadyMembersInTurn) {
  static constexpr int kChannels = 50;
  constexpr int kRounds = 3;
  Run(2, {.seeds = 5}, [](Rig& rig) {
    Group& world = rig.world();
    WaitSet set;
    EXPECT_FAILS(set.Wait(), kFailedPrecondition, "empty");
    std::vector<Out> outs;
    std::vector<In> ins;
    for (int i = 0; i < kChannels; ++i) {
      ASSERT_OK_AND_ASSIGN(
          Out out, world.OpenSender<Word>(rig.peer(), absl::StrCat(i),
                                          {.capacity = 1, .depth = kRounds}));
      outs.push_back(std::move(out));
      ASSERT_OK_AND_ASSIGN(
          In in, world.OpenReceiver<Word>(rig.peer(), absl::StrCat(i)));
      ASSERT_OK(set.Add(in, i));
      EXPECT_FAILS(set.Add(in, i), kAlreadyExists);
      ins.push_back(std::move(in));
    }
    EXPECT_FAILS(set.Wait({.timeout = absl::Milliseconds(5)}),
                 kDeadlineExceeded);
    rig.Meet();
    for (Out& out : outs) {
      for (int i = 0; i < kRounds; ++i) ASSERT_OK(SendPattern(out, i, 1));
    }
    // A message behind all the others shows that they have arrived.
    ASSERT_OK_AND_ASSIGN(Out done,
                         world.OpenSender<Word>(rig.peer(), "done", {}));
    ASSERT_OK(outs.back().Flush());
    ASSERT_OK(done.Send({}));
    ASSERT_OK_AND_ASSIGN(In all_sent,
                         world.OpenReceiver<Word>(rig.peer(), "done"));
    ASSERT_OK(all_sent.Receive());
    ASSERT_OK(rig.job().Poll());
    for (int round = 0; round < kRounds; ++round) {
      std::set<size_t> served;
      for (int i = 0; i < kChannels; ++i) {
        ASSERT_OK_AND_ASSIGN(const size_t key, set.Wait());
        ASSERT_OK(ReceivePattern(ins[key], round, 1));
        served.insert(key);
      }
      EXPECT_EQ(served.size(), kChannels);
    }
    ASSERT_OK_AND_ASSIGN(const auto key, set.TryWait());
    EXPECT_EQ(key, std::nullopt);
    EXPECT_OK(set.Remove(ins[0]));
    EXPECT_FAILS(set.Remove(ins[0]), kNotFound);
    rig.Meet();
  });
}

TEST_P(Opening, AWaitSetWakesForAFreeSlotAndForAnEnd) {
  Run(2, WithChannel(
             {.capacity = 1, .depth = 1},
             [](Rig& rig, Out& out) {
               WaitSet set;
               ASSERT_OK(set.Add(out, 42));
               ASSERT_OK(SendPattern(out, 0, 1));
               ASSERT_OK_AND_ASSIGN(const size_t key, set.Wait());
               EXPECT_EQ(key, 42);
               ASSERT_OK_AND_ASSIGN(const auto loan, out.TryReserve());
               EXPECT_TRUE(loan.has_value());
               rig.Sleep(absl::Milliseconds(10));
             },
             [](Rig& rig, In& in) {
               rig.Sleep(absl::Milliseconds(10));
               ASSERT_OK(ReceivePattern(in, 0, 1));
               WaitSet set;
               ASSERT_OK(set.Add(in, 1));
               ASSERT_OK(set.Wait());
               EXPECT_FAILS(in.TryReceive(), kAborted);
             }));
}

}  // namespace
}  // namespace pcomm::suite
