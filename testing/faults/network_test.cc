// Networks as clusters have them. Each rank is a host, and reshapes its own.

#include <array>
#include <cstdlib>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "gtest/gtest.h"
#include "pcomm/pcomm.h"
#include "testing/faults/firewall.h"
#include "testing/faults/ranks.h"
#include "testing/suite/matchers.h"

namespace pcomm::faults {
namespace {

constexpr absl::Duration kShortestHostTimeout = absl::Seconds(2);

class NetworkTest : public ::testing::Test {
 protected:
  void SetUp() override {
    const absl::Status works = CheckFirewallsWork();
    if (!works.ok()) GTEST_SKIP() << works;
  }

  // In `commands`, which are lines for `ip`, N stands for the host's number.
  static void OnTwoHosts(int rails, std::string_view commands,
                         const std::function<void(int rank)>& body) {
    OnRanks({.ranks = 2, .hosts = 2, .rails = rails}, [&](int rank) {
      const std::string own =
          absl::StrReplaceAll(commands, {{"N", absl::StrCat(rank + 1)}});
      Administer(absl::StrCat("echo '", own, "' | ", kIp, " -batch -"));
      body(rank);
    });
  }

  static void Filter(std::string_view rules) {
    Administer(absl::StrCat(
        kNft,
        " 'add table inet wall; add chain inet wall in { type filter hook "
        "input priority 0; }; add rule inet wall in ",
        rules, "'"));
  }

  // Joins with the shortest host timeout, and waits for `time` in vain.
  static absl::Status Idle(absl::Duration time,
                           const std::function<void()>& after_greeting) {
    PCOMM_ASSIGN_OR_RETURN(Job job,
                           Job::Join({.timeout = absl::Minutes(1),
                                      .host_timeout = kShortestHostTimeout}));
    Group& world = job.world();
    const Rank peer(1 - world.rank().value());
    PCOMM_RETURN_IF_ERROR(Greet(world));
    PCOMM_RETURN_IF_ERROR(Barrier(world));
    after_greeting();
    absl::Status waited =
        Receive<int>(world, peer, Tag(), {.timeout = time}).status();
    if (!absl::IsDeadlineExceeded(waited)) return waited;
    PCOMM_RETURN_IF_ERROR(Barrier(world));
    return std::move(job).Leave();
  }
};

TEST_F(NetworkTest, Ipv6WorksBesideAnIpv4AddressThatLeadsNowhere) {
  OnTwoHosts(1,
             "address flush dev eth0 scope global\n"
             "address add fd00::N/64 dev eth0 nodad\n"
             "link add docker0 up type bridge\n"
             "address add 172.17.0.1/16 dev docker0",
             [](int) { EXPECT_OK(Visit()); });
}

TEST_F(NetworkTest, AHostWhoseOnlyAddressIsOnABridgeWorks) {
  OnTwoHosts(1,
             "address flush dev eth0 scope global\n"
             "link add br0 up type bridge\n"
             "link set eth0 master br0\n"
             "address add 10.0.0.N/16 dev br0",
             [](int) {
               // The kernel may take a second to notice the bridge's carrier.
               Administer(absl::StrCat("until ", kIp,
                                       " link show br0 | grep -q 'state UP'; "
                                       "do sleep 0.02; done"));
               EXPECT_OK(Visit());
               setenv("UCX_NET_DEVICES", "br0", /*replace=*/1);
               EXPECT_OK(Visit());
             });
}

TEST_F(NetworkTest, TheAddressThatWorksMayBeTheLastOfMany) {
  std::string commands = "address flush dev eth0 scope global\n";
  for (int i = 0; i < 20; ++i) {
    absl::StrAppend(&commands, "link add a", i, " up type veth peer name b", i,
                    "\naddress add 172.2N.", i, ".1/24 dev a", i, "\n");
  }
  // The address moves to a new interface on the same cable, which comes last.
  absl::StrAppend(&commands,
                  "link add last link eth0 up type macvlan\n"
                  "address add 10.0.0.N/16 dev last");
  OnTwoHosts(1, commands, [](int) {
    Administer(absl::StrCat("until ", kIp,
                            " link show last | grep -q 'state UP'; "
                            "do sleep 0.02; done"));
    EXPECT_OK(Visit());
  });
}

TEST_F(NetworkTest, EveryPortCanBeConfined) {
  OnTwoHosts(1, "", [](int) {
    Filter("tcp flags == syn tcp dport != 20000-20009 drop");
    EXPECT_FAILS(Visit({.host_timeout = kShortestHostTimeout}), kUnavailable,
                 "UCX_TCP_PORT_RANGE");
    setenv("UCX_TCP_PORT_RANGE", "20000-20009", /*replace=*/1);
    EXPECT_OK(Visit());
  });
}

// One of the two rails is dead. Whichever UCX prefers, one round meets it.
TEST_F(NetworkTest, ASubnetThatLeadsNowhereIsAvoidedOrTheErrorNamesTheSetting) {
  for (const int dead : {0, 1}) {
    OnTwoHosts(2, "", [&](int) {
      const std::string living = absl::StrCat("eth", 1 - dead);
      Filter(absl::StrCat("iifname eth", dead, " drop"));
      const absl::Status visited =
          Visit({.host_timeout = kShortestHostTimeout});
      if (!visited.ok()) {
        EXPECT_FAILS(visited, kUnavailable, "UCX_NET_DEVICES=" + living);
      }
      setenv("UCX_NET_DEVICES", living.c_str(), /*replace=*/1);
      EXPECT_OK(Visit());
    });
  }
}

TEST_F(NetworkTest, LifelinesShareTheFateOfTheData) {
  for (const bool cuts_data : {false, true}) {
    OnTwoHosts(2, "", [&](int) {
      setenv("UCX_NET_DEVICES", "eth1", /*replace=*/1);
      const absl::Status status =
          Idle(cuts_data ? absl::Minutes(1) : absl::Seconds(2.5), [&] {
            absl::SleepFor(absl::Milliseconds(100));
            Filter(cuts_data ? "iifname eth1 drop" : "iifname eth0 drop");
          });
      if (cuts_data) {
        EXPECT_FAILS(status, kUnavailable, "PCOMM_HOST_TIMEOUT");
      } else {
        EXPECT_OK(status);
      }
    });
  }
}

TEST_F(NetworkTest, APeerThatRunsButThatUcxCannotReachIsAnError) {
  OnTwoHosts(1, "", [](int) {
    // The lifeline takes the highest port, and UCX one of the others.
    setenv("UCX_TCP_PORT_RANGE", "20000-20009", /*replace=*/1);
    Filter("tcp flags == syn tcp dport 20000-20008 drop");
    EXPECT_FAILS(Visit({.host_timeout = kShortestHostTimeout}), kUnavailable,
                 "UCX_NET_DEVICES");
  });
}

TEST_F(NetworkTest, EveryThirdPacketMayBeLostAtTheShortestHostTimeout) {
  OnTwoHosts(1, "", [](int rank) {
    EXPECT_OK(Idle(absl::Seconds(4), [&] {
      if (rank == 0) Filter("iifname eth0 numgen inc mod 3 0 drop");
    }));
  });
}

// tools/soak runs it.
TEST_F(NetworkTest, DISABLED_TenMinutesOfPacketLossFailNoHost) {
  constexpr int kHosts = 4;
  OnRanks({.ranks = kHosts, .hosts = kHosts}, [](int rank) {
    Filter("iifname eth0 numgen random mod 100 0 drop");
    ASSERT_OK_AND_ASSIGN(Job job,
                         Job::Join({.timeout = absl::Minutes(1),
                                    .host_timeout = kShortestHostTimeout}));
    for (int second = 0; second < 600; second += 3) {
      // Every pair talks, and then some ranks wait while the others compute.
      std::array<int, kHosts> out = {};
      std::array<int, kHosts> in = {};
      ASSERT_OK(AllToAll(job.world(), out, in));
      if (rank == second / 3 % kHosts) absl::SleepFor(absl::Seconds(3));
    }
    EXPECT_OK(std::move(job).Leave());
  });
}

}  // namespace
}  // namespace pcomm::faults
