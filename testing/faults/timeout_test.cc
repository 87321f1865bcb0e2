// Every public call that waits ends by its timeout, whatever has become of its
// peer.

#include <unistd.h>

#include <array>
#include <csignal>
#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "gtest/gtest.h"
#include "pcomm/pcomm.h"
#include "pcomm/runtime/runtime.h"
#include "pcomm/testing/simulator.h"
#include "testing/faults/firewall.h"
#include "testing/faults/ranks.h"
#include "testing/suite/matchers.h"
#include "testing/suite/pattern.h"
#include "testing/suite/rig.h"

namespace pcomm::faults {
namespace {

using suite::Word;

constexpr Rank kPeer(1);
constexpr std::array kBoth = {Rank(0), kPeer};
constexpr absl::Duration kTimeout = absl::Milliseconds(5);
// A message of this many words goes only once its receiver is ready.
constexpr size_t kLarge = 1 << 16;

Grid LineOfTwo() { return {.axes = {{.ranks = 2, .cells = 2}}}; }

// These handles take the peer's help to make, so they are made while it
// answers.
struct Prepared {
  std::vector<Group> groups;
  std::vector<HaloPlan<Word>> halos;
  std::vector<Probed> probed;
  std::optional<Remote<Word>> remote;
  std::vector<Pending<Word>> offers;
};

absl::Status Prepare(Group& world, Prepared& prepared) {
  for (int plan = 0; plan < 3; ++plan) {
    PCOMM_ASSIGN_OR_RETURN(Group group, world.Subgroup(kBoth));
    PCOMM_ASSIGN_OR_RETURN(auto halo, PlanHalo<Word>(group, LineOfTwo()));
    prepared.groups.push_back(std::move(group));
    prepared.halos.push_back(std::move(halo));
  }
  if (world.rank() == kPeer) {
    for (const auto offer : {StartSend<Word>, StartSend<Word>, Expose<Word>}) {
      PCOMM_ASSIGN_OR_RETURN(auto region,
                             suite::PatternRegion(world, 0, kLarge));
      prepared.offers.push_back(
          offer(world, Rank(0), Tag(), std::move(region)));
    }
    return absl::OkStatus();
  }
  while (prepared.probed.size() < 2) {
    PCOMM_ASSIGN_OR_RETURN(Probed probed, Probe(world, kPeer, Tag()));
    prepared.probed.push_back(std::move(probed));
  }
  PCOMM_ASSIGN_OR_RETURN(prepared.remote,
                         OpenRemote<Word>(world, kPeer, Tag()));
  return absl::OkStatus();
}

// A row of the table gets a group that no other row has used.
struct Scene {
  Job& job;
  Group group;
  Prepared* prepared;
  const WaitOptions wait = {.timeout = kTimeout};
  std::vector<Word> large = std::vector<Word>(kLarge);
  std::array<Word, 1> one = {};
  std::array<Word, 2> two = {};
  std::array<Word, 4> field = {};
  const std::array<size_t, 2> counts = {1, 1};

  Region<Word> NewRegion() {
    return Region<Word>::Allocate(group, kLarge).value();
  }
  Sender<Word> NewSender() {
    return group.OpenSender<Word>(kPeer, "x", {1, /*depth=*/1}).value();
  }
};

// Repeats a call that succeeds until its channel or its credit is used up.
absl::Status UntilItFails(absl::FunctionRef<absl::Status()> call) {
  while (true) PCOMM_RETURN_IF_ERROR(call());
}

struct Row {
  std::string_view name;
  absl::Status (*call)(Scene&);
};

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are statements.
#define PCOMM_ROW(name, ...)                            \
  Row {                                                 \
    name, [](Scene& s) -> absl::Status { __VA_ARGS__; } \
  }
#define PCOMM_CALL(function, ...)                       \
  PCOMM_ROW(#function, return suite::StatusOf(function( \
                           s.group __VA_OPT__(, ) __VA_ARGS__, s.wait)))
// NOLINTEND(bugprone-macro-parentheses)

// None of these can end without the peer.
constexpr std::array kCallsThatNeedThePeer = {
    PCOMM_ROW("Sender::Reserve", auto out = s.NewSender();
              PCOMM_RETURN_IF_ERROR(out.Send(s.one, s.wait));
              return out.Reserve(s.wait).status()),
    PCOMM_ROW("Sender::Send", auto out = s.NewSender();
              return UntilItFails([&] { return out.Send(s.one, s.wait); })),
    PCOMM_ROW("Sender::Grow", auto out = s.NewSender();
              return UntilItFails([&] {
                PCOMM_RETURN_IF_ERROR(out.Grow(kLarge, s.wait));
                return out.Send(s.one, s.wait);
              })),
    PCOMM_ROW("Sender::Flush", return s.NewSender().Flush(s.wait)),
    PCOMM_ROW("Receiver::Receive",
              return s.group.OpenReceiver<Word>(kPeer, "x")
                  ->Receive(s.wait)
                  .status()),
    PCOMM_ROW("Group::Accept",
              return s.group.Accept<Word>("x", s.wait).status()),
    PCOMM_CALL(Send, kPeer, Tag(), s.large),
    PCOMM_CALL(SendSynchronously, kPeer, Tag(), s.one),
    PCOMM_CALL(SendToHandler, kPeer, "x", s.large),
    PCOMM_CALL(Receive<Word>, kAnyRank, kAnyTag),
    PCOMM_CALL(ReceiveInto, kPeer, Tag(), s.large),
    PCOMM_CALL(SendAndReceive, kPeer, Tag(), s.large, kPeer, Tag(), s.one),
    PCOMM_CALL(Probe, kPeer, Tag()),
    PCOMM_CALL(OpenRemote<Word>, kPeer, Tag()),
    PCOMM_CALL(SendToAll, Tag(), s.large),
    PCOMM_CALL(SendToAllHandlers, "x", s.large),
    PCOMM_ROW(
        "Pending::Wait",
        return StartSend(s.group, kPeer, Tag(), s.NewRegion()).Wait(s.wait)),
    PCOMM_ROW(
        "WaitAll",
        std::array all = {StartReceive(s.group, kPeer, Tag(), s.NewRegion()),
                          Expose(s.group, kPeer, Tag(), s.NewRegion())};
        return WaitAll(all, s.wait)),
    PCOMM_ROW("WaitSet::Wait",
              auto in = s.group.OpenReceiver<Word>(kPeer, "x").value();
              WaitSet set; PCOMM_RETURN_IF_ERROR(set.Add(in, 0));
              return set.Wait(s.wait).status()),
    PCOMM_ROW("NodeQueue::Receive",
              auto queue = NodeQueue<Word>::Create(s.group).value();
              PCOMM_RETURN_IF_ERROR(
                  queue.Add(s.group.OpenReceiver<Word>(kPeer, "x").value()));
              return queue.Receive(s.wait).status()),
    PCOMM_ROW(
        "MulticastSender::Reserve",
        auto out = OpenMulticastSender<Word>(s.group, "x", {1, 1}).value();
        return UntilItFails([&]() -> absl::Status {
          PCOMM_ASSIGN_OR_RETURN(auto loan, out.Reserve(s.wait));
          return std::move(loan).Send(1);
        })),
    PCOMM_ROW(
        "MulticastSender::Flush",
        return OpenMulticastSender<Word>(s.group, "x", {1, 1})->Flush(s.wait)),
    PCOMM_ROW("MulticastReceiver::Receive",
              return OpenMulticastReceiver<Word>(s.group, kPeer, "x")
                  ->Receive(s.wait)
                  .status()),
    PCOMM_CALL(Barrier),
    PCOMM_CALL(Split, 0),
    PCOMM_CALL(Broadcast, s.large, kPeer),
    PCOMM_CALL(AllReduce, s.large, s.large, Sum()),
    PCOMM_CALL(Reduce, s.one, s.one, Sum(), Rank(0)),
    PCOMM_CALL(InclusiveScan, s.one, s.one, Sum()),
    PCOMM_CALL(ExclusiveScan, s.one, s.one, 0, Sum()),
    PCOMM_CALL(Gather, s.one, s.two, Rank(0)),
    PCOMM_CALL(GatherUneven, s.one, s.two, s.counts, Rank(0)),
    PCOMM_CALL(AllGather, s.one, s.two),
    PCOMM_CALL(AllGatherUneven, s.one, s.two, s.counts),
    PCOMM_CALL(Scatter, s.two, s.one, kPeer),
    PCOMM_CALL(ScatterUneven, s.two, s.counts, s.one, kPeer),
    PCOMM_CALL(AllToAll, std::span(s.field).first(2), s.two),
    PCOMM_CALL(AllToAllUneven, std::span(s.field).first(2), s.counts, s.two,
               s.counts),
    PCOMM_ROW("CollectivePlan::Wait",
              auto plan = PlanAllReduce<Word>(s.group, 1, Sum()).value();
              PCOMM_RETURN_IF_ERROR(plan.Start()); return plan.Wait(s.wait)),
    PCOMM_CALL(PlanHalo<Word>, LineOfTwo()),
    PCOMM_CALL(Shrink),
    PCOMM_ROW("Job::Flush", auto out = s.NewSender();
              PCOMM_RETURN_IF_ERROR(out.Send(s.one, s.wait));
              return s.job.Flush(s.wait)),
};

// Over shared memory, some of these end well without the peer.
constexpr std::array kCallsOnPreparedHandles = {
    PCOMM_ROW(
        "Probed::Receive",
        return std::move(s.prepared->probed[0]).Receive<Word>(s.wait).status()),
    PCOMM_ROW("Probed::ReceiveInto", return std::move(s.prepared->probed[1])
                                         .ReceiveInto(s.large, s.wait)
                                         .status()),
    PCOMM_ROW("Remote::Put",
              return s.prepared->remote->Put(0, s.large, s.wait)),
    PCOMM_ROW("Remote::Get",
              return s.prepared->remote->Get(0, s.large, s.wait)),
    PCOMM_ROW("HaloPlan::Finish", auto& halo = s.prepared->halos[0];
              PCOMM_RETURN_IF_ERROR(halo.Start({s.field}, s.wait));
              return halo.Finish({s.field}, s.wait)),
    PCOMM_ROW("HaloPlan::FinishReverse", auto& halo = s.prepared->halos[1];
              PCOMM_RETURN_IF_ERROR(halo.StartReverse({s.field}, s.wait));
              return halo.FinishReverse({s.field}, Sum(), s.wait)),
    PCOMM_ROW("HaloPlan::Reindex",
              return s.prepared->halos[2].Reindex({}, s.wait)),
};

#undef PCOMM_CALL
#undef PCOMM_ROW

// Returns the result of `call`, which must come within `bound` by the job's
// clock.
absl::Status Within(Job& job, absl::Duration bound,
                    absl::FunctionRef<absl::Status()> call) {
  internal::Platform& clock =
      internal::RuntimeOf(*internal::StateOf(job))->platform();
  const internal::Nanos start = clock.Now();
  absl::Status status = call();
  EXPECT_LT(absl::FromChrono(clock.Now() - start), bound);
  return status;
}

// `prepared` is null if the two ranks have never been in contact.
void TryEveryCall(Job& job, Prepared* prepared, absl::Duration bound) {
  const auto run = [&](const Row& row) {
    Scene scene = {job, job.world().Subgroup(kBoth).value(), prepared};
    return Within(job, bound, [&] { return row.call(scene); });
  };
  for (const Row& row : kCallsThatNeedThePeer) {
    SCOPED_TRACE(row.name);
    EXPECT_FAILS(run(row), kDeadlineExceeded);
  }
  if (prepared == nullptr) return;
  for (const Row& row : kCallsOnPreparedHandles) {
    const absl::Status status = run(row);
    EXPECT_TRUE(status.ok() || absl::IsDeadlineExceeded(status) ||
                absl::IsAborted(status))
        << row.name << ": " << status;
  }
}

// On a real machine only a call that ignores its timeout takes this long.
// Virtual time shows a timeout that starts twice, too.
constexpr absl::Duration kRealBound = absl::Seconds(10);
constexpr absl::Duration kVirtualBound = absl::Milliseconds(7);

PCOMM_SUITE(Timeouts);

TEST_P(Timeouts, BoundEveryCallWhileThePeerIsStopped) {
  Run(2, {.seeds = 2}, [](suite::Rig& rig) {
    Prepared prepared;
    ASSERT_OK(Prepare(rig.world(), prepared));
    ASSERT_OK_AND_ASSIGN(const pid_t pid,
                         AllReduce(rig.world(), rig.rank() * getpid(), Max()));
    rig.Meet();
    rig.MeetIdle();
    const bool is_real = !rig.setup().simulated;
    if (rig.rank() == 1) {
      rig.MeetIdle();
      return rig.DropJob();
    }
    const absl::Duration bound = is_real ? kRealBound : kVirtualBound;
    if (is_real) kill(pid, SIGSTOP);
    TryEveryCall(rig.job(), &prepared, bound);
    EXPECT_FAILS(Within(rig.job(), bound,
                        [&] { return rig.Leave({.timeout = kTimeout}); }),
                 kDeadlineExceeded);
    if (is_real) kill(pid, SIGCONT);
  });
}

// The pages for a large message come in steps, and the deadline counts between
// them.
void GiveUpOnALargeMessage(bool keeps_trying) {
  static constexpr size_t kWords = 4 * internal::kLongStepBytes / sizeof(Word);
  OnRanks({.ranks = 2}, [&](int rank) {
    ASSERT_OK_AND_ASSIGN(Job job, Job::Join());
    Group& world = job.world();
    if (rank == 1) {
      ASSERT_OK_AND_ASSIGN(auto region, suite::PatternRegion(world, 0, kWords));
      Pending<Word> send = StartSend(world, Rank(0), Tag(), std::move(region));
      EXPECT_OK(Send(world, Rank(0), Tag(1), suite::Pattern(1, 1)));
      EXPECT_OK(send.Wait());
    } else {
      EXPECT_OK(suite::ReceivePattern(world, kPeer, Tag(1), 1, 1));
      EXPECT_FAILS(
          Receive<Word>(world, kPeer, Tag(), {.timeout = absl::Nanoseconds(1)}),
          kDeadlineExceeded);
      if (keeps_trying) {
        absl::StatusOr<Message<Word, Envelope>> message =
            absl::DeadlineExceededError("");
        while (absl::IsDeadlineExceeded(message.status()))
          message = Receive<Word>(world, kPeer, Tag(),
                                  {.timeout = absl::Nanoseconds(1)});
        ASSERT_OK(message);
        EXPECT_OK(suite::Verify(message->span(), 0, kWords));
      } else {
        EXPECT_OK(suite::ReceivePattern(world, kPeer, Tag(), 0, kWords));
      }
    }
    EXPECT_OK(std::move(job).Leave());
  });
}

TEST(TimeoutTest, BoundsTheAllocationForALargeMessageWhichStaysReceivable) {
  GiveUpOnALargeMessage(/*keeps_trying=*/false);
}

TEST(TimeoutTest, ReceivesThatKeepGivingUpGetALargeMessageInTheEnd) {
  GiveUpOnALargeMessage(/*keeps_trying=*/true);
}

TEST(TimeoutTest, AnInterruptHookEndsAWaitThatHasNone) {
  EXPECT_OK(testing::Simulate({.ranks = 1}, [](Job& job) {
    int calls = 0;
    const auto on_third_call = [&] {
      return ++calls < 3 ? absl::OkStatus() : absl::CancelledError("Ctrl-C");
    };
    const internal::Deadline::InterruptHook hook = on_third_call;
    const WaitOptions forever;
    EXPECT_FAILS(
        internal::Receive(internal::StateOf(job.world()), {kAnyRank, kAnyTag},
                          internal::ElementTypeOf<Word>(),
                          internal::Deadline(forever, &hook)),
        kCancelled, "Ctrl-C");
    EXPECT_EQ(calls, 3);
    return absl::OkStatus();
  }));
}

// Rank 2 only carries the word that rank 0 is through.
void TryEveryCallBehindAWall(bool after_contact) {
  if (const absl::Status works = CheckFirewallsWork(); !works.ok())
    GTEST_SKIP() << works;
  OnRanks({.ranks = 3, .hosts = 3}, [&](int rank) {
    ASSERT_OK_AND_ASSIGN(Job job,
                         Job::Join({.timeout = absl::Minutes(2),
                                    .host_timeout = absl::Minutes(2)}));
    Group& world = job.world();
    Prepared prepared;
    if (after_contact && rank < 2) {
      ASSERT_OK(Prepare(world, prepared));
    }
    if (rank > 0) {
      EXPECT_FAILS(Receive<Word>(world, Rank(rank == 2 ? 0 : 2), Tag(1)),
                   kUnavailable);
      return;
    }
    PartFrom(1);
    TryEveryCall(job, after_contact ? &prepared : nullptr, kRealBound);
    EXPECT_FAILS(
        Within(job, kRealBound,
               [&] { return std::move(job).Leave({.timeout = kTimeout}); }),
        kDeadlineExceeded);
  });
}

TEST(TimeoutTest, BoundsEveryCallToAHostThatWasNeverReached) {
  TryEveryCallBehindAWall(/*after_contact=*/false);
}

TEST(TimeoutTest, BoundsEveryCallToAHostThatIsCutOff) {
  TryEveryCallBehindAWall(/*after_contact=*/true);
}

}  // namespace
}  // namespace pcomm::faults
