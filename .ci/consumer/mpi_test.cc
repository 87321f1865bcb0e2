#include "mpi.h"
#include "gtest/gtest.h"

namespace {

TEST(MpiTest, SumsOverTwoHosts) {
  int count = 1;
  MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  EXPECT_EQ(count, 2);
}

}  // namespace
