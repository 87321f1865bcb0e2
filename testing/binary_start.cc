// Makes a pcomm_binary launch its ranks, unless it is one.

#include <unistd.h>

#include <cstdio>

#include "absl/strings/str_format.h"
#include "testing/self_launch.h"
#include "tools/launch/is_rank.h"

namespace pcomm::internal {
namespace {

// Runs before the program's own static initialisers, which are for ranks only.
// glibc passes such a function the arguments of main.
[[gnu::constructor(101)]] void LaunchUnlessRank(int argc, char** argv) {
  if (launch::IsRank()) return;
  const auto outcome = LaunchSelf({}, {argv + 1, argv + argc});
  if (outcome.ok()) _exit(outcome->exit_code());
  absl::FPrintF(stderr, "pcomm: %s\n", outcome.status().message());
  _exit(1);
}

}  // namespace
}  // namespace pcomm::internal
