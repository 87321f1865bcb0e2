#include "tools/cli/doctor/limits.h"

#include <sys/resource.h>

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "pcomm/base/fence.h"
#include "pcomm/base/system_limits.h"
#include "pcomm/carrier/carrier.h"

namespace pcomm::cli {
namespace {

rlim_t LimitOn(int resource) {
  rlimit limit = {};
  getrlimit(resource, &limit);
  return limit.rlim_cur;
}

// A limit that a rank's whole memory budget should fit.
Finding ExamineBytes(const char* topic, int resource, size_t budget,
                     const char* remedy) {
  const rlim_t limit = LimitOn(resource);
  return {
      topic,
      limit == RLIM_INFINITY ? "unlimited" : absl::StrCat(limit >> 10, " KiB"),
      limit >= budget ? "" : remedy};
}

Finding ExamineDescriptors(int ranks) {
  constexpr rlim_t kForTheProgram = 256;
  const rlim_t wanted = internal::kDescriptorsPerPeer * ranks + kForTheProgram;
  rlimit limit = {};
  getrlimit(RLIMIT_NOFILE, &limit);
  // Join raises the soft limit where the job needs it.
  return {
      "descriptors",
      absl::StrCat(limit.rlim_cur, ", and up to ", limit.rlim_max),
      limit.rlim_max >= wanted
          ? ""
          : absl::StrCat("each peer takes a few; `ulimit -n ", wanted, "`")};
}

Finding ExamineHugePages() {
  constexpr char kFile[] = "/sys/kernel/mm/transparent_hugepage/shmem_enabled";
  // It lists the choices, with the one in force in brackets.
  const std::string choices = internal::ReadSmallFile(kFile);
  const size_t open = choices.find('[');
  if (open == std::string::npos) {
    return {"huge pages", "not offered",
            "large channels work without; they need a kernel with "
            "CONFIG_TRANSPARENT_HUGEPAGE"};
  }
  const std::string mode =
      choices.substr(open + 1, choices.find(']') - open - 1);
  return {"huge pages", absl::StrCat(mode, ", for shared memory"),
          mode != "never" && mode != "deny"
              ? ""
              : absl::StrCat("channels of 2 MiB and more can use them; as "
                             "root, `echo advise >",
                             kFile, "`")};
}

Finding ExamineFences() {
  if (internal::EnableAsymmetricFences()) return {"membarrier", "available"};
  return {"membarrier", "refused, so each send on a host pays for a fence",
          "allow the membarrier system call in the seccomp profile"};
}

}  // namespace

std::vector<Finding> ExamineLimits(const internal::Settings& settings,
                                   int ranks) {
  return {ExamineBytes("locked memory", RLIMIT_MEMLOCK, settings.memory_budget,
                       "an RDMA card locks every channel; `ulimit -l "
                       "unlimited`, or LimitMEMLOCK=infinity for the service "
                       "that starts the ranks"),
          ExamineBytes("file size", RLIMIT_FSIZE, settings.memory_budget,
                       "it also caps shared memory; `ulimit -f unlimited`"),
          ExamineDescriptors(ranks), ExamineHugePages(), ExamineFences()};
}

}  // namespace pcomm::cli
