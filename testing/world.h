// The job and the group that a TEST of a pcomm_test runs in.
//
//   #include "pcomm/testing/world.h"
//
//   TEST(HaloTest, ReachesTheRightNeighbour) {
//     pcomm::Group& world = pcomm::testing::World();
//     ...
//   }

#ifndef PCOMM_TESTING_WORLD_H_
#define PCOMM_TESTING_WORLD_H_

#include "pcomm/pcomm.h"

namespace pcomm::testing {

// Returns the job that was joined for this TEST alone. It lasts from before the
// fixture is made until after that is destroyed. Unless the test has left it,
// it is left then, and the test fails if that does. Aborts at any other time,
// and outside a pcomm_test.
Job& CurrentJob();

// Returns all ranks of that job.
Group& World();

}  // namespace pcomm::testing

#endif  // PCOMM_TESTING_WORLD_H_
