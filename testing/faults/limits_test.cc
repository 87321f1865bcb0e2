// A machine that is short of something.

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/config.h"
#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "pcomm/base/record_socket.h"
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

// Rank 1 has `spare` descriptors when it first talks to rank 0, which lives on.
// If it `accepts`, rank 0 has begun to connect before rank 1 makes its call.
void RunOutAtFirstContact(Transport transport, bool accepts, int spare) {
  SCOPED_TRACE(absl::StrCat("transport ", static_cast<int>(transport), ", ",
                            accepts ? "accepting" : "connecting", ", ", spare,
                            " descriptors to spare"));
  // The ranks keep in step through shared memory, which needs no descriptor.
  enum Step { kStarted, kShort, kConnecting, kDone };
  void* const page = mmap(nullptr, sizeof(int), PROT_READ | PROT_WRITE,
                          MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(page, MAP_FAILED);
  const std::atomic_ref<int> step(*static_cast<int*>(page));
  const auto await = [&](Step wanted) {
    while (step < wanted) usleep(200);
  };
  OnRanks({.ranks = 2}, [&](int rank) {
    ASSERT_OK_AND_ASSIGN(Job job, Job::Join({.transport = transport,
                                             .timeout = absl::Minutes(1)}));
    Group& world = job.world();
    if (rank == 0) {
      await(kShort);
      const WaitOptions briefly = {.timeout = absl::Milliseconds(2)};
      const Rank peer(accepts ? 1 : 0);
      Receive<int>(world, peer, Tag(1), briefly).IgnoreError();
      step = kConnecting;
      while (step != kDone) {
        if (Receive<int>(world, kAnyRank, Tag(), briefly).ok()) {
          Send(world, Rank(1), Tag(), std::array{1}).IgnoreError();
        }
        usleep(200);
      }
      return;
    }
    LeaveDescriptors(spare);
    step = kShort;
    await(kConnecting);
    absl::Status status = Send(world, Rank(0), Tag(), std::array{1});
    if (status.ok()) status = Receive<int>(world, Rank(0), Tag()).status();
    step = kDone;
    if (spare == 0 || !status.ok()) {
      EXPECT_FAILS(status, kResourceExhausted, "ulimit -n");
    }
  });
  munmap(page, sizeof(int));
}

TEST(LimitsTest, ARankThatRunsOutOfDescriptorsDoesNotBlameItsPeer) {
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
  GTEST_SKIP() << "UBSan needs descriptors of its own to check a virtual call";
#endif
  for (const Transport transport : {Transport::kShm, Transport::kUcx}) {
    for (const bool accepts : {false, true}) {
      for (int spare = 0; spare < 6 && !HasFailure(); ++spare) {
        RunOutAtFirstContact(transport, accepts, spare);
      }
    }
  }
}

TEST(LimitsTest, AJoinWithTooFewDescriptorsForUcxNamesTheLimit) {
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
  GTEST_SKIP() << "UBSan needs descriptors of its own to check a virtual call";
#endif
  for (int spare = 8; spare <= 32 && !HasFailure(); spare += 4) {
    SCOPED_TRACE(absl::StrCat(spare, " descriptors to spare"));
    OnRanks({.ranks = 2}, [&](int rank) {
      if (rank == 1) LeaveDescriptors(spare);
      const auto job = Job::Join({.transport = Transport::kUcx});
      if (spare == 8 || !job.ok()) {
        EXPECT_FAILS(job, kResourceExhausted, "ulimit -n");
      }
    });
  }
}

// Gives up root's exemption from the bound on descriptors in flight.
void DropPrivileges() {
  __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> none = {};
  ASSERT_EQ(syscall(SYS_capset, &header, none.data()), 0);
}

void MeetEveryRank(Job job) {
  std::vector<int> out(job.world().size(), 1);
  std::vector<int> in(out.size());
  ASSERT_OK(AllToAll(job.world(), out, in));
  EXPECT_EQ(in, out);
  EXPECT_OK(std::move(job).Leave());
}

TEST(LimitsTest, JoinRaisesASoftLimitThatThePeersWouldExceed) {
  for (const Transport transport : {Transport::kShm, Transport::kUcx}) {
    OnRanks({.ranks = 12}, [&](int) {
      LeaveDescriptors(24);
      ASSERT_OK_AND_ASSIGN(Job job, Job::Join({.transport = transport}));
      MeetEveryRank(std::move(job));
    });
  }
}

TEST(LimitsTest, JoinNamesAHardLimitThatThePeersMayExceed) {
  OnRanks({.ranks = 20}, [](int rank) {
    const rlimit limit = {64, 64};
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
    ::testing::internal::CaptureStderr();
    const absl::StatusOr<Job> job = Job::Join();
    const std::string errors = ::testing::internal::GetCapturedStderr();
    EXPECT_OK(job);
    EXPECT_EQ(errors.find("`ulimit -Hn`") != std::string::npos, rank == 0)
        << errors;
  });
}

TEST(LimitsTest, AFirstContactWaitsWhileTooManyDescriptorsAreInFlight) {
  OnRanks({.ranks = 2}, [](int) {
    ASSERT_OK_AND_ASSIGN(Job job, Job::Join({.timeout = absl::Minutes(1)}));
    DropPrivileges();
    LeaveDescriptors(40);
    std::array<int, 2> ends = {};
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()),
              0);
    internal::RecordSocket hoard(1, internal::Descriptor(ends[0]));
    while (!hoard.has_backlog()) {
      std::vector<internal::Descriptor> one;
      one.emplace_back(open("/dev/null", O_RDONLY));
      hoard.Queue("", std::move(one));
      ASSERT_OK(hoard.Write());
    }
    ASSERT_TRUE(hoard.awaits_descriptor_quota());
    const Rank peer(1 - job.world().rank().value());
    EXPECT_FAILS(Receive<int>(job.world(), peer, Tag(),
                              {.timeout = absl::Milliseconds(50)}),
                 kDeadlineExceeded);
    close(ends[1]);
    MeetEveryRank(std::move(job));
  });
}

TEST(LimitsTest, UcxLogsToStandardErrorWhoeverHasLoadedIt) {
  for (const bool preloaded : {false, true}) {
    OnRanks({.ranks = 2}, [&](int) {
      if (preloaded) {
        ASSERT_NE(dlopen("libucp.so.0", RTLD_NOW), nullptr);
      }
      // UCX warns of a device that does not exist.
      setenv("UCX_NET_DEVICES", "lo,absent", /*replace=*/1);
      ::testing::internal::CaptureStdout();
      ::testing::internal::CaptureStderr();
      const absl::Status visited = Visit({.transport = Transport::kUcx});
      const std::string errors = ::testing::internal::GetCapturedStderr();
      EXPECT_EQ(::testing::internal::GetCapturedStdout(), "");
      EXPECT_NE(errors.find("absent"), std::string::npos) << errors;
      EXPECT_OK(visited);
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
