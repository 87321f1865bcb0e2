// The group that a TEST of a pcomm_test runs in.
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

// All ranks of a job that was joined for this TEST alone. It lasts from before
// the fixture is made until after that is destroyed; the test fails if leaving
// the job does. Aborts at any other time, and outside a pcomm_test.
Group& World();

}  // namespace pcomm::testing

#endif  // PCOMM_TESTING_WORLD_H_
