#include "testing/suite/rig.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "absl/base/config.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "pcomm/runtime/runtime.h"
#include "testing/sim/simulator.h"
#include "tools/launch/launch.h"

#ifdef ABSL_HAVE_LEAK_SANITIZER
#include <sanitizer/lsan_interface.h>
#endif

#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
// UCX's cma transport probes a peer with a read that overwrites its own iovec.
// The sanitizers' wrapper looks at that afterwards and crashes, so this
// replaces it.
extern "C" ssize_t process_vm_readv(pid_t pid, const iovec* local,
                                    unsigned long local_count,
                                    const iovec* remote,
                                    unsigned long remote_count,
                                    unsigned long flags) noexcept {
  return syscall(SYS_process_vm_readv, pid, local, local_count, remote,
                 remote_count, flags);
}
#endif

#ifdef ABSL_HAVE_LEAK_SANITIZER
// UCX's posix transport leaks a table when it cannot reach a dead peer.
extern "C" const char* __lsan_default_suppressions() {
  return "leak:uct_mm_remote_seg";
}
#endif

#ifdef ABSL_HAVE_THREAD_SANITIZER
// The prebuilt Abseil is not instrumented, so a status's count goes unseen.
extern "C" const char* __tsan_default_suppressions() {
  return "race:absl::*Status*::Unref";
}
#endif

namespace pcomm::suite {
namespace {

// No test waits this long unless it has failed.
constexpr absl::Duration kPatience = absl::Seconds(60);
constexpr int kGone = INT_MAX;

// A counter for each rank, which forked ranks share.
class Arrivals {
 public:
  explicit Arrivals(size_t ranks)
      : counters_(static_cast<std::atomic<int>*>(
                      mmap(nullptr, ranks * sizeof(int), PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS, -1, 0)),
                  ranks) {}
  Arrivals(const Arrivals&) = delete;
  Arrivals& operator=(const Arrivals&) = delete;
  ~Arrivals() { munmap(counters_.data(), counters_.size_bytes()); }

  std::span<std::atomic<int>> get() const { return counters_; }

 private:
  std::span<std::atomic<int>> counters_;
};

void Play(Job& job, const Setup& setup, const Arrivals& arrivals,
          const std::function<void(Rig&)>& body) {
  Rig rig(job, setup, arrivals.get());
  body(rig);
  rig.Finish();
}

void RunSimulated(const Setup& setup, int ranks, const RunOptions& options,
                  const std::function<void(Rig&)>& body) {
  const int seeds = kSanitized ? (options.seeds + 4) / 5 : options.seeds;
  for (int run = 0; run < seeds; ++run) {
    // The simulator has no leases with an odd seed.
    const int seed = options.allows_leases ? run : 2 * run + 1;
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    const Arrivals arrivals(ranks);
    EXPECT_OK(testing::Simulate({.ranks = ranks,
                                 .hosts = std::clamp(setup.hosts, 1, ranks),
                                 .seed = static_cast<uint64_t>(seed),
                                 .transport = setup.transport,
                                 .memory_budget = options.memory_budget,
                                 .unexpected_budget = options.unexpected_budget,
                                 .progress_thread = options.progress_thread,
                                 .time_limit = kPatience},
                                [&](Job& job) {
                                  Play(job, setup, arrivals, body);
                                  return absl::OkStatus();
                                }));
    if (::testing::Test::HasFailure()) return;
  }
}

// Containers forbid the call with a filter such as this.
void ForbidReadingOtherProcesses() {
  sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const sock_fprog program = {std::size(filter), filter};
  ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

int ExitCode() {
#ifdef ABSL_HAVE_LEAK_SANITIZER
  if (__lsan_do_recoverable_leak_check() != 0) return 1;
#endif
  return ::testing::Test::HasFailure() ? 1 : 0;
}

void RunReal(const Setup& setup, int ranks, const RunOptions& options,
             const std::function<void(Rig&)>& body) {
  const Arrivals arrivals(ranks);
  launch::Options launching;
  launching.ranks = ranks;
  launching.hosts = std::min(setup.hosts, ranks);
  launching.rails = setup.rails;
  launching.keep_going = true;
  launching.environment = setup.environment;
  std::fflush(stdout);
  const absl::StatusOr<launch::Outcome> outcome =
      launch::Run(launching, [&](int) {
        if (!options.allows_leases && setup.carrier == "shm")
          ForbidReadingOtherProcesses();
        absl::StatusOr<Job> job =
            Job::Join({.transport = setup.transport,
                       .timeout = kPatience,
                       .memory_budget = options.memory_budget,
                       .unexpected_budget = options.unexpected_budget,
                       .progress_thread = options.progress_thread});
        EXPECT_OK(job);
        if (job.ok()) Play(*job, setup, arrivals, body);
        job = absl::CancelledError();
        return ExitCode();
      });
  if (absl::IsPermissionDenied(outcome.status())) {
    GTEST_SKIP() << outcome.status();
  }
  ASSERT_OK(outcome);
  for (int rank = 0; rank < ranks; ++rank) {
    const int status = outcome->wait_statuses[rank];
    const bool died_on_purpose = WIFSIGNALED(status) &&
                                 WTERMSIG(status) == SIGKILL &&
                                 arrivals.get()[rank] == kGone;
    EXPECT_TRUE(status == 0 || died_on_purpose) << "rank " << rank << " failed";
  }
}

}  // namespace

std::vector<Setup> RealSetups() {
  // tools/soak names a card of software RoCE here, which all ranks then use.
  if (const char* const card = std::getenv("PCOMM_TEST_CARD")) {
    return {{.name = "Verbs",
             .transport = Transport::kUcx,
             .environment = {{"UCX_NET_DEVICES", card}},
             .carrier = "ucx-put"}};
  }
  std::vector<Setup> setups = {
      {.name = "Shm", .carrier = "shm"},
      // With more than two ranks, some pairs share a host.
      {.name = "TwoHosts", .hosts = 2, .carrier = "ucx-chunked"},
      {.name = "PutsThatFramesOvertake",
       .transport = Transport::kUcxPut,
       .environment = {{"UCX_TLS", "posix,cma"},
                       {"UCX_NET_DEVICES", "all"},
                       {"UCX_MM_ERROR_HANDLING", "y"}},
       .carrier = "ucx-put"},
  };
  if (kSanitized) return setups;
  setups.push_back({.name = "PutsOnTcp",
                    .transport = Transport::kUcxPut,
                    .carrier = "ucx-put"});
  // These are one-sided for real: a put lands with no help from its target.
  setups.push_back({.name = "PutsOnPosix",
                    .transport = Transport::kUcxPut,
                    .environment = {{"UCX_TLS", "posix"},
                                    {"UCX_NET_DEVICES", "all"},
                                    {"UCX_MM_ERROR_HANDLING", "y"},
                                    {"UCX_PROTO_EMULATION_ENABLE", "n"}},
                    .carrier = "ucx-put"});
  setups.push_back({.name = "PutsOnTwoRails",
                    .transport = Transport::kUcxPut,
                    .hosts = 2,
                    .rails = 2,
                    .environment = {{"UCX_MAX_RMA_RAILS", "2"}},
                    .carrier = "ucx-put"});
  return setups;
}

std::vector<Setup> AllSetups() {
  std::vector<Setup> setups = RealSetups();
  setups.push_back({.name = "SimShm", .simulated = true, .carrier = "shm"});
  setups.push_back({.name = "SimChunks",
                    .simulated = true,
                    .transport = Transport::kUcxChunked,
                    .carrier = "ucx-chunked"});
  setups.push_back({.name = "SimPuts",
                    .simulated = true,
                    .transport = Transport::kUcxPut,
                    .carrier = "ucx-put"});
  return setups;
}

std::vector<Setup> SetupsNamed(const std::vector<std::string>& names) {
  std::vector<Setup> setups = AllSetups();
  std::erase_if(setups, [&](const Setup& setup) {
    return std::ranges::count(names, setup.name) == 0;
  });
  return setups;
}

Rig::Rig(Job& job, const Setup& setup, std::span<std::atomic<int>> arrivals)
    : job_(job),
      setup_(setup),
      arrivals_(arrivals),
      runtime_(setup.simulated ? internal::RuntimeOf(*internal::StateOf(job))
                               : nullptr),
      rank_(job.world().rank().value()) {}

void Rig::Await(bool polling) {
  const int round = ++arrivals_[rank()];
  const absl::Time deadline = absl::Now() + kPatience;
  while (std::ranges::any_of(
      arrivals_, [&](const auto& count) { return count < round; })) {
    ASSERT_TRUE(absl::Now() < deadline) << "a rank never came";
    if (polling) job_.Poll().IgnoreError();
    Sleep(absl::Microseconds(20));
  }
}

void Rig::Sleep(absl::Duration duration) {
  if (!setup_.simulated) return absl::SleepFor(duration);
  internal::Platform& platform = runtime_->platform();
  const internal::Nanos end =
      platform.Now() + absl::ToChronoNanoseconds(duration);
  const std::atomic<uint32_t> never = 0;
  platform.AwaitChange(never, 0, end - platform.Now());
}

Rig::Counts Rig::CountsOf(Job& job) {
  const internal::Call call(*internal::RuntimeOf(*internal::StateOf(job)));
  const internal::CopyCounts& copies = call->p2p().counts();
  return {copies.staged, copies.direct, copies.put, copies.got,
          call->p2p().matcher().credits().kept()};
}

void Rig::Retire() {
  in_job_ = false;
  arrivals_[rank()] = kGone;
}

void Rig::Die() {
  std::fflush(stdout);
  if (!setup_.simulated && ::testing::Test::HasFailure()) _exit(1);
  Retire();
  if (!setup_.simulated) raise(SIGKILL);
  runtime_->Abandon();
}

void Rig::DropJob() {
  in_job_ = false;
  const Job dropped = std::move(job_);
}

absl::Status Rig::Leave(const WaitOptions& wait) {
  absl::Status status = std::move(job_).Leave(wait);
  Retire();
  return status;
}

void Rig::Finish() {
  const bool must_leave = in_job_;
  Retire();
  if (must_leave) EXPECT_OK(Leave());
}

void SuiteTest::Run(int ranks, const RunOptions& options,
                    const std::function<void(Rig&)>& body) {
  (GetParam().simulated ? RunSimulated : RunReal)(GetParam(), ranks, options,
                                                  body);
}

}  // namespace pcomm::suite
