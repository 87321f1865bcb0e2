#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "pcomm/pcomm.h"
#include "testing/suite/matchers.h"
#include "testing/suite/pattern.h"
#include "testing/suite/rig.h"

namespace pcomm::suite {
namespace {

constexpr size_t kBorrowedWords = 150'000;

// Both ranks start messages of every protocol, and check what they get.
void TradeInScope(Rig& rig) {
  const std::array<size_t, 7> counts = {0, 1,     1000, 1025, kBorrowedWords,
                                        3, 40'000};
  std::vector<std::vector<Word>> out, in;
  for (const size_t count : counts) {
    out.push_back(Pattern(rig.rank(), count));
    in.emplace_back(count);
  }
  ASSERT_OK(WithScope(rig.world(), [&](Scope& scope) {
    for (const std::vector<Word>& words : out)
      scope.StartSend(rig.peer(), Tag(), words);
    for (std::vector<Word>& words : in)
      scope.StartReceive(rig.peer(), Tag(), words);
    return absl::OkStatus();
  }));
  for (size_t i = 0; i < counts.size(); ++i)
    EXPECT_OK(Verify(in[i], rig.peer().value(), counts[i]));
}

PCOMM_SUITE(Scopes);

TEST_P(Scopes, DeliverEverySizeInOrder) {
  Run(2, {.seeds = 5}, [](Rig& rig) {
    TradeInScope(rig);
    TradeInScope(rig);
  });
}

TEST_P(Scopes, TakeValuesAndViewsAndReportEachTask) {
  Run(2, {.seeds = 5}, [](Rig& rig) {
    const int own = rig.rank();
    int theirs = -1;
    std::vector<Word> matrix(40'000, own);
    const auto column = [&](size_t index) {
      return View<Word>::Strided(std::span(matrix).subspan(index),
                                 {{20'000, 2}})
          .value();
    };
    EXPECT_OK(WithScope(rig.world(), [&](Scope& scope) {
      Scope::Task value = scope.StartReceive(kAnyRank, Tag(1), theirs);
      const Scope::Task unwanted =
          scope.StartReceive(kAnyRank, Tag(9), column(0));
      scope.StartReceive(rig.peer(), Tag(2), column(1));
      EXPECT_FALSE(scope.TryWait(value).value().has_value());
      EXPECT_FAILS(scope.Wait(value, {.timeout = absl::Milliseconds(1)}),
                   kDeadlineExceeded);
      scope.Cancel(unwanted);
      EXPECT_FAILS(scope.Wait(unwanted), kCancelled);
      EXPECT_FAILS(scope.Wait(scope.StartSend(Rank(2), Tag(), own)),
                   kInvalidArgument, "rank 2");
      rig.Meet();

      scope.StartSend(rig.peer(), Tag(2), column(0));
      scope.StartSend(rig.peer(), Tag(1), own);
      WaitSet set;
      PCOMM_RETURN_IF_ERROR(set.Add(scope, value, 7));
      EXPECT_EQ(set.Wait().value_or(0), 7);
      PCOMM_ASSIGN_OR_RETURN(const Envelope envelope, scope.Wait(value));
      EXPECT_EQ(envelope.source, rig.peer());
      EXPECT_EQ(envelope.count, 1);
      EXPECT_FAILS(scope.Wait(value), kFailedPrecondition,
                   "waited for already");
      return absl::OkStatus();
    }));
    EXPECT_EQ(theirs, 1 - own);
    EXPECT_EQ(std::ranges::count(matrix, 1), 20'000);
  });
}

TEST_P(Scopes, FreeTheMemoryHoweverTheyEnd) {
  Run(2, {.seeds = 5}, [](Rig& rig) {
    Group& world = rig.world();
    ASSERT_OK(Barrier(world));
    std::vector<Word> out = Pattern(1, kBorrowedWords);
    std::vector<Word> in(4);
    const auto start = [&](Scope& scope) {
      scope.StartSend(Rank(1), Tag(), out);
      scope.StartReceive(Rank(1), Tag(), in);
      return absl::OkStatus();
    };
    // Rank 1 makes no call meanwhile.
    if (rig.rank() == 0) {
      EXPECT_FAILS(WithScope(world, start, {.timeout = absl::Milliseconds(5)}),
                   kDeadlineExceeded, "rank 1");
      EXPECT_FAILS(WithScope(world,
                             [&](Scope& scope) {
                               PCOMM_RETURN_IF_ERROR(start(scope));
                               return absl::NotFoundError("the body failed");
                             }),
                   kNotFound);
      EXPECT_FAILS(WithScope(world,
                             [&](Scope& scope) {
                               scope.StartReceive(Rank(5), Tag(), in);
                               return start(scope);
                             }),
                   kInvalidArgument, "rank 5");
      Fill(out, 2);
    }
    rig.MeetIdle();

    // No stopped task sends or takes anything later.
    if (rig.rank() == 0) {
      EXPECT_OK(ReceivePattern(world, Rank(1), Tag(), 3, 4));
      EXPECT_OK(Send(world, Rank(1), Tag(1), 0));
      EXPECT_OK(Send(world, Rank(1), Tag(), Pattern(4, 2)));
    } else {
      EXPECT_OK(Send(world, Rank(0), Tag(), Pattern(3, 4)));
      EXPECT_OK(Receive<int>(world, Rank(0), Tag(1)));
      EXPECT_OK(ReceivePattern(world, Rank(0), Tag(), 4, 2));
    }
    EXPECT_EQ(in, std::vector<Word>(4));
  });
}

TEST_P(Scopes, FailWhenThePeerDies) {
  Run(2, {.seeds = 5}, [](Rig& rig) {
    rig.Meet();
    if (rig.rank() == 1) return rig.Die();
    const std::vector<Word> out(kBorrowedWords);
    EXPECT_FAILS(WithScope(rig.world(),
                           [&](Scope& scope) {
                             scope.StartSend(Rank(1), Tag(), out);
                             return absl::OkStatus();
                           }),
                 kUnavailable, "rank 1");
  });
}

TEST_P(Scopes, ASendMayTakePartOfARegion) {
  Run(2, {.seeds = 2}, [](Rig& rig) {
    Group& world = rig.world();
    const std::vector<Word> whole = Pattern(0, 9000);
    if (rig.rank() == 1) {
      ASSERT_OK_AND_ASSIGN(const auto part,
                           Receive<Word>(world, Rank(0), Tag()));
      EXPECT_TRUE(
          std::ranges::equal(part.span(), std::span(whole).subspan(10, 5000)));
      return;
    }
    ASSERT_OK_AND_ASSIGN(Region<Word> region, PatternRegion(world, 0, 9000));
    Pending<Word> beyond =
        StartSend(world, Rank(1), Tag(), std::move(region), 10, 8991);
    EXPECT_FAILS(beyond.Wait(), kInvalidArgument, "9000");
    ASSERT_OK_AND_ASSIGN(region, std::move(beyond).Take());
    Pending<Word> sending =
        StartSend(world, Rank(1), Tag(), std::move(region), 10, 5000);
    ASSERT_OK(sending.Wait());
    ASSERT_OK_AND_ASSIGN(region, std::move(sending).Take());
    EXPECT_OK(Verify(region.span(), 0, 9000));
  });
}

PCOMM_SUITE_ON(ScopesOnAHost, SetupsNamed({"Shm"}));

// AddressSanitizer would move this function's variables off the stack.
ABSL_ATTRIBUTE_NO_SANITIZE_ADDRESS absl::Status BorrowFromTheBody(
    Scope& scope) {
  std::vector<int> container(3);
  int array[3] = {};
  EXPECT_FAILS(scope.Wait(scope.StartSend(Rank(0), Tag(), container)),
               kInvalidArgument, "before WithScope");
  EXPECT_FAILS(scope.Wait(scope.StartReceive(Rank(0), Tag(), std::span(array))),
               kInvalidArgument, "before WithScope");
  scope.Start(collective::Broadcast(container, Rank(0)));
  return absl::OkStatus();
}

TEST_P(ScopesOnAHost, RefuseTheVariablesOfTheirBody) {
  Run(1, [](Rig& rig) {
    EXPECT_FAILS(WithScope(rig.world(), BorrowFromTheBody), kInvalidArgument,
                 "before WithScope");
  });
}

TEST_P(ScopesOnAHost, FreeTheMemoryWhenTheBodyThrows) {
  Run(1, [](Rig& rig) {
    int value = 0;
    const auto body = [&](Scope& scope) -> absl::Status {
      scope.StartReceive(Rank(0), Tag(), value);
      throw std::runtime_error("the body failed");
    };
    EXPECT_THROW(WithScope(rig.world(), body).IgnoreError(),
                 std::runtime_error);
    EXPECT_OK(Send(rig.world(), Rank(0), Tag(), 7));
    EXPECT_OK(Receive<int>(rig.world(), Rank(0), Tag()));
    EXPECT_EQ(value, 0);
  });
}

// Returns whether the kernel lets rank 1 read the memory of rank 0.
bool MayReadPeer(Group& world) {
  struct Place {
    pid_t process;
    uintptr_t address;
  } place = {getpid(), reinterpret_cast<uintptr_t>(&place)};
  EXPECT_OK(Broadcast(world, place, Rank(0)));
  char byte = 0;
  const iovec local = {&byte, 1};
  const iovec remote = {std::bit_cast<void*>(place.address), 1};
  return AllReduce(
             world,
             process_vm_readv(place.process, &local, 1, &remote, 1, 0) == 1,
             LogicalAnd())
      .value_or(false);
}

TEST_P(ScopesOnAHost, ALargeMessageArrivesWhileItsSenderMakesNoCall) {
  Run(2, [](Rig& rig) {
    Group& world = rig.world();
    if (!MayReadPeer(world))
      GTEST_SKIP() << "the kernel forbids process_vm_readv";
    TradeInScope(rig);
    const Rig::Counts before = rig.counts();
    const std::vector<Word> out = Pattern(5, kBorrowedWords);
    EXPECT_OK(WithScope(world, [&](Scope& scope) {
      if (rig.rank() == 0) {
        scope.StartSend(Rank(1), Tag(), out);
      } else {
        EXPECT_OK(ReceivePattern(world, Rank(0), Tag(), 5, kBorrowedWords));
        EXPECT_EQ(rig.counts().direct - before.direct,
                  kBorrowedWords * sizeof(Word));
      }
      rig.MeetIdle();
      return absl::OkStatus();
    }));
  });
}

TEST_P(ScopesOnAHost, GoThroughTheRingWhereTheKernelForbidsReadingAPeer) {
  Run(2, {.allows_leases = false}, [](Rig& rig) {
    TradeInScope(rig);
    TradeInScope(rig);
    EXPECT_EQ(rig.counts().direct, 0);
  });
}

}  // namespace
}  // namespace pcomm::suite
