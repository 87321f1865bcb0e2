#ifndef PCOMM_TESTING_TEST_RANK_H_
#define PCOMM_TESTING_TEST_RANK_H_

namespace pcomm::internal {

// Runs the tests as one rank, and returns the exit code. Each test gets a job
// of its own. The process exits after the first test that fails, which releases
// the ranks that wait for it. GoogleTest must have been initialised.
int RunTestsAsRank();

}  // namespace pcomm::internal

#endif  // PCOMM_TESTING_TEST_RANK_H_
