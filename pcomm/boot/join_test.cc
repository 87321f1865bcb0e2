#include <sys/socket.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "gtest/gtest.h"
#include "pcomm/base/system_limits.h"
#include "pcomm/base/wire.h"
#include "pcomm/boot/rank_info.h"
#include "pcomm/pcomm.h"
#include "testing/faults/ranks.h"
#include "testing/suite/matchers.h"

namespace pcomm::internal {
namespace {

using faults::OnRanks;

TEST(JoinTest, RanksThatDisagreeOnTheTransportAllSaySo) {
  OnRanks({.ranks = 3}, [](int rank) {
    if (rank == 2) setenv("PCOMM_TRANSPORT", "ucx", 1);
    EXPECT_FAILS(Job::Join(), kInvalidArgument, "rank 0 has auto",
                 "rank 2 has ucx");
  });
}

TEST(JoinTest, RanksThatDisagreeOnTheUcxSegmentSizeAllSaySo) {
  OnRanks({.ranks = 2}, [](int rank) {
    if (rank == 1) setenv("UCX_TCP_RX_SEG_SIZE", "512k", 1);
    EXPECT_FAILS(Job::Join({.transport = Transport::kUcx}), kInvalidArgument,
                 "UCX_TCP_RX_SEG_SIZE=512k", "UCX_TCP_RX_SEG_SIZE=256k");
  });
}

TEST(JoinTest, OneRanksErrorReachesAllAndTheNextJoinWorks) {
  OnRanks({.ranks = 2}, [](int rank) {
    if (rank == 1) setenv("PCOMM_TIMEOUTS", "1", 1);
    EXPECT_FAILS(Job::Join(), kInvalidArgument, "rank 1", "'PCOMM_TIMEOUTS'");
    unsetenv("PCOMM_TIMEOUTS");
    EXPECT_OK(faults::Visit());
  });
}

TEST(JoinTest, SharedMemoryCannotBeForcedAcrossHosts) {
  OnRanks({.ranks = 2, .hosts = 2}, [](int) {
    EXPECT_FAILS(Job::Join({.transport = Transport::kShm}), kInvalidArgument,
                 "only 1 of the 2 ranks");
  });
}

TEST(JoinTest, AMissingOldOrForeignUcxOnOneRankIsNamedOnAll) {
  const struct {
    const char* library;
    const char* cause;
  } cases[] = {{"/absent/libucp.so.0", "cannot be loaded (/absent/"},
               {"pcomm/boot/libold_ucx.so", "is UCX 1.13"},
               {"libm.so.6", "lacks uc"}};
  for (const auto& each : cases) {
    OnRanks({.ranks = 2}, [&](int rank) {
      if (rank == 1) setenv("PCOMM_UCX_LIBRARY", each.library, 1);
      EXPECT_FAILS(Job::Join({.transport = Transport::kUcx}),
                   kFailedPrecondition, "rank 1", each.cause,
                   "UCX 1.19 or later", "PCOMM_UCX_LIBRARY");
    });
  }
}

ptrdiff_t CountNetworkSockets() {
  return std::ranges::count_if(faults::OpenDescriptors(), [](int fd) {
    int domain = 0;
    socklen_t size = sizeof domain;
    return getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &size) == 0 &&
           domain != AF_UNIX;
  });
}

TEST(JoinTest, OnlyAJobThatSpansHostsLoadsUcxAndOpensPorts) {
  for (const int hosts : {0, 2}) {
    OnRanks({.ranks = 2, .hosts = hosts}, [&](int) {
      const ptrdiff_t inherited = CountNetworkSockets();
      ASSERT_OK_AND_ASSIGN(Job job, Job::Join());
      ASSERT_OK(faults::Greet(job.world()));
      EXPECT_EQ(absl::StrContains(ReadSmallFile("/proc/self/maps"), "libucp"),
                hosts == 2);
      EXPECT_EQ(CountNetworkSockets() > inherited, hosts == 2);
      EXPECT_OK(std::move(job).Leave());
    });
  }
}

absl::Status Repeat(std::span<const std::byte> mine, std::span<std::byte> all) {
  for (size_t i = 0; i < all.size(); ++i) all[i] = mine[i % mine.size()];
  return absl::OkStatus();
}

TEST(JoinTest, ABadBootstrapIsNamed) {
  const auto join = [](const Bootstrap& bootstrap) {
    return Job::Join({.bootstrap = bootstrap});
  };
  EXPECT_OK(join({0, 1, Repeat}));
  EXPECT_FAILS(join({0, 1, nullptr}), kInvalidArgument, "needs an all_gather");
  EXPECT_FAILS(join({2, 2, Repeat}), kInvalidArgument, "rank 2 and size 2");
  EXPECT_FAILS(join({-1, 2, Repeat}), kInvalidArgument, "rank -1");
  EXPECT_FAILS(join({0, 2, Repeat}), kInvalidArgument, "rank 1's bytes");
  EXPECT_FAILS(
      join(
          {0, 2, [](auto, auto) { return absl::AbortedError("MPI is down"); }}),
      kAborted, "rank 0, joining", "MPI is down");
}

TEST(RankInfoTest, AnotherVersionIsNamedWhateverFollowsIt) {
  const RankInfo own = OwnRankInfo({}, "socket");
  const std::string info = ToWire(own);
  const auto read = [&](const std::string& other) {
    return ReadRankInfos(std::vector{info, other}, 0);
  };
  EXPECT_OK(read(info));
  EXPECT_FAILS(read(ToWire(own.version + 1) + "?"), kFailedPrecondition,
               "rank 1 speaks protocol");
  EXPECT_FAILS(read(info + "?"), kDataLoss, "rank 1's RankInfo");
}

}  // namespace
}  // namespace pcomm::internal
