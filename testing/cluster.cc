#include "testing/cluster.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <iterator>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "tools/launch/children.h"

namespace pcomm::internal {
namespace {

constexpr char kLauncherVariable[] = "PCOMM_CLUSTER_LAUNCHER";

absl::StatusOr<std::vector<std::string>> LauncherWords(int ranks, int hosts) {
  const std::string filled = absl::StrReplaceAll(
      ClusterLauncher(),
      {{"{ranks}", absl::StrCat(ranks)},
       {"{hosts}", absl::StrCat(hosts)},
       {"{ranks_per_host}", absl::StrCat((ranks + hosts - 1) / hosts)}});
  if (absl::StrContains(filled, '{')) {
    return absl::InvalidArgumentError(absl::StrCat(
        kLauncherVariable, " cannot be ", Quoted(ClusterLauncher()),
        ": only {ranks}, {hosts} and {ranks_per_host} can be filled in"));
  }
  return absl::StrSplit(filled, absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty());
}

// mpirun takes none of the environment to other hosts, so `env` sets there what
// pcomm, UCX, GoogleTest and Bazel's runfiles read.
void AppendEnvironment(const launch::Options& options,
                       std::vector<std::string>& words) {
  constexpr std::string_view kPrefixes[] = {"GTEST_", "PCOMM_", "RUNFILES_",
                                            "TEST_", "UCX_"};
  words.emplace_back("env");
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string_view assignment = *each;
    if (!assignment.starts_with(kLauncherVariable) &&
        std::ranges::any_of(kPrefixes, [&](std::string_view prefix) {
          return absl::StartsWithIgnoreCase(assignment, prefix);
        })) {
      words.emplace_back(assignment);
    }
  }
  for (const auto& [name, value] : options.environment) {
    words.push_back(absl::StrCat(name, "=", value));
  }
}

[[noreturn]] void BecomeLauncher(std::vector<std::string>& words,
                                 const sigset_t& signal_mask) {
  constexpr int kCannotRun = 127;  // As in a shell.
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  unsetenv(kLauncherVariable);
  sigprocmask(SIG_SETMASK, &signal_mask, nullptr);
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(),
                         [](std::string& word) { return word.data(); });
  execvp(argv[0], argv.data());
  absl::FPrintF(
      stderr, "pcomm: %s: %s\n", kLauncherVariable,
      SystemError(absl::StrCat("run ", Quoted(words.front()))).message());
  _exit(kCannotRun);
}

// Returns the wait status.
absl::StatusOr<int> RunToItsEnd(std::vector<std::string> words,
                                int& interrupt) {
  sigset_t awaited;
  sigemptyset(&awaited);
  for (const int signal : {SIGCHLD, SIGINT, SIGTERM}) {
    sigaddset(&awaited, signal);
  }
  sigset_t before;
  pthread_sigmask(SIG_BLOCK, &awaited, &before);
  const absl::Cleanup unblock = [&] {
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  };
  std::fflush(nullptr);
  const pid_t launcher = fork();
  if (launcher < 0) return SystemError("start the cluster's launcher");
  if (launcher == 0) BecomeLauncher(words, before);
  while (true) {
    int status = 0;
    const pid_t ended = waitpid(launcher, &status, WNOHANG);
    if (ended < 0) return SystemError("wait for the cluster's launcher");
    if (ended == launcher) return status;
    // Bounded, because another thread may get the SIGCHLD.
    const timespec limit = {.tv_sec = 1, .tv_nsec = 0};
    siginfo_t signal = {};
    if (sigtimedwait(&awaited, &signal, &limit) < 0) continue;
    if (signal.si_signo == SIGCHLD) continue;
    if (interrupt == 0) interrupt = signal.si_signo;
    // A terminal's Ctrl-C has reached it already, and srun counts them.
    if (signal.si_code != SI_KERNEL) kill(launcher, signal.si_signo);
  }
}

}  // namespace

std::string_view ClusterLauncher() {
  return absl::StripAsciiWhitespace(
      absl::NullSafeStringView(std::getenv(kLauncherVariable)));
}

absl::StatusOr<launch::Outcome> ExecuteOnCluster(
    const launch::Options& options, const std::vector<std::string>& command) {
  if (absl::StrContains(command.front(), '=')) {
    return absl::InvalidArgumentError(
        absl::StrCat("a cluster's launcher cannot start ",
                     Quoted(command.front()), ", as that path holds '='"));
  }
  PCOMM_ASSIGN_OR_RETURN(std::vector<std::string> words,
                         LauncherWords(options.ranks, options.hosts));
  AppendEnvironment(options, words);
  std::ranges::copy(command, std::back_inserter(words));
  launch::Outcome outcome;
  outcome.wait_statuses.resize(options.ranks);
  PCOMM_ASSIGN_OR_RETURN(const int status,
                         RunToItsEnd(std::move(words), outcome.interrupt));
  if (status != 0)
    outcome.failure = launch::FailureOf(kClusterLauncher, status);
  return outcome;
}

}  // namespace pcomm::internal
