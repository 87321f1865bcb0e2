#include "pcomm/base/system_limits.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <sstream>
#include <string_view>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace pcomm::internal {
namespace {

std::vector<std::string> Words(const std::string& path) {
  return absl::StrSplit(ReadSmallFile(path), absl::ByAnyChar(" \n"),
                        absl::SkipEmpty());
}

// Empty for "max" and -1, which mean no limit.
std::optional<uint64_t> NumberAt(const std::vector<std::string>& words,
                                 size_t index) {
  uint64_t number = 0;
  if (index >= words.size() || !absl::SimpleAtoi(words[index], &number)) {
    return std::nullopt;
  }
  return number;
}

std::optional<uint64_t> NumberIn(const std::string& path) {
  return NumberAt(Words(path), 0);
}

std::optional<uint64_t> NumberAfter(std::string_view key,
                                    const std::string& path) {
  const std::vector<std::string> words = Words(path);
  return NumberAt(words, absl::c_find(words, key) - words.begin() + 1);
}

struct ControlGroup {
  std::string folder;
  bool unified;  // Version 2.
};

// This process's groups for `controller`, and their ancestors.
std::vector<ControlGroup> ControlGroups(std::string_view controller,
                                        const std::string& root) {
  std::vector<ControlGroup> groups;
  for (const std::string& line : Words(root + "/proc/self/cgroup")) {
    const std::vector<std::string_view> fields =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const bool unified = fields[1].empty();
    const std::vector<std::string_view> controllers =
        absl::StrSplit(fields[1], ',');
    if (!unified && !absl::c_linear_search(controllers, controller)) continue;
    std::string folder =
        absl::StrCat(root, "/sys/fs/cgroup/", unified ? "" : controller, "/");
    groups.push_back({folder, unified});
    for (std::string_view part :
         absl::StrSplit(fields[2], '/', absl::SkipEmpty())) {
      absl::StrAppend(&folder, part, "/");
      groups.push_back({folder, unified});
    }
  }
  return groups;
}

}  // namespace

std::optional<size_t> LockedMemoryLimit() {
  rlimit limit = {};
  if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 ||
      limit.rlim_cur == RLIM_INFINITY) {
    return std::nullopt;
  }
  // Only a try tells whether the process is exempt. It touches no page.
  const size_t size = limit.rlim_cur + static_cast<size_t>(getpagesize());
  void* const pages = mmap(nullptr, size, PROT_NONE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) return limit.rlim_cur;
  const bool exempt = mlock2(pages, size, MLOCK_ONFAULT) == 0;
  munmap(pages, size);
  if (exempt) return std::nullopt;
  return limit.rlim_cur;
}

bool MakeRoomForDescriptors(size_t count) {
  rlimit limit = {};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || count <= limit.rlim_cur / 2)
    return true;
  limit.rlim_cur = std::min(limit.rlim_cur + count, limit.rlim_max);
  return setrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur >= count;
}

std::string ReadSmallFile(const std::string& path) {
  std::ostringstream contents;
  contents << std::ifstream(path).rdbuf();
  return std::move(contents).str();
}

absl::Status CheckMemoryHeadroom(size_t bytes, const std::string& root) {
  const std::optional<uint64_t> available_kib =
      NumberAfter("MemAvailable:", root + "/proc/meminfo");
  if (available_kib && bytes / 1024 > *available_kib) {
    return absl::ResourceExhaustedError(
        absl::StrCat(bytes, " bytes are needed, but the machine has only ",
                     *available_kib * 1024, " available"));
  }
  for (const auto& [folder, unified] : ControlGroups("memory", root)) {
    const std::optional<uint64_t> limit =
        NumberIn(folder + (unified ? "memory.max" : "memory.limit_in_bytes"));
    if (!limit) continue;
    const uint64_t charged =
        NumberIn(folder +
                 (unified ? "memory.current" : "memory.usage_in_bytes"))
            .value_or(0);
    if (charged + bytes <= *limit) continue;
    // The kernel drops cached files before it kills.
    const std::string statistics = folder + "memory.stat";
    const std::string scope = unified ? "" : "total_";
    const uint64_t cached =
        NumberAfter(scope + "inactive_file", statistics).value_or(0) +
        NumberAfter(scope + "active_file", statistics).value_or(0);
    const uint64_t used = charged - std::min(charged, cached);
    if (used + bytes > *limit) {
      return absl::ResourceExhaustedError(
          absl::StrCat(bytes, " bytes are needed, but the control group uses ",
                       used, " of its limit of ", *limit));
    }
  }
  return absl::OkStatus();
}

std::optional<double> CpuQuota(const std::string& root) {
  std::optional<double> least;
  for (const auto& [folder, unified] : ControlGroups("cpu", root)) {
    const std::optional<uint64_t> quota =
        NumberIn(folder + (unified ? "cpu.max" : "cpu.cfs_quota_us"));
    const std::optional<uint64_t> period =
        unified ? NumberAt(Words(folder + "cpu.max"), 1)
                : NumberIn(folder + "cpu.cfs_period_us");
    if (!quota || period.value_or(0) == 0) continue;
    const double cpus =
        static_cast<double>(*quota) / static_cast<double>(*period);
    least = std::min(least.value_or(cpus), cpus);
  }
  return least;
}

}  // namespace pcomm::internal
