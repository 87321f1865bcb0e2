#include "tools/launch/launch.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <string_view>
#include <system_error>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/descriptor.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "tools/launch/rank_process.h"
#include "tools/launch/report.h"
#include "tools/launch/signals.h"
#include "tools/launch/supervisor.h"

namespace pcomm::launch {
namespace {

using internal::Descriptor;
using internal::Quoted;
using internal::SystemError;

constexpr int kMaxRanks = 4096;
constexpr int kMaxHosts = 250;
constexpr int kMaxRails = 8;

absl::Status CheckRange(std::string_view what, int value, int least, int most) {
  if (value >= least && value <= most) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("the number of ", what,
                                                 " must be ", least, " to ",
                                                 most, ", not ", value));
}

absl::Status CheckNames(const Variables& environment) {
  for (const auto& [name, value] : environment) {
    if (name.empty() || name.find('=') != std::string::npos) {
      return absl::InvalidArgumentError(
          absl::StrCat(Quoted(name), " cannot name an environment variable"));
    }
  }
  return absl::OkStatus();
}

absl::Status Check(const Options& options) {
  PCOMM_RETURN_IF_ERROR(CheckRange("ranks", options.ranks, 1, kMaxRanks));
  PCOMM_RETURN_IF_ERROR(CheckRange("hosts", options.hosts, 0, kMaxHosts));
  PCOMM_RETURN_IF_ERROR(CheckRange("rails", options.rails, 1, kMaxRails));
  if (options.hosts > options.ranks) {
    return absl::InvalidArgumentError(
        absl::StrCat(options.hosts, " hosts need at least as many ranks, not ",
                     options.ranks));
  }
  return CheckNames(options.environment);
}

absl::Status Enter(const std::string& folder) {
  if (chdir(folder.c_str()) != 0) {
    return absl::InvalidArgumentError(
        SystemError(absl::StrCat("enter ", Quoted(folder))).message());
  }
  std::error_code unused;
  return SetEnvironment({{"PWD", std::filesystem::current_path(unused)}});
}

// A new descriptor would take the number of a standard stream that is closed.
// So each of those gets one that fails in the same way.
std::vector<Descriptor> FillClosedStreams() {
  std::vector<Descriptor> fillers;
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) >= 0) continue;
    fillers.emplace_back(
        open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY));
  }
  return fillers;
}

absl::StatusOr<Outcome> Launch(const Options& options, const Program& program) {
  PCOMM_RETURN_IF_ERROR(Check(options));
  const std::vector<Descriptor> fillers = FillClosedStreams();
  PCOMM_ASSIGN_OR_RETURN(
      const Descriptor report,
      Descriptor::FromCall(memfd_create("pcomm-outcome", MFD_CLOEXEC),
                           "create a memory file"));
  PCOMM_ASSIGN_OR_RETURN(const Descriptor caller, WatchProcess(getpid()));

  const Inheritance inheritance = Inheritance::OfThisThread();
  const sigset_t signals = SignalsToPassOn();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  const absl::Cleanup unblock = [&] {
    pthread_sigmask(SIG_SETMASK, &inheritance.signal_mask, nullptr);
  };

  std::fflush(nullptr);  // Or each rank would print it again.
  const pid_t supervisor = fork();
  if (supervisor < 0) return SystemError("start a process");
  if (supervisor == 0) {
    WriteReport(Supervise(options, program, inheritance, signals, caller),
                report);
    _exit(0);
  }
  // The job runs whether or not this works, so its outcome is what counts.
  PassSignalsUntilExit(signals, supervisor).IgnoreError();
  while (waitpid(supervisor, nullptr, 0) < 0 && errno == EINTR) {
  }
  return ReadReport(report);
}

}  // namespace

absl::StatusOr<Outcome> Run(const Options& options,
                            const std::function<int(int rank)>& body) {
  return Launch(options, body);
}

absl::StatusOr<Outcome> Execute(const Options& options,
                                const std::vector<std::string>& command) {
  return ExecuteSeveral(options, {{options.ranks, command}});
}

absl::StatusOr<Outcome> ExecuteSeveral(
    Options options, const std::vector<Application>& applications) {
  options.ranks = 0;
  for (const Application& each : applications) {
    if (each.command.empty())
      return absl::InvalidArgumentError("no program to run");
    PCOMM_RETURN_IF_ERROR(CheckRange("ranks", each.ranks, 1, kMaxRanks));
    PCOMM_RETURN_IF_ERROR(CheckNames(each.environment));
    options.ranks += each.ranks;
  }
  return Launch(options, [&](int rank) -> absl::StatusOr<int> {
    auto mine = applications.begin();
    while (rank >= mine->ranks) rank -= (mine++)->ranks;
    PCOMM_RETURN_IF_ERROR(SetEnvironment(mine->environment));
    if (!mine->folder.empty()) PCOMM_RETURN_IF_ERROR(Enter(mine->folder));
    return Become(mine->command);
  });
}

absl::Status Become(const std::vector<std::string>& command) {
  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (const std::string& word : command) {
    argv.push_back(const_cast<char*>(word.c_str()));  // execvp only reads.
  }
  argv.push_back(nullptr);
  execvp(argv[0], argv.data());
  const bool missing = errno == ENOENT;
  const absl::Status error =
      SystemError(absl::StrCat("run ", Quoted(command[0])));
  return missing ? error : absl::FailedPreconditionError(error.message());
}

std::optional<int> ShellsExitCode(const absl::Status& error) {
  constexpr int kCannotExecute = 126;
  constexpr int kNotFound = 127;
  if (absl::IsNotFound(error)) return kNotFound;
  if (absl::IsFailedPrecondition(error)) return kCannotExecute;
  return std::nullopt;
}

}  // namespace pcomm::launch
