#ifndef PCOMM_TESTING_JUNIT_H_
#define PCOMM_TESTING_JUNIT_H_

#include <span>
#include <string>

#include "testing/verdict.h"

namespace pcomm::internal {

// The JUnit XML that Bazel reads. Bytes that XML cannot hold appear as \xNN.
std::string ToJunitXml(std::span<const Verdict> verdicts);

}  // namespace pcomm::internal

#endif  // PCOMM_TESTING_JUNIT_H_
