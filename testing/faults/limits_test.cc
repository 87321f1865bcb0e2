// A machine that is short of something.

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <sstream>
#include <string>
#include <vector>

#include "absl/base/config.h"
#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "pcomm/base/system_limits.h"
#include "pcomm/pcomm.h"
#include "testing/faults/ranks.h"
#include "testing/suite/matchers.h"

namespace pcomm::faults {
namespace {

void SetLimit(int resource, rlim_t most) {
  rlimit limit = {};
  ASSERT_EQ(getrlimit(resource, &limit), 0);
  limit.rlim_cur = most;
  ASSERT_EQ(setrlimit(resource, &limit), 0);
}

TEST(LimitsTest, AChannelOverTheFileSizeLimitIsRefusedAndSmallerOnesWork) {
  OnRanks({.ranks = 2}, [](int rank) {
    SetLimit(RLIMIT_FSIZE, 1 << 20);
    ASSERT_OK_AND_ASSIGN(Job job, Job::Join());
    EXPECT_FAILS(job.world().OpenSender<char>(Rank(1 - rank), "large",
                                              {.capacity = 1 << 20}),
                 kResourceExhausted, "2162688 bytes", "1048576", "ulimit -f");
    EXPECT_OK(Greet(job.world()));
    EXPECT_OK(std::move(job).Leave());
  });
}

TEST(LimitsTest, OneRanksFileSizeLimitOfZeroFailsTheJoinOfAll) {
  OnRanks({.ranks = 2}, [](int rank) {
    if (rank == 1) SetLimit(RLIMIT_FSIZE, 0);
    EXPECT_FAILS(Job::Join(), kResourceExhausted, "rank 1", "ulimit -f");
  });
}

TEST(LimitsTest, AChannelLargerThanTheMachinesMemoryIsRefusedAndOthersWork) {
  const size_t memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  if (memory > size_t{400} << 30) {
    GTEST_SKIP() << "the largest channel would fit";
  }
  for (const Transport transport : {Transport::kShm, Transport::kUcx}) {
    OnRanks({.ranks = 2}, [&](int rank) {
      ASSERT_OK_AND_ASSIGN(Job job, Job::Join({.transport = transport,
                                               .memory_budget = 4 * memory}));
      EXPECT_FAILS(job.world().OpenSender<char>(Rank(1 - rank), "huge",
                                                {.capacity = memory}),
                   kResourceExhausted, "bytes are needed", "available");
      EXPECT_OK(Greet(job.world()));
      EXPECT_OK(std::move(job).Leave());
    });
  }
}

size_t ResidentBytes() {
  size_t pages = 0;
  std::istringstream(internal::ReadSmallFile("/proc/self/statm")) >> pages >>
      pages;
  return pages * getpagesize();
}

TEST(LimitsTest, FreedRegionsGoBackToTheSystemThoughSmallOnesOutliveThem) {
#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
  GTEST_SKIP() << "the sanitizer's own memory would be counted";
#endif
  for (const Transport transport : {Transport::kShm, Transport::kUcx}) {
    OnRanks({.ranks = 1}, [&](int) {
      ASSERT_OK_AND_ASSIGN(Job job, Job::Join({.transport = transport}));
      const size_t before = ResidentBytes();
      std::vector<Region<char>> results;
      for (size_t step = 0; step < 10; ++step) {
        const size_t small = 4096 + 128 * step;
        ASSERT_OK_AND_ASSIGN(const auto work,
                             Region<char>::Allocate(
                                 job.world(), ((8 + 2 * step) << 20) - small));
        ASSERT_OK_AND_ASSIGN(auto result,
                             Region<char>::Allocate(job.world(), small));
        results.push_back(std::move(result));
      }
      // Of 170 MiB in all, the cache and the last work buffer may be left.
      EXPECT_LT(ResidentBytes(), before + (size_t{70} << 20));
    });
  }
}

// Lets this process open `spare` more descriptors.
void LeaveDescriptors(int spare) {
  int limit = 0;
  while (fcntl(limit, F_GETFD) >= 0 || spare-- > 0) ++limit;
  SetLimit(RLIMIT_NOFILE, limit);
}

TEST(LimitsTest, WhereverDescriptorsRunOutTheErrorNamesTheLimit) {
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
  GTEST_SKIP() << "UBSan needs descriptors of its own to check a virtual call";
#endif
  constexpr int kEnough = 20;
  // With none, a rank could not tell even the launcher.
  for (int spare = 1; spare <= kEnough && !HasFailure(); ++spare) {
    SCOPED_TRACE(absl::StrCat(spare, " descriptors to spare"));
    OnRanks({.ranks = 2}, [&](int rank) {
      if (rank == 1) LeaveDescriptors(spare);
      const absl::Status status = Visit();
      if (spare == kEnough) {
        EXPECT_OK(status);
      } else if (rank == 0) {
        EXPECT_FALSE(absl::IsDeadlineExceeded(status)) << status;
      } else if (spare < 4 || !status.ok()) {
        EXPECT_FAILS(status, kResourceExhausted, "the limit of", "ulimit -n");
      }
    });
  }
}

TEST(LimitsTest, ATemporaryFolderOf300CharactersWorks) {
  std::string folder = ::testing::TempDir();
  while (folder.size() < 300) {
    folder += std::string(100, 'd') + "/";
    ASSERT_EQ(mkdir(folder.c_str(), 0700), 0);
  }
  // In a process of its own, so that the launcher has that folder too.
  OnRanks({.ranks = 1, .environment = {{"TMPDIR", folder}}}, [](int) {
    for (const int hosts : {0, 2}) {
      OnRanks({.ranks = 2, .hosts = hosts}, [](int) { EXPECT_OK(Visit()); });
    }
  });
}

ptrdiff_t CountMappings() {
  return std::ranges::count(internal::ReadSmallFile("/proc/self/maps"), '\n');
}

TEST(LimitsTest, TenThousandIdleChannelsHoldNoDescriptorOrMappingEach) {
  static constexpr int kChannels = 10'000;
  for (const Transport transport : {Transport::kShm, Transport::kUcx}) {
    OnRanks({.ranks = 2}, [&](int rank) {
      ASSERT_OK_AND_ASSIGN(Job job, Job::Join({.transport = transport}));
      Group& world = job.world();
      const size_t descriptors = OpenDescriptors().size();
      const ptrdiff_t mappings = CountMappings();
      std::vector<Sender<int>> senders;
      std::vector<Receiver<int>> receivers;
      for (int i = 0; i < kChannels; ++i) {
        const std::string name = absl::StrCat(i);
        if (rank == 0) {
          ASSERT_OK_AND_ASSIGN(
              auto end, world.OpenSender<int>(Rank(1), name, {.capacity = 1}));
          senders.push_back(std::move(end));
        } else {
          ASSERT_OK_AND_ASSIGN(auto end,
                               world.OpenReceiver<int>(Rank(0), name));
          receivers.push_back(std::move(end));
        }
      }
      ASSERT_OK(Greet(world));  // It follows every request to open.
      EXPECT_LT(OpenDescriptors().size(), descriptors + kChannels / 100);
      EXPECT_LT(CountMappings(), mappings + kChannels / 20);

      for (int i = 0; i < kChannels; ++i) {
        if (rank == 0) {
          ASSERT_OK(senders[i].Send({&i, 1}));
        } else {
          ASSERT_OK_AND_ASSIGN(const Message<int> in, receivers[i].Receive());
          ASSERT_EQ(in.span()[0], i);
        }
      }
      EXPECT_OK(std::move(job).Leave());
    });
  }
}

}  // namespace
}  // namespace pcomm::faults
