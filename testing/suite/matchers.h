// Assertions on statuses. They do their work out of line, which keeps the tests
// quick to compile.

#ifndef PCOMM_TESTING_SUITE_MATCHERS_H_
#define PCOMM_TESTING_SUITE_MATCHERS_H_

#include <initializer_list>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/status_macros.h"

namespace pcomm::suite {

inline absl::Status StatusOf(absl::Status status) { return status; }
template <typename T>
const absl::Status& StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Adds a failure and returns false, unless `status` has that code and its
// message holds each of `phrases`.
bool CheckStatus(const char* file, int line, const absl::Status& status,
                 absl::StatusCode code,
                 std::initializer_list<std::string_view> phrases = {});

}  // namespace pcomm::suite

// EXPECT_FAILS(sender.Reserve(), kAborted, "rank 1", "dropped");
#define EXPECT_FAILS(result, code, ...)                         \
  ::pcomm::suite::CheckStatus(__FILE__, __LINE__,               \
                              ::pcomm::suite::StatusOf(result), \
                              ::absl::StatusCode::code, {__VA_ARGS__})
#define EXPECT_OK(...) EXPECT_FAILS((__VA_ARGS__), kOk)
#define ASSERT_OK(...)                   \
  do {                                   \
    if (!EXPECT_OK(__VA_ARGS__)) return; \
  } while (false)

#define ASSERT_OK_AND_ASSIGN(target, ...)                                     \
  PCOMM_SUITE_ASSIGN(PCOMM_INTERNAL_JOIN(pcomm_result_, __COUNTER__), target, \
                     __VA_ARGS__)
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define PCOMM_SUITE_ASSIGN(result, target, ...) \
  auto result = (__VA_ARGS__);                  \
  ASSERT_OK(result);                            \
  target = *::std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#endif  // PCOMM_TESTING_SUITE_MATCHERS_H_
