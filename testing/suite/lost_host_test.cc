// What the lifelines are for. Each rank is a host: rank r has 10.0.0.<r+1>.

#include <unistd.h>

#include <csignal>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "pcomm/net/lifelines.h"
#include "testing/faults/firewall.h"
#include "testing/faults/ranks.h"
#include "testing/suite/pattern.h"
#include "testing/suite/rig.h"
#include "tools/launch/launch.h"

namespace pcomm::suite {
namespace {

using faults::Administer;
using faults::kIp;
using faults::kNft;
using faults::PartFrom;

class LostHostTest : public ::testing::Test {
 protected:
  void SetUp() override {
    const absl::Status works = faults::CheckFirewallsWork();
    if (!works.ok()) GTEST_SKIP() << works;
  }

  // The timeout ends a wait long before the default host timeout would.
  static void OnHosts(int hosts, const std::function<void(Job&, int)>& body) {
    faults::OnRanks({.ranks = hosts, .hosts = hosts}, [&](int rank) {
      ASSERT_OK_AND_ASSIGN(Job job,
                           Job::Join({.timeout = absl::Seconds(20),
                                      .host_timeout = absl::Seconds(3)}));
      body(job, rank);
    });
  }
};

absl::Status Trade(Group& world, int peer, int message) {
  PCOMM_RETURN_IF_ERROR(Send(world, Rank(peer), Tag(), Pattern(message, 1)));
  return ReceivePattern(world, Rank(peer), Tag(), message, 1);
}

TEST_F(LostHostTest, APartitionFailsBothSidesAndTheOthersGoOn) {
  OnHosts(3, [](Job& job, int rank) {
    Group& world = job.world();
    if (rank == 2) {
      for (const int peer : {0, 1}) EXPECT_OK(Trade(world, peer, 1));
    } else {
      ASSERT_OK(Trade(world, 1 - rank, 0));
      if (rank == 0) {
        ASSERT_OK(Trade(world, 1, 0));
        PartFrom(1);
      } else {
        ASSERT_OK(Trade(world, 0, 0));
      }
      const absl::Time start = absl::Now();
      EXPECT_FAILS(Receive<Word>(world, Rank(1 - rank), Tag()), kUnavailable,
                   "has failed");
      absl::PrintF("rank %d noticed after %v\n", rank, absl::Now() - start);
      EXPECT_OK(Trade(world, 2, 1));
    }
    // A message across the wall may count as lost.
    std::move(job).Leave().IgnoreError();
  });
}

TEST_F(LostHostTest, AHostThatIsLostBeforeAnyContactIsAnErrorToo) {
  OnHosts(3, [](Job& job, int rank) {
    Group& world = job.world();
    if (rank == 0) {
      PartFrom(1);
      EXPECT_FAILS(Receive<Word>(world, Rank(1), Tag()), kUnavailable,
                   "10.0.0.2", "PCOMM_HOST_TIMEOUT");
    } else if (rank == 2) {
      EXPECT_OK(Trade(world, 0, 0));
    }
    EXPECT_OK(Trade(world, rank == 2 ? 1 : 2, 0));
    EXPECT_OK(std::move(job).Leave());
  });
}

// With these host timeouts, a call that waited for the lost host would outlast
// the test's bound many times over.
TEST_F(LostHostTest, TheFirstContactWithALostHostBlocksNoCall) {
  for (const absl::Duration host_timeout :
       {absl::Minutes(2), absl::InfiniteDuration()}) {
    faults::OnRanks({.ranks = 3, .hosts = 3}, [&](int rank) {
      ASSERT_OK_AND_ASSIGN(Job job, Job::Join({.timeout = absl::Minutes(1),
                                               .host_timeout = host_timeout}));
      Group& world = job.world();
      if (rank != 0) {
        // Rank 1 stays until rank 2 has heard from rank 0.
        if (rank == 2) {
          EXPECT_OK(Trade(world, 0, 0));
        }
        EXPECT_OK(Trade(world, 3 - rank, 0));
        EXPECT_OK(std::move(job).Leave());
        return;
      }
      PartFrom(1);
      const absl::Time start = absl::Now();
      const WaitOptions briefly = {.timeout = absl::Milliseconds(20)};
      EXPECT_FAILS(Receive<Word>(world, Rank(1), Tag(), briefly),
                   kDeadlineExceeded);
      ASSERT_OK_AND_ASSIGN(
          auto out, world.OpenSender<Word>(Rank(1), "x", {.capacity = 1}));
      EXPECT_FAILS(out.Flush(briefly), kDeadlineExceeded);
      EXPECT_OK(Trade(world, 2, 0));
      // Leaving drops the link that is still connecting.
      std::move(job).Leave({.timeout = absl::Milliseconds(100)}).IgnoreError();
      EXPECT_LT(absl::Now() - start, absl::Seconds(30));
    });
  }
}

// The first SYN is lost, and the kernel repeats it after a second. Rank 1 calls
// back meanwhile, so rank 0 also gets a key before it has an endpoint.
TEST_F(LostHostTest, WhatIsSentWhileALinkConnectsArrivesInOrder) {
  faults::OnRanks({.ranks = 2, .hosts = 2}, [](int rank) {
    ASSERT_OK_AND_ASSIGN(Job job, Job::Join({.transport = Transport::kUcxPut,
                                             .timeout = absl::Minutes(1)}));
    Group& world = job.world();
    const Rank peer(1 - rank);
    if (rank == 0) {
      Administer(absl::StrCat(
          kNft,
          " 'add table ip wall; add chain ip wall out { type filter hook "
          "output priority 0; }; add rule ip wall out tcp flags == syn drop'"));
    }
    ASSERT_OK_AND_ASSIGN(auto out,
                         world.OpenSender<Word>(peer, "x", {.capacity = 100}));
    ASSERT_OK_AND_ASSIGN(auto in, world.OpenReceiver<Word>(peer, "x"));
    if (rank == 0) {
      Administer(absl::StrCat(kNft, " delete table ip wall"));
    }
    for (int i = 0; i < 3; ++i) {
      ASSERT_OK(Send(world, peer, Tag(), Pattern(i, 1)));
    }
    ASSERT_OK(SendPattern(out, rank, 100));
    for (int i = 0; i < 3; ++i) {
      EXPECT_OK(ReceivePattern(world, peer, Tag(), i, 1));
    }
    EXPECT_OK(ReceivePattern(in, peer.value(), 100));
    EXPECT_OK(std::move(job).Leave());
  });
}

TEST_F(LostHostTest, ARankThatIsStoppedWithFullSocketsIsNotLost) {
  OnHosts(2, [](Job& job, int rank) {
    constexpr size_t kCount = 4 << 20;
    Group& world = job.world();
    if (rank == 1) {
      ASSERT_OK_AND_ASSIGN(auto in, world.OpenReceiver<Word>(Rank(0), "x"));
      ASSERT_OK(Trade(world, 0, 0));
      ASSERT_OK(Send(world, Rank(0), Tag(1), std::vector{getpid()}));
      EXPECT_OK(ReceivePattern(in, 0, kCount));
    } else {
      ASSERT_OK_AND_ASSIGN(auto out, world.OpenSender<Word>(
                                         Rank(1), "x", {kCount, /*depth=*/1}));
      ASSERT_OK(out.Flush());
      ASSERT_OK(Trade(world, 1, 0));
      ASSERT_OK_AND_ASSIGN(const auto pid,
                           Receive<pid_t>(world, Rank(1), Tag(1)));
      kill(pid.span()[0], SIGSTOP);
      EXPECT_OK(SendPattern(out, 0, kCount));
      EXPECT_FAILS(out.Reserve({.timeout = absl::Seconds(4)}),
                   kDeadlineExceeded);
      kill(pid.span()[0], SIGCONT);
      EXPECT_OK(std::move(out).Close());
    }
    EXPECT_OK(std::move(job).Leave());
  });
}

TEST_F(LostHostTest, AForkedChildDoesNotHideItsParentsEnd) {
  OnHosts(2, [](Job& job, int rank) {
    ASSERT_OK(Trade(job.world(), 1 - rank, 0));
    if (rank == 0) {
      EXPECT_FAILS(Receive<Word>(job.world(), Rank(1), Tag()), kUnavailable,
                   "rank 1 has failed");
      return;
    }
    ASSERT_OK(job.Flush());
    if (fork() != 0) _exit(0);
    // Until the launcher ends it.
    while (true) pause();
  });
}

TEST_F(LostHostTest, AnAddressThatEveryHostHasIsAvoidedOrNamed) {
  faults::OnRanks({.ranks = 2, .hosts = 2}, [](int) {
    Administer(
        absl::StrCat("for step in 'link add a0 type veth peer a1' 'link set a0 "
                     "up' 'link set "
                     "a1 up' 'address add 172.17.0.1/16 dev a0'; do ",
                     kIp, " $step || exit; done"));
    if (const absl::Status visited = faults::Visit(); !visited.ok()) {
      EXPECT_FAILS(visited, kUnavailable, "the same address on a0",
                   "UCX_NET_DEVICES=eth0");
    }
    setenv("UCX_NET_DEVICES", "eth0", /*replace=*/1);
    EXPECT_OK(faults::Visit());
  });
}

class LifelinesTest : public ::testing::Test {
 protected:
  using Lifelines = internal::Lifelines;

  static std::unique_ptr<Lifelines> Create(int rank, uint64_t secret = 7) {
    return Lifelines::Create({rank, 2, secret, true, absl::Seconds(3)}).value();
  }

  static bool Breaks(Lifelines& lifelines) {
    bool broken = false;
    lifelines.Poll(
        [&](int, const absl::Status& status) { broken |= !status.ok(); });
    return broken;
  }
};

TEST_F(LifelinesTest, StrangersAreDroppedAndStallNobody) {
  const auto own = Create(0);
  const auto peer = Create(1);
  const auto stale = Create(1, /*secret=*/8);
  ASSERT_OK(stale->Connect(0, own->Address()));
  ASSERT_OK(peer->Connect(0, own->Address()));
  while (!Breaks(*stale)) EXPECT_FALSE(Breaks(*own));
  while (own->listener().Peers().empty()) {
    ASSERT_FALSE(Breaks(*peer) || Breaks(*own));
  }
  own->Close(1);
  while (!Breaks(*peer)) EXPECT_FALSE(Breaks(*own));
  peer->Close(0);
  EXPECT_FAILS(peer->Connect(0, "x"), kDataLoss);
}

TEST_F(LifelinesTest, APeerThatWasGivenUpBeforeItConnectsLearnsSo) {
  const auto own = Create(0);
  const auto peer = Create(1);
  own->Close(1);
  ASSERT_OK(peer->Connect(0, own->Address()));
  while (!Breaks(*peer)) EXPECT_FALSE(Breaks(*own));
}

}  // namespace
}  // namespace pcomm::suite
