// Early returns for functions that return absl::Status or absl::StatusOr.
//
//   PCOMM_RETURN_IF_ERROR(sender.Flush());
//   PCOMM_ASSIGN_OR_RETURN(pcomm::Loan<double> loan, sender.Reserve());

#ifndef PCOMM_BASE_STATUS_MACROS_H_
#define PCOMM_BASE_STATUS_MACROS_H_

#include <utility>

#include "absl/base/optimization.h"
#include "absl/status/status.h"

#define PCOMM_RETURN_IF_ERROR(...)                    \
  do {                                                \
    if (::absl::Status pcomm_status_ = (__VA_ARGS__); \
        ABSL_PREDICT_FALSE(!pcomm_status_.ok())) {    \
      return pcomm_status_;                           \
    }                                                 \
  } while (false)

// Expands to several statements. If the type of `target` holds a comma, write
// `auto` for it.
#define PCOMM_ASSIGN_OR_RETURN(target, ...)                              \
  PCOMM_INTERNAL_ASSIGN(PCOMM_INTERNAL_JOIN(pcomm_result_, __COUNTER__), \
                        target, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define PCOMM_INTERNAL_ASSIGN(result, target, ...) \
  auto result = (__VA_ARGS__);                     \
  if (ABSL_PREDICT_FALSE(!result.ok())) {          \
    return ::std::move(result).status();           \
  }                                                \
  target = *::std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define PCOMM_INTERNAL_JOIN(a, b) PCOMM_INTERNAL_JOIN_EXPANDED(a, b)
#define PCOMM_INTERNAL_JOIN_EXPANDED(a, b) a##b

#endif  // PCOMM_BASE_STATUS_MACROS_H_
