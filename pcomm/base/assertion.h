// PCOMM_ASSERT states an invariant of the library itself. It is checked only
// where PCOMM_ASSERTIONS is defined, as it is in the sanitizer builds and in
// tools/soak. What a caller or a peer gets wrong is a status, and never an
// assertion.

#ifndef PCOMM_BASE_ASSERTION_H_
#define PCOMM_BASE_ASSERTION_H_

#include <cstdio>
#include <cstdlib>

namespace pcomm::internal {

#ifdef PCOMM_ASSERTIONS
inline constexpr bool kChecksAssertions = true;
#else
inline constexpr bool kChecksAssertions = false;
#endif

[[noreturn]] inline void FailAssertion(const char* file, int line,
                                       const char* condition) {
  std::fprintf(stderr, "%s:%d: pcomm has broken its invariant %s\n", file, line,
               condition);
  std::abort();
}

}  // namespace pcomm::internal

#define PCOMM_ASSERT(...)                                                 \
  do {                                                                    \
    if (::pcomm::internal::kChecksAssertions && !(__VA_ARGS__)) {         \
      ::pcomm::internal::FailAssertion(__FILE__, __LINE__, #__VA_ARGS__); \
    }                                                                     \
  } while (false)

#endif  // PCOMM_BASE_ASSERTION_H_
