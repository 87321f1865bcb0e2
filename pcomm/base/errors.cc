#include "pcomm/base/errors.h"

#include <sys/resource.h>

#include <cerrno>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace pcomm::internal {

absl::Status InContext(std::string_view context, const absl::Status& status) {
  if (status.ok()) return status;
  return absl::Status(status.code(),
                      absl::StrCat(context, ": ", status.message()));
}

absl::Status SystemError(std::string_view action) {
  const int error = errno;
  if (error == EMFILE) {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    return absl::ResourceExhaustedError(
        absl::StrCat("cannot ", action, ": the limit of ", limit.rlim_cur,
                     " open descriptors is reached; raise `ulimit -n`"));
  }
  return absl::ErrnoToStatus(error, absl::StrCat("cannot ", action));
}

std::string Quoted(std::string_view text) {
  return absl::StrCat("'", absl::Utf8SafeCHexEscape(text), "'");
}

absl::Status MovedFromError(std::string_view handle) {
  return absl::FailedPreconditionError(absl::StrCat(
      "this ", handle, " is empty: it was moved from, or already consumed"));
}

absl::Status InheritedError() {
  return absl::FailedPreconditionError(
      "this handle belongs to the parent process; a forked child cannot use "
      "it");
}

}  // namespace pcomm::internal
