// Several ranks in one process, for a plain cc_test.
//
//   #include "pcomm/testing/in_process.h"
//
//   PCOMM_ASSIGN_OR_RETURN(std::vector<pcomm::Job> jobs,
//                          pcomm::testing::JoinInProcess(2));
//   std::jthread other([&] { Consume(jobs[1].world()); });
//   Produce(jobs[0].world());

#ifndef PCOMM_TESTING_IN_PROCESS_H_
#define PCOMM_TESTING_IN_PROCESS_H_

#include <vector>

#include "absl/status/statusor.h"
#include "pcomm/pcomm.h"

namespace pcomm::testing {

// Returns all ranks of one new job, in order. `options` apply to each, and must
// have no bootstrap. A rank works only while it is called, so give each a
// thread if one may block on another.
absl::StatusOr<std::vector<Job>> JoinInProcess(int ranks,
                                               const JobOptions& options = {});

}  // namespace pcomm::testing

#endif  // PCOMM_TESTING_IN_PROCESS_H_
