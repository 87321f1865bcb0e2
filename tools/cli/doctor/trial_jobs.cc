#include "tools/cli/doctor/trial_jobs.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string>

#include "absl/strings/str_cat.h"
#include "pcomm/base/descriptor.h"
#include "pcomm/base/status_macros.h"
#include "tools/cli/doctor/pairs.h"
#include "tools/launch/launch.h"

namespace pcomm::cli {
namespace {

// A rank's note starts with one of these.
constexpr char kWorks = '+';
constexpr char kFails = '-';

std::string NoteOn(const absl::StatusOr<JobReport>& report) {
  if (!report.ok()) return kFails + std::string(report.status().message());
  return report->failures.empty() ? kWorks + report->carriers
                                  : kFails + report->failures.front();
}

// Says how the messages went. PermissionDenied if the hosts cannot be made.
absl::StatusOr<std::string> TryJob(const internal::Settings& settings,
                                   int hosts) {
  PCOMM_ASSIGN_OR_RETURN(
      const internal::Descriptor file,
      internal::Descriptor::FromCall(memfd_create("pcomm-doctor", MFD_CLOEXEC),
                                     "create a memory file"));
  const auto run_rank = [&](int rank) {
    if (hosts > 0) {
      // They name this machine's devices, which the namespaces do not have.
      unsetenv("UCX_NET_DEVICES");
      unsetenv("UCX_TLS");
    }
    const std::string note = NoteOn(CheckPairs(settings, nullptr));
    return rank == 0 && write(file.get(), note.data(), note.size()) < 0 ? 1 : 0;
  };
  PCOMM_ASSIGN_OR_RETURN(const launch::Outcome outcome,
                         launch::Run({.ranks = 2, .hosts = hosts}, run_rank));
  if (outcome.failure.has_value()) {
    return absl::AbortedError(absl::StrCat("rank ", outcome.failure->rank, " ",
                                           outcome.failure->cause));
  }
  std::string note(4096, '\0');
  note.resize(
      std::max<ssize_t>(pread(file.get(), note.data(), note.size(), 0), 1));
  if (note.front() == kWorks) return "messages arrive: " + note.substr(1);
  return absl::AbortedError(note.substr(1));
}

}  // namespace

std::vector<Finding> RunTrialJobs(const internal::Settings& settings) {
  std::vector<Finding> findings;
  const absl::StatusOr<std::string> one = TryJob(settings, 0);
  findings.push_back(
      {.topic = "one host",
       .state = one.value_or(std::string(one.status().message())),
       .fatal = !one.ok()});
  const absl::StatusOr<std::string> two = TryJob(settings, 2);
  if (absl::IsPermissionDenied(two.status())) {
    findings.push_back({"namespaces", std::string(two.status().message()),
                        "only `pcomm run --hosts` needs them; a pcomm_test "
                        "uses UCX over loopback instead"});
    return findings;
  }
  findings.push_back({"namespaces", "available"});
  findings.push_back(
      {"two namespaces", two.value_or(std::string(two.status().message())),
       two.ok() ? "" : "until this works, keep each job to one host"});
  return findings;
}

}  // namespace pcomm::cli
