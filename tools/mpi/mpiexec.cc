// `mpiexec`, which starts an MPI job on this machine.

#include <chrono>
#include <csignal>
#include <cstdio>
#include <ctime>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "tools/launch/launch.h"
#include "tools/mpi/command_line.h"
#include "tools/mpi/installation.h"

namespace pcomm::mpi_tools {
namespace {

constexpr int kUsageError = 2;
constexpr int kTimedOut = 124;  // As for timeout(1).

constexpr char kHelp[] =
    R"(Usage: mpiexec [FLAGS] PROGRAM [ARGS] [: [FLAGS] PROGRAM [ARGS]]...

Starts an MPI job on this machine. Programs that were built for MPICH, or for
the standard ABI, run on pcomm. For several machines, let srun or another
mpirun start `pcomm-mpi PROGRAM`. A flag may have one dash or two.

For the program that follows:
  -n, -np RANKS              The number of its ranks. The default is 1.
  -env NAME VALUE            Sets a variable.
  -wdir FOLDER               Starts it there.

For the job:
  -genv NAME VALUE           Sets a variable. So does -x NAME=VALUE.
  -bind-to core|socket|none  Confines each rank.
  -l, -tag-output            Starts each line of output with its rank.
  -timeout SECONDS           Ends the job then. So does MPIEXEC_TIMEOUT.
  -disable-auto-cleanup      Lets the other ranks go on after one has failed.
  -host LIST, -f FILE        May name this host alone.

-oversubscribe, -map-by, -mca and their like are accepted, and do nothing.
The exit code is that of the first failure, or 128 plus its signal.
)";

// The launcher takes a first SIGTERM as a request to end the job, and a second
// as a reason to kill it. So this process sends itself one each second.
absl::Status EndJobAfter(int seconds) {
  // One may still come when the job is over.
  std::signal(SIGTERM, [](int) {});
  sigevent event = {};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGTERM;
  timer_t timer = {};
  const itimerspec times = {.it_interval = {1, 0}, .it_value = {seconds, 0}};
  if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0 ||
      timer_settime(timer, 0, &times, nullptr) != 0) {
    return internal::SystemError("set the job's timer");
  }
  return absl::OkStatus();
}

absl::StatusOr<int> Run(const std::vector<std::string>& words) {
  PCOMM_ASSIGN_OR_RETURN(const CommandLine line, ParseCommandLine(words));
  if (line.wish != CommandLine::Wish::kRun) {
    std::fputs(
        line.wish == CommandLine::Wish::kHelp ? kHelp : "mpiexec (pcomm)\n",
        stdout);
    return 0;
  }
  PCOMM_RETURN_IF_ERROR(UseInstalledMpi());
  const auto deadline =
      std::chrono::steady_clock::now() + std::chrono::seconds(line.timeout);
  if (line.timeout > 0) PCOMM_RETURN_IF_ERROR(EndJobAfter(line.timeout));
  PCOMM_ASSIGN_OR_RETURN(
      const launch::Outcome outcome,
      launch::ExecuteSeveral(line.options, line.applications));
  if (line.timeout == 0 || outcome.interrupt != SIGTERM ||
      std::chrono::steady_clock::now() < deadline) {
    return outcome.exit_code();
  }
  absl::FPrintF(stderr, "mpiexec: the job timed out after %d s\n",
                line.timeout);
  return kTimedOut;
}

}  // namespace
}  // namespace pcomm::mpi_tools

int main(int argc, char** argv) {
  const absl::StatusOr<int> code =
      pcomm::mpi_tools::Run({argv + 1, argv + argc});
  if (code.ok()) return *code;
  absl::FPrintF(stderr, "mpiexec: %s\n", code.status().message());
  if (absl::IsInvalidArgument(code.status()))
    return pcomm::mpi_tools::kUsageError;
  return pcomm::launch::ShellsExitCode(code.status()).value_or(1);
}
