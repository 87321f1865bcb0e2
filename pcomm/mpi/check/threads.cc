#include "pcomm/mpi/check/threads.h"

#include <sys/syscall.h>

#include <algorithm>
#include <filesystem>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "pcomm/base/system_limits.h"

namespace pcomm::mpi_internal::check {
namespace {

// pcomm names its threads, and UCX calls its own "async".
bool BelongsToLibrary(const std::string& folder) {
  const std::string name(
      absl::StripAsciiWhitespace(internal::ReadSmallFile(folder + "/comm")));
  return name.starts_with("pcomm:") || name == "async";
}

// A join, a lock and a condition all wait on a futex, whose fourth argument is
// its timeout.
bool WaitsWithoutTimeout(const std::string& folder) {
  const std::vector<std::string> call =
      absl::StrSplit(internal::ReadSmallFile(folder + "/syscall"), ' ');
  return call.size() > 4 && call[0] == absl::StrCat(SYS_futex) &&
         call[4] == "0x0";
}

}  // namespace

bool OtherThreads::AreParked(std::span<const pid_t> in_mpi) {
  std::string activity;
  std::error_code error;
  for (const auto& entry :
       std::filesystem::directory_iterator("/proc/self/task", error)) {
    const std::string folder = entry.path();
    pid_t thread = 0;
    if (!absl::SimpleAtoi(entry.path().filename().string(), &thread) ||
        std::ranges::count(in_mpi, thread) > 0 || BelongsToLibrary(folder))
      continue;
    if (!WaitsWithoutTimeout(folder)) return false;
    // The count of its sleeps tells whether it has run in between.
    const std::string status = internal::ReadSmallFile(folder + "/status");
    absl::StrAppend(
        &activity, thread,
        status.substr(
            std::min(status.size(), status.find("voluntary_ctxt_switches"))));
  }
  return !error && (std::exchange(last_activity_, activity) == activity ||
                    activity.empty());
}

}  // namespace pcomm::mpi_internal::check
