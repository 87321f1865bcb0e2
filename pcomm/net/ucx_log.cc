#include "pcomm/net/ucx_log.h"

#include <sys/eventfd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "absl/strings/match.h"
#include "pcomm/base/descriptor.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"

namespace pcomm::internal {
namespace {

std::atomic<UcxShortages> shortage_counts;
std::atomic<int> last_shortage_errno = EMFILE;
std::atomic<bool> redirects_log = false;
std::atomic<bool> hides_refusals = false;

void CountShortage(int error, bool in_accept) {
  last_shortage_errno = error;
  UcxShortages old = shortage_counts.load();
  while (!shortage_counts.compare_exchange_weak(
      old, {old.all + 1, old.accepts + (in_accept ? 1 : 0)})) {
  }
}

// UCX calls this before its own handler, from its own thread too.
[[gnu::format(printf, 6, 0)]] ucs_log_func_rc_t OnLogMessage(
    const char* /*file*/, unsigned /*line*/, const char* /*function*/,
    ucs_log_level_t level, const ucs_log_component_config_t* /*component*/,
    const char* format, va_list arguments) {
  // A rank may leave while a peer connects to it, which is no error. If it is
  // one, the link's status says so.
  if (hides_refusals &&
      absl::StartsWith(format, "tcp_ep %p: connection establishment for")) {
    return UCS_LOG_FUNC_RC_STOP;
  }
  const int error = errno;
  const bool redirects = redirects_log && level != UCS_LOG_LEVEL_FATAL;
  if (level != UCS_LOG_LEVEL_ERROR && !redirects) {
    return UCS_LOG_FUNC_RC_CONTINUE;
  }
  std::array<char, 1024> text = {};
  std::vsnprintf(text.data(), text.size(), format, arguments);
  if (level == UCS_LOG_LEVEL_ERROR) {
    const bool in_accept = absl::StartsWith(text.data(), "accept()");
    if (absl::StrContains(format, "ulimit -n")) {
      CountShortage(EMFILE, in_accept);
    } else if (absl::StrContains(format, "%m") &&
               (error == EMFILE || error == ENFILE || error == ENOBUFS ||
                (error == ENOMEM && in_accept))) {
      CountShortage(error, in_accept);
    }
  }
  if (redirects) std::fprintf(stderr, "UCX: %s\n", text.data());
  errno = error;  // The next handler expands %m too.
  return redirects ? UCS_LOG_FUNC_RC_STOP : UCS_LOG_FUNC_RC_CONTINUE;
}

}  // namespace

void WatchUcxLog(const UcxLibrary& ucx, bool loaded_here) {
  static std::atomic<decltype(ucx.ucs_log_push_handler)> watched = nullptr;
  redirects_log = !loaded_here && getenv("UCX_LOG_FILE") == nullptr;
  hides_refusals = loaded_here && getenv("UCX_LOG_LEVEL") == nullptr;
  if (watched.exchange(ucx.ucs_log_push_handler) != ucx.ucs_log_push_handler) {
    ucx.ucs_log_push_handler(OnLogMessage);
  }
}

UcxShortages CountUcxShortages() { return shortage_counts.load(); }

absl::Status LastUcxShortage(std::string_view action) {
  errno = last_shortage_errno;
  return SystemError(action);
}

absl::Status CheckSpareDescriptors(int count, std::string_view action) {
  std::vector<Descriptor> opened(count);
  for (Descriptor& each : opened) {
    PCOMM_ASSIGN_OR_RETURN(
        each, Descriptor::FromCall(eventfd(0, EFD_CLOEXEC), action));
  }
  return absl::OkStatus();
}

}  // namespace pcomm::internal
