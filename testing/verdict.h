// Turns what the ranks of one launch wrote down into a result for each test.

#ifndef PCOMM_TESTING_VERDICT_H_
#define PCOMM_TESTING_VERDICT_H_

#include <span>
#include <string>
#include <vector>

#include "testing/journal.h"
#include "tools/launch/options.h"

namespace pcomm::internal {

// Stands for a test where a failure belongs to none, as a leak at exit does.
inline constexpr char kOutsideAnyTest[] = "pcomm_test.OutsideAnyTest";

struct Verdict {
  enum class Result { kPassed, kSkipped, kFailed };

  std::string test;  // "Suite.Name".
  Result result = Result::kPassed;
  // Each names its rank. The likeliest cause of a failure comes first.
  std::vector<std::string> messages = {};
  double seconds = 0;
};

// In the order in which the tests ran, up to the first that failed. A test is
// skipped only if every rank skipped it.
std::vector<Verdict> Judge(std::span<const JournalEntry> entries,
                           const launch::Outcome& outcome);

}  // namespace pcomm::internal

#endif  // PCOMM_TESTING_VERDICT_H_
