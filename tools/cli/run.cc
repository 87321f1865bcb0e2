// `pcomm run`.

#include <cstdio>
#include <filesystem>
#include <optional>
#include <string>
#include <system_error>

#include "absl/flags/flag.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/telemetry/trace_file.h"
#include "pcomm/telemetry/tracer.h"
#include "tools/cli/subcommand.h"
#include "tools/launch/launch.h"
#include "tools/launch/placement.h"

ABSL_FLAG(int, n, 0, "The number of ranks.");
ABSL_FLAG(int, hosts, 0,
          "Spreads the ranks over this many network namespaces, so that "
          "traffic between them crosses UCX. Needs no root.");
ABSL_FLAG(
    std::string, bind, "none",
    "Confines each rank to one core or to one socket: core, socket or none.");
ABSL_FLAG(bool, keep_going, false,
          "Lets the other ranks go on after one has failed.");

ABSL_FLAG(std::string, trace, "",
          "Writes a timeline of all ranks' calls and messages to this file, "
          "for Perfetto.");

namespace pcomm::cli {
namespace {

absl::StatusOr<int> Run(const Arguments& arguments) {
  if (arguments.rest.empty()) {
    return absl::InvalidArgumentError(
        "name the program, as in `pcomm run -n 4 -- ./solver`");
  }
  launch::Options options = {.ranks = absl::GetFlag(FLAGS_n),
                             .hosts = absl::GetFlag(FLAGS_hosts),
                             .keep_going = absl::GetFlag(FLAGS_keep_going)};
  if (options.ranks == 0) {
    return absl::InvalidArgumentError("give the number of ranks, as in `-n 4`");
  }
  PCOMM_ASSIGN_OR_RETURN(options.binding,
                         launch::ParseBinding(absl::GetFlag(FLAGS_bind)));
  std::optional<internal::TraceFile> trace;
  if (const std::string path = absl::GetFlag(FLAGS_trace); !path.empty()) {
    PCOMM_ASSIGN_OR_RETURN(trace, internal::TraceFile::Create(path));
    std::error_code unused;
    // A rank may change its folder.
    options.environment.emplace_back("PCOMM_TRACE",
                                     std::filesystem::absolute(path, unused));
  }
  const auto outcome = launch::Execute(options, arguments.rest);
  // Unless the others go on, they may be ended before they notice the failure.
  if (trace && outcome.ok() && outcome->failure && !options.keep_going) {
    const launch::Failure& failure = *outcome->failure;
    PCOMM_RETURN_IF_ERROR(trace->Append(internal::InstantEvent(
        failure.rank, trace->Now(),
        absl::StrCat("rank ", failure.rank, " failed"), failure.cause)));
  }
  if (trace) PCOMM_RETURN_IF_ERROR(trace->Finish());
  if (outcome.ok()) return outcome->exit_code();
  const std::optional<int> code = launch::ShellsExitCode(outcome.status());
  if (!code) return outcome.status();
  absl::FPrintF(stderr, "pcomm run: %s\n", outcome.status().message());
  return *code;
}

}  // namespace

Subcommand RunSubcommand() {
  return {
      .name = "run",
      .summary = "Start the ranks of a job on this machine",
      .synopsis =
          "-n RANKS [--hosts HOSTS] [--bind core|socket|none] [--keep-going] "
          "[--trace FILE] [--] PROGRAM [ARGS]",
      .description =
          "Starts PROGRAM once for each rank. Output is forwarded by whole "
          "lines, signals and Ctrl-Z go to all ranks, and rank 0 gets the "
          "standard input. When a rank fails, the others are ended. The exit "
          "code is "
          "that of the first failure, or 128 plus its signal.",
      .flags = {"n", "hosts", "bind", "keep_going", "trace"},
      .run = Run,
      .takes_command = true};
}

}  // namespace pcomm::cli
