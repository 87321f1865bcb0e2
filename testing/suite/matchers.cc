#include "testing/suite/matchers.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "gtest/gtest.h"

namespace pcomm::suite {

bool CheckStatus(const char* file, int line, const absl::Status& status,
                 absl::StatusCode code,
                 std::initializer_list<std::string_view> phrases) {
  if (status.code() == code &&
      std::ranges::all_of(phrases, [&](std::string_view phrase) {
        return absl::StrContains(status.message(), phrase);
      })) {
    return true;
  }
  ADD_FAILURE_AT(file, line)
      << "expected " << code << " [" << absl::StrJoin(phrases, "] [")
      << "]\n but got " << status;
  return false;
}

}  // namespace pcomm::suite
