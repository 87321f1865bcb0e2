// Building blocks for error messages.

#ifndef PCOMM_BASE_ERRORS_H_
#define PCOMM_BASE_ERRORS_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace pcomm::internal {

// `status` with "`context`: " before its message. OK stays OK.
absl::Status InContext(std::string_view context, const absl::Status& status);

// The failure in `errno` of an attempt to `action` ("create a socket"). Where a
// limit of the process was hit, the message names it.
absl::Status SystemError(std::string_view action);

// A user's text in single quotes, with control characters escaped.
std::string Quoted(std::string_view text);

// These two are for a handle that was moved from, and for one that a forked
// child has from its parent.
absl::Status MovedFromError(std::string_view handle);
absl::Status InheritedError();

}  // namespace pcomm::internal

#endif  // PCOMM_BASE_ERRORS_H_
