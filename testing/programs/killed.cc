#include "testing/programs/killed.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/system_limits.h"
#include "testing/faults/ranks.h"
#include "testing/programs/dice.h"
#include "testing/programs/play.h"
#include "testing/programs/record.h"
#include "testing/programs/scenes.h"
#include "testing/suite/rig.h"
#include "tools/launch/launch.h"

namespace pcomm::programs {
namespace {

constexpr int kMostRealRanks = 5;
// No wait takes this long unless it hangs.
constexpr absl::Duration kHang = absl::Seconds(60);
constexpr int kJoining = -1;
constexpr int kDone = INT_MAX;

struct Plot {
  explicit Plot(uint64_t seed) : program(ProgramOfSeed(seed, kMostRealRanks)) {
    const std::vector<suite::Setup> setups = faults::SetupsThatBearKills();
    setup = setups[seed % setups.size()];
    program.options.shortages = 0;
    // Twice over, so that the victim is seldom done before its time has come.
    const std::vector<Scene> once = program.scenes;
    program.scenes.insert(program.scenes.end(), once.begin(), once.end());
    Dice dice(seed);
    victim = static_cast<int>(dice.Below(program.options.ranks));
    first_scene = dice.OneIn(20)
                      ? kJoining
                      : static_cast<int>(dice.Below(once.size() * 3 / 2));
    const size_t doublings = dice.Below(first_scene == kJoining ? 16 : 10);
    fuse = absl::Microseconds(1 + dice.Below(size_t{2} << doublings));
  }

  Program program;
  suite::Setup setup;
  int victim;
  // The victim's fuse is lit when it gets this far.
  int first_scene;
  absl::Duration fuse;
};

void SendSignalAfter(int signal, absl::Duration delay) {
  sigevent event = {};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = signal;
  timer_t timer = nullptr;
  const itimerspec once = {{}, absl::ToTimespec(delay)};
  if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0 ||
      timer_settime(timer, 0, &once, nullptr) != 0) {
    std::perror("cannot set a timer");
    _exit(1);
  }
}

// This process's descriptors and shared mappings.
std::multiset<std::string> Holdings() {
  std::multiset<std::string> holdings;
  for (const auto& entry :
       std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code closed;
    holdings.insert(std::filesystem::read_symlink(entry, closed));
  }
  for (const std::string_view line :
       absl::StrSplit(internal::ReadSmallFile("/proc/self/maps"), '\n')) {
    if (absl::StrContains(line, " rw-s ")) holdings.emplace(line);
  }
  return holdings;
}

absl::StatusOr<Job> JoinFor(const Plot& plot) {
  return Job::Join({.transport = plot.setup.transport,
                    .timeout = kHang,
                    .join_timeout = kHang,
                    .unexpected_budget = plot.program.options.unexpected_budget,
                    .progress_thread = plot.program.options.progress_thread});
}

[[noreturn]] void BeKilled(const Plot& plot, std::atomic<int>& scene_now) {
  bool lit = false;
  const auto reach = [&](int scene) {
    scene_now = scene;
    if (scene >= plot.first_scene && !std::exchange(lit, true)) {
      SendSignalAfter(SIGKILL, plot.fuse);
    }
  };
  reach(kJoining);
  if (absl::StatusOr<Job> job = JoinFor(plot); job.ok()) {
    Record record;
    Play(*std::move(job), plot.program, record,
         [&](size_t scene) { reach(static_cast<int>(scene)); });
    // Until it was killed nothing had failed, so its errors have no excuse.
    for (const Record::Outcome& outcome : record.outcomes) {
      if (outcome.status.ok()) continue;
      absl::FPrintF(stderr, "scene %d: %v\n", outcome.scene, outcome.status);
      _exit(1);
    }
  }
  reach(kDone);
  while (true) pause();
}

absl::Status Survive(const Plot& plot, int rank) {
  SendSignalAfter(SIGALRM, 3 * kHang);  // For a hang that no timeout ends.
  const std::multiset<std::string> before = Holdings();
  if (absl::StatusOr<Job> job = JoinFor(plot); job.ok()) {
    std::vector<Record> records(plot.program.options.ranks);
    Play(*std::move(job), plot.program, records[rank], [](size_t) {});
    PCOMM_RETURN_IF_ERROR(
        Judge(plot.program, records, {RankSet().set(plot.victim), {}, {}}));
  } else if (absl::IsDeadlineExceeded(job.status()) || plot.first_scene > 0) {
    return job.status();
  }
  std::vector<std::string> leaked;
  std::ranges::set_difference(Holdings(), before, std::back_inserter(leaked));
  if (leaked.empty()) return absl::OkStatus();
  return absl::InternalError("leaked: " + absl::StrJoin(leaked, "; "));
}

int PlayRank(const Plot& plot, int rank, std::atomic<int>& scene_now) {
  if (rank == plot.victim) BeKilled(plot, scene_now);
  const absl::Status status = Survive(plot, rank);
  if (!status.ok()) absl::FPrintF(stderr, "%v\n", status);
  return status.ok() ? 0 : 1;
}

// Has a process of pcomm's launcher join by variables instead.
void JoinByVariables(uint64_t seed, int rank, int size) {
  unsetenv("PCOMM_LAUNCHER");
  for (const auto& [name, value] :
       {std::pair("PCOMM_JOB_ID", absl::StrCat(seed)),
        std::pair("RANK", absl::StrCat(rank)),
        std::pair("WORLD_SIZE", absl::StrCat(size))}) {
    setenv(name, value.c_str(), /*replace=*/1);
  }
}

absl::Status CheckEnds(const Plot& plot, const Share& share,
                       const launch::Outcome& outcome) {
  for (int rank = share.host; const int status : outcome.wait_statuses) {
    const bool as_planned =
        rank == plot.victim ? WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL
                            : status == 0;
    if (!as_planned) {
      return absl::InternalError(
          absl::StrCat("rank ", rank, " ended with wait status ", status));
    }
    rank += share.hosts;
  }
  return Require(waitpid(-1, nullptr, WNOHANG | __WALL) < 0 && errno == ECHILD,
                 "no process is left");
}

std::string_view NameOfMoment(const Program& program, int scene) {
  if (scene == kJoining) return "joining";
  if (scene == kDone) return "idling after Leave";
  if (std::cmp_equal(scene, program.scenes.size())) return "leaving";
  return SceneKinds()[program.scenes[scene].kind].name;
}

}  // namespace

absl::StatusOr<KillReport> RunWithAKill(uint64_t seed, const Share& share) {
  Plot plot(seed);
  if (share.hosts > 1) {
    plot.setup = {.name = "Cluster", .carrier = {}};
    // A join by variables would wait for the victim to be started again.
    plot.first_scene = std::max(plot.first_scene, 0);
  }
  void* const shared = mmap(nullptr, sizeof(int), PROT_READ | PROT_WRITE,
                            MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return internal::SystemError("map a page");
  const absl::Cleanup unmap = [&] { munmap(shared, sizeof(int)); };
  auto& scene_now = *new (shared) std::atomic<int>(kJoining);
  if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) {
    return internal::SystemError("become the reaper of orphans");
  }

  const int ranks = plot.program.options.ranks;
  std::fflush(stdout);
  PCOMM_ASSIGN_OR_RETURN(
      const launch::Outcome outcome,
      launch::Run(
          {.ranks = (ranks - share.host + share.hosts - 1) / share.hosts,
           .hosts = std::min(plot.setup.hosts, ranks),
           .rails = plot.setup.rails,
           .keep_going = true,
           .environment = plot.setup.environment,
           .label_output = true},
          [&](int index) {
            const int rank = share.host + index * share.hosts;
            if (share.hosts > 1) JoinByVariables(seed, rank, ranks);
            return PlayRank(plot, rank, scene_now);
          }));
  KillReport report = {plot.setup.name,
                       plot.victim % share.hosts == share.host
                           ? std::string(NameOfMoment(plot.program, scene_now))
                           : "another host"};
  PCOMM_RETURN_IF_ERROR(internal::InContext(
      absl::StrCat("seed ", seed, " (", report.setup, ", rank ", plot.victim,
                   " killed in ", report.moment, ")"),
      CheckEnds(plot, share, outcome)));
  return report;
}

}  // namespace pcomm::programs
