#ifndef PCOMM_TESTING_TEST_RANK_H_
#define PCOMM_TESTING_TEST_RANK_H_

#include <optional>

#include "testing/journal.h"

namespace pcomm::internal {

// Set for the ranks that are to keep their output in the journal.
inline constexpr char kKeepOutputVariable[] = "PCOMM_TEST_KEEP_OUTPUT";

// Runs the tests as one rank, and returns the exit code. Each test gets a job
// of its own. The process exits after the first test that fails, which releases
// the ranks that wait for it. GoogleTest must have been initialised.
int RunTestsAsRank(std::optional<Journal> journal);

}  // namespace pcomm::internal

#endif  // PCOMM_TESTING_TEST_RANK_H_
