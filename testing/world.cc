#include "pcomm/testing/world.h"

#include <cstdio>
#include <cstdlib>

#include "testing/current_job.h"

namespace pcomm::testing {

Job& CurrentJob() {
  if (internal::current_test_job == nullptr) {
    std::fputs(
        "pcomm: World() and CurrentJob() exist only during a TEST of a "
        "pcomm_test; a cc_test can use JoinInProcess\n",
        stderr);
    std::abort();
  }
  return *internal::current_test_job;
}

Group& World() { return CurrentJob().world(); }

}  // namespace pcomm::testing
