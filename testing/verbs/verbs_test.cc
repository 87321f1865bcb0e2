// Each of two ranks runs all of these, on a host with two cards:
//
//   tools/softroce --rails 2 -n 2 bazel-bin/testing/verbs/verbs_test
//
// The suite `Slow` is left to tools/soak.

#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstddef>
#include <cstdlib>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "gtest/gtest.h"
#include "pcomm/pcomm.h"
#include "testing/suite/matchers.h"
#include "testing/suite/pattern.h"
#include "testing/suite/rig.h"

namespace pcomm::suite {
namespace {

// No wait takes this long unless the test has failed.
constexpr absl::Duration kPatience = absl::Minutes(3);

void Shell(const std::string& command) {
  // NOLINTNEXTLINE(bugprone-command-processor): only tests give commands.
  ASSERT_EQ(std::system(command.c_str()), 0) << command;
}

// Takes away root's exemption from `ulimit -l`, or gives it back.
void SetExemptFromLockLimit(bool exempt) {
  __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> rights = {};
  ASSERT_EQ(syscall(SYS_capget, &header, rights.data()), 0);
  rights[0].effective &= ~(1U << CAP_IPC_LOCK);
  rights[0].effective |= exempt ? 1U << CAP_IPC_LOCK : 0;
  ASSERT_EQ(syscall(SYS_capset, &header, rights.data()), 0);
}

void LimitLockedMemory(rlim_t bytes) {
  const rlimit limit = {bytes, RLIM_INFINITY};
  ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
  SetExemptFromLockLimit(bytes == RLIM_INFINITY);
}

Rank PeerIn(const Group& world) { return Rank(1 - world.rank().value()); }

// Sends `messages` of `count` words each way, all before any is received.
void Trade(Group& world, size_t count, int messages = 3) {
  SCOPED_TRACE(absl::StrCat(messages, " messages of ", count, " words"));
  const Rank peer = PeerIn(world);
  ASSERT_OK_AND_ASSIGN(auto out,
                       world.OpenSender<Word>(peer, "x", {count, messages}));
  ASSERT_OK_AND_ASSIGN(auto in, world.OpenReceiver<Word>(peer, "x"));
  ASSERT_OK(out.Flush());
  for (int i = 0; i < messages; ++i) ASSERT_OK(SendPattern(out, i, count));
  for (int i = 0; i < messages; ++i) ASSERT_OK(ReceivePattern(in, i, count));
  ASSERT_OK(std::move(out).Close());
  EXPECT_FAILS(in.Receive(), kOutOfRange);
}

class Verbs : public ::testing::Test {
 protected:
  void SetUp() override { Set("UCX_NET_DEVICES", "rxe0:1"); }

  void TearDown() override {
    LimitLockedMemory(RLIM_INFINITY);
    for (const auto& [name, value] : old_values_) {
      value ? setenv(name, value->c_str(), /*replace=*/1) : unsetenv(name);
    }
  }

  // Sets a variable until the test's end, or unsets it for a null `value`.
  void Set(const char* name, const char* value) {
    const char* const old = getenv(name);
    old_values_.emplace(
        name, old != nullptr ? std::optional<std::string>(old) : std::nullopt);
    value != nullptr ? setenv(name, value, /*replace=*/1) : unsetenv(name);
  }

  void UseSecondCardBeside(std::string_view device) {
    Set("UCX_NET_DEVICES", absl::StrCat(device, ",rxe1:1").c_str());
    // UCX 1.22 looks for its routes on the interface of the first card that the
    // process has used.
    Set("UCX_IB_ROCE_REACHABILITY_MODE", "local_subnet");
  }

  void UseUcxsOwnQueueSizes() {
    for (const char* name : {"UCX_IB_RX_QUEUE_LEN", "UCX_IB_RX_BUFS_GROW",
                             "UCX_IB_TX_BUFS_GROW"}) {
      Set(name, nullptr);
    }
  }

  // Also checks which carrier the job ends up with, and that it prints nothing.
  static void InJob(std::string_view carrier,
                    const std::function<void(Group&)>& body,
                    JobOptions options = {}) {
    ::testing::internal::CaptureStderr();
    [&] {
      options.timeout = kPatience;
      ASSERT_OK_AND_ASSIGN(Job job, Job::Join(options));
      body(job.world());
      EXPECT_EQ(job.world().CarrierTo(PeerIn(job.world())).value_or("none"),
                carrier);
      EXPECT_OK(std::move(job).Leave());
    }();
    const std::string errors = ::testing::internal::GetCapturedStderr();
    if (getenv("UCX_PROTO_INFO") == nullptr) {
      EXPECT_EQ(errors, "");
    }
    printed = errors;
  }

  static inline std::string printed;

 private:
  std::map<const char*, std::optional<std::string>> old_values_;
};

TEST_F(Verbs, UcxsOwnTableShowsZeroCopyForLargePuts) {
  Set("UCX_PROTO_INFO", "y");
  InJob("ucx-put", [](Group& world) { Trade(world, 10'000); });
  // A table has a heading, and then a row for each range of sizes.
  int tables = 0;
  bool in_puts = false;
  for (const std::string_view line : absl::StrSplit(printed, '\n')) {
    if (absl::StrContains(line, " by ucp_")) {
      in_puts = absl::StrContains(line, "ucp_put");
    } else if (in_puts && absl::StrContains(line, "..inf")) {
      ++tables;
      EXPECT_TRUE(absl::StrContains(line, "1K..inf | zero-copy")) << line;
      EXPECT_TRUE(absl::StrContains(line, "rc_verbs/rxe0:1")) << line;
    }
  }
  EXPECT_GT(tables, 0) << printed;
}

TEST_F(Verbs, PutsOfEverySizeArriveWithEveryDeviceInSight) {
  Set("UCX_NET_DEVICES", nullptr);
  Set("UCX_PROTO_ENABLE", "n");
  InJob("ucx-put", [](Group& world) {
    for (const size_t count : {0, 1, 15, 126, 127, 128, 129, 1100, 140'000}) {
      Trade(world, count);
    }
    // These are more than a send queue holds.
    Trade(world, 1, 400);
    Trade(world, 200, 400);
  });
}

TEST_F(Verbs, BorrowedMemoryGoesByRdmaAsItLiesAlsoAfterMunmap) {
  ASSERT_OK_AND_ASSIGN(Job job, Job::Join({.timeout = kPatience}));
  Group& world = job.world();
  constexpr size_t kCount = 50'000;
  constexpr size_t kBytes = kCount * sizeof(Word);
  constexpr int kMessages = 3;
  Trade(world, 1);
  void* address = nullptr;
  for (int message = 0; message < kMessages; ++message) {
    // Each message lies at the same address, in other pages.
    const int fixed = address == nullptr ? 0 : MAP_FIXED_NOREPLACE;
    address = mmap(address, kBytes, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | fixed, -1, 0);
    ASSERT_NE(address, MAP_FAILED);
    const std::span words(static_cast<Word*>(address), kCount);
    if (world.rank() == Rank(0)) {
      Fill(words, message);
      ASSERT_OK(Send(world, Rank(1), Tag(), words));
    } else {
      ASSERT_OK(ReceiveInto(world, Rank(0), Tag(), words));
      EXPECT_OK(Verify(words, message, kCount));
    }
    ASSERT_EQ(munmap(address, kBytes), 0);
  }

  EXPECT_EQ(Rig::CountsOf(job).got,
            world.rank() == Rank(0) ? 0 : kMessages * kBytes);
  EXPECT_LT(Rig::CountsOf(job).staged, kBytes);
  EXPECT_OK(std::move(job).Leave());
}

TEST_F(Verbs, TwoRailsTakeChunks) {
  UseSecondCardBeside("rxe0:1");
  Set("UCX_MAX_RMA_RAILS", "2");
  InJob("ucx-chunked", [](Group& world) { Trade(world, 40'000); });
}

TEST_F(Verbs, TheUsualLimitOnLockedMemoryGivesTcpOrAClearError) {
  UseUcxsOwnQueueSizes();
  LimitLockedMemory(8 << 20);
  EXPECT_FAILS(Job::Join(), kResourceExhausted, "`ulimit -l` is 8192");
  Set("UCX_NET_DEVICES", nullptr);
  InJob("ucx-chunked", [](Group& world) { Trade(world, 1000); });
}

using Slow = Verbs;

TEST_F(Slow, ALinkGoesOverToChunksWhenLockedMemoryRunsOut) {
  UseUcxsOwnQueueSizes();
  LimitLockedMemory(116 << 20);
  InJob("ucx-chunked", [](Group& world) {
    const Rank peer = PeerIn(world);
    ASSERT_OK_AND_ASSIGN(auto out, world.OpenSender<Word>(peer, "old", {500}));
    ASSERT_OK_AND_ASSIGN(auto in, world.OpenReceiver<Word>(peer, "old"));
    ASSERT_OK(SendPattern(out, 0, 500));
    ASSERT_OK(ReceivePattern(in, 0, 500));
    EXPECT_EQ(world.CarrierTo(peer).value_or("none"), "ucx-put");
    ASSERT_OK(Barrier(world));
    Trade(world, 300'000);
    ASSERT_OK(SendPattern(out, 1, 500));
    ASSERT_OK(ReceivePattern(in, 1, 500));
    ASSERT_OK(Barrier(world));
  });
}

TEST_F(Slow, FramesThatAreLongerThanADatagramArrive) {
  Shell("ip link set eth0 mtu 1500");
  Set("UCX_TLS", "ud");
  InJob("ucx-chunked", [](Group& world) { Trade(world, 1, 500); });
  Shell("ip link set eth0 mtu 9000");
}

TEST_F(Slow, FlushDoesNotWaitForAReceiverThatComputes) {
  InJob("ucx-put", [](Group& world) {
    constexpr int kMessages = 700;

    const Rank peer = PeerIn(world);
    ASSERT_OK_AND_ASSIGN(auto out,
                         world.OpenSender<Word>(peer, "x", {10, kMessages}));
    ASSERT_OK_AND_ASSIGN(auto in, world.OpenReceiver<Word>(peer, "x"));
    ASSERT_OK(out.Flush());
    ASSERT_OK(Barrier(world));
    // The hosts share /run/job. Rank 1 makes no call until the file is there.
    const std::string flushed = "/run/job/flushed";
    if (world.rank() == Rank(0)) {
      for (int i = 0; i < kMessages; ++i) {
        ASSERT_OK(SendPattern(out, i, 10));
        absl::SleepFor(absl::Milliseconds(1));
      }
      EXPECT_OK(out.Flush({.timeout = absl::Seconds(30)}));
      Shell("touch " + flushed);
    } else {
      while (access(flushed.c_str(), F_OK) != 0) usleep(100'000);
      for (int i = 0; i < kMessages; ++i) ASSERT_OK(ReceivePattern(in, i, 10));
    }
    ASSERT_OK(Barrier(world));
  });
}

TEST_F(Slow, AnOutageShorterThanTheHostTimeoutIsSurvived) {
  InJob("ucx-put", [](Group& world) {
    Trade(world, 5000);
    if (world.rank() == Rank(0)) {
      Shell(
          "tc qdisc add dev eth0 root netem loss 100% && "
          "{ (sleep 20; tc qdisc del dev eth0 root) & }");
    }
    Trade(world, 5000);
  });
}

TEST_F(Slow, ACutCableIsNoticedWithinTheHostTimeout) {
  constexpr absl::Duration kHostTimeout = absl::Seconds(10);
  // The lifeline must follow the data to the second cable.
  UseSecondCardBeside("eth0");
  ASSERT_OK_AND_ASSIGN(
      Job job, Job::Join({.timeout = kPatience, .host_timeout = kHostTimeout}));
  Group& world = job.world();
  Trade(world, 5000);
  ASSERT_EQ(world.CarrierTo(PeerIn(world)).value_or("none"), "ucx-put");
  const auto wait = [&](absl::Duration timeout) {
    return Receive<Word>(world, PeerIn(world), Tag(), {.timeout = timeout});
  };
  EXPECT_FAILS(wait(absl::Seconds(2)), kDeadlineExceeded);
  Shell("tc qdisc add dev eth1 root netem loss 100%");
  const absl::Time cut = absl::Now();
  EXPECT_FAILS(wait(kPatience), kUnavailable, "PCOMM_HOST_TIMEOUT");
  absl::PrintF("noticed after %v, of %v\n", absl::Now() - cut, kHostTimeout);
  absl::SleepFor(absl::Seconds(5));
  Shell("tc qdisc del dev eth1 root");
}

TEST_F(Slow, ARankThatIsStoppedForTwoMinutesIsNotLost) {
  Set("PCOMM_EXPLAIN_AFTER", "none");
  for (const bool met : {true, false}) {
    InJob("ucx-put", [&](Group& world) {
      if (met) Trade(world, 5000);
      if (world.rank() == Rank(1)) {
        Shell(absl::StrCat("(sleep 120; kill -CONT ", getpid(), ") &"));
        raise(SIGSTOP);
      }
      Trade(world, 5000);
    });
  }
}

}  // namespace
}  // namespace pcomm::suite
