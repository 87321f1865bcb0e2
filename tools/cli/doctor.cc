// `pcomm doctor`.

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/boot/settings.h"
#include "tools/cli/doctor/finding.h"
#include "tools/cli/doctor/libraries.h"
#include "tools/cli/doctor/limits.h"
#include "tools/cli/doctor/pairs.h"
#include "tools/cli/doctor/trial_jobs.h"
#include "tools/cli/subcommand.h"
#include "tools/launch/is_rank.h"

namespace pcomm::cli {
namespace {

std::string DescribeHost(const internal::Settings& settings, int ranks) {
  return Tabulate(ExamineLibraries(settings)) +
         Tabulate(ExamineLimits(settings, ranks));
}

absl::StatusOr<int> ExamineThisMachine() {
  PCOMM_ASSIGN_OR_RETURN(const internal::Settings settings,
                         internal::ResolveSettings({}, environ));
  const std::vector<Finding> trials = RunTrialJobs(settings);
  absl::PrintF("%s%s", DescribeHost(settings, 1), Tabulate(trials));
  return std::ranges::any_of(trials, &Finding::fatal) ? 1 : 0;
}

absl::StatusOr<int> ExamineTheJob() {
  // A bad setting fails the join, on all ranks.
  PCOMM_ASSIGN_OR_RETURN(
      const JobReport report,
      CheckPairs(internal::ValidSettings({}, environ), DescribeHost));
  // Only rank 0 fails, or a launcher would end it before it has spoken.
  if (report.rank != 0) return 0;
  for (const std::string& host : report.hosts) absl::PrintF("%s\n", host);
  for (const std::string& link : report.links) absl::PrintF("%s\n", link);
  if (report.failures.empty()) {
    absl::PrintF("%s\n",
                 report.carriers.empty()
                     ? "the job has one rank, and so no pair"
                     : "every rank hears every other: " + report.carriers);
    return 0;
  }
  for (const std::string& failure : report.failures) {
    absl::PrintF("FAILED: %s\n", failure);
  }
  absl::PrintF(
      "-> set UCX_NET_DEVICES to a device that reaches all hosts, and let "
      "their firewalls pass all TCP ports on it, or those of "
      "UCX_TCP_PORT_RANGE\n");
  return 1;
}

absl::StatusOr<int> Doctor(const Arguments& arguments) {
  if (!arguments.operands.empty() || !arguments.rest.empty()) {
    return absl::InvalidArgumentError("it takes no arguments");
  }
  return launch::IsRank() ? ExamineTheJob() : ExamineThisMachine();
}

}  // namespace

Subcommand DoctorSubcommand() {
  return {
      .name = "doctor",
      .summary = "Check this machine, or a job's hosts and links",
      .synopsis = "",
      .description =
          "Shows UCX and its devices, the limits that matter, and the "
          "carriers of two small jobs, with a remedy for what is wanting. "
          "Under a launcher it does so for each host, says which lanes and "
          "protocol the links use and why, and checks that "
          "every rank hears every other within PCOMM_TIMEOUT, or 20 "
          "seconds. It exits with 1 if a job on one host, or a pair, fails.",
      .flags = {},
      .run = Doctor};
}

}  // namespace pcomm::cli
