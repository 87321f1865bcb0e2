// These read quantities as people type them, in any case and with any spaces.
// An error says what would do.

#ifndef PCOMM_BASE_SPELLING_H_
#define PCOMM_BASE_SPELLING_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace pcomm::internal {

// Returns the text in lower case, without spaces, and with '-' for '_'.
std::string Plain(std::string_view text);

// Returns whether the text is "none", "off" or another word for no limit.
bool MeansNoLimit(std::string_view text);

// Takes "30", "30sec", "500ms", "5 minutes" or "1h30m". The result is above
// zero.
absl::StatusOr<absl::Duration> ParseTime(std::string_view text);

// Takes "4096", "1K", "4Gi" or "1.5 GB". Each unit is 1,024 times the last.
absl::StatusOr<size_t> ParseSize(std::string_view text);

}  // namespace pcomm::internal

#endif  // PCOMM_BASE_SPELLING_H_
