// These are the types of flags that take a unit, as in `1K` or `500ms`.

#ifndef PCOMM_TOOLS_CLI_QUANTITIES_H_
#define PCOMM_TOOLS_CLI_QUANTITIES_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "pcomm/base/spelling.h"

namespace pcomm::cli {

// A bare number may be out of range, since each subcommand states its own.
struct Bytes {
  size_t count = 0;

  friend bool AbslParseFlag(std::string_view text, Bytes* flag,
                            std::string* error) {
    if (absl::SimpleAtoi(text, &flag->count)) return true;
    const auto size = internal::ParseSize(text);
    flag->count = size.value_or(0);
    *error = size.status().message();
    return size.ok();
  }
  friend std::string AbslUnparseFlag(Bytes flag) {
    return absl::StrCat(flag.count);
  }
};

struct Seconds {
  double count = 0;

  friend bool AbslParseFlag(std::string_view text, Seconds* flag,
                            std::string* error) {
    if (absl::SimpleAtod(text, &flag->count)) return true;
    const auto time = internal::ParseTime(text);
    flag->count = absl::ToDoubleSeconds(time.value_or(absl::ZeroDuration()));
    *error = time.status().message();
    return time.ok();
  }
  friend std::string AbslUnparseFlag(Seconds flag) {
    return absl::StrCat(flag.count);
  }
};

}  // namespace pcomm::cli

#endif  // PCOMM_TOOLS_CLI_QUANTITIES_H_
