#include "testing/self_launch.h"

#include <sys/auxv.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string_view>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/string_view.h"
#include "testing/cluster.h"
#include "tools/launch/launch.h"

namespace pcomm::internal {
namespace {

// As it was executed, not resolved, so that the ranks find their runfiles by
// it.
std::string OwnPath() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes it so.
  const char* path = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  std::error_code ignored;
  return std::filesystem::absolute(path, ignored);
}

}  // namespace

absl::StatusOr<launch::Outcome> LaunchSelf(launch::Options options,
                                           std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), OwnPath());
  options.ranks = kDeclaredRanks;
  if (!ClusterLauncher().empty()) {
    options.hosts = kDeclaredHosts;
    return ExecuteOnCluster(options, arguments);
  }
  options.hosts = kDeclaredHosts == 1 ? 0 : kDeclaredHosts;
  auto outcome = launch::Execute(options, arguments);
  if (options.hosts == 0 || !absl::IsPermissionDenied(outcome.status())) {
    return outcome;
  }
  absl::FPrintF(stderr,
                "pcomm: %s\npcomm: running on one host instead, through UCX "
                "over loopback\n",
                outcome.status().message());
  options.hosts = 0;
  options.environment.emplace_back("UCX_NET_DEVICES", "lo");
  if (!absl::StartsWithIgnoreCase(
          absl::StripAsciiWhitespace(
              absl::NullSafeStringView(std::getenv("PCOMM_TRANSPORT"))),
          "ucx")) {
    options.environment.emplace_back("PCOMM_TRANSPORT", "ucx");
  }
  return launch::Execute(options, arguments);
}

}  // namespace pcomm::internal
