#ifndef PCOMM_TESTING_CURRENT_JOB_H_
#define PCOMM_TESTING_CURRENT_JOB_H_

#include "pcomm/pcomm.h"

namespace pcomm::internal {

// The job behind testing::World(), or null between tests.
inline Job* current_test_job = nullptr;

}  // namespace pcomm::internal

#endif  // PCOMM_TESTING_CURRENT_JOB_H_
