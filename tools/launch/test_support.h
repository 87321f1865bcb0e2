// What the launcher's tests share.

#ifndef PCOMM_TOOLS_LAUNCH_TEST_SUPPORT_H_
#define PCOMM_TOOLS_LAUNCH_TEST_SUPPORT_H_

#include <unistd.h>

#include <cstdio>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "pcomm/base/options.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/boot/launcher/client.h"
#include "tools/launch/launch.h"
#include "tools/launch/subprocess.h"

namespace pcomm::launch {

inline void Print(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

[[noreturn]] inline void Hang() {
  while (true) pause();
}

// Behaves as the main function of a launcher.
inline int LauncherMain(const Options& options,
                        const std::function<int(int)>& body) {
  const absl::StatusOr<Outcome> outcome = Run(options, body);
  if (outcome.ok()) return outcome->exit_code();
  std::fprintf(stderr, "%s\n", outcome.status().ToString().c_str());
  return 1;
}

inline Subprocess Launcher(const Options& options,
                           const std::function<int(int)>& body) {
  return Subprocess([&] { return LauncherMain(options, body); });
}

inline Bootstrap BeginJoin(absl::Duration timeout = absl::InfiniteDuration()) {
  return internal::BootstrapFromLauncher(timeout).value().value();
}

inline absl::StatusOr<std::string> Gather(const Bootstrap& join,
                                          std::string_view mine) {
  std::string all(mine.size() * join.size, '\0');
  PCOMM_RETURN_IF_ERROR(join.all_gather(
      std::as_bytes(std::span(mine)), std::as_writable_bytes(std::span(all))));
  return all;
}

// Returns once every rank has called it.
inline void Barrier() { Gather(BeginJoin(), "").value(); }

}  // namespace pcomm::launch

#endif  // PCOMM_TOOLS_LAUNCH_TEST_SUPPORT_H_
