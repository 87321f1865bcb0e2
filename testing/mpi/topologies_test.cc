#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mpi.h"
#include "testing/mpi/support.h"

namespace pcomm::mpi_test {
namespace {

Ints Dimensions(int ranks, Ints dims) {
  MPI_Dims_create(ranks, static_cast<int>(dims.size()), dims.data());
  return dims;
}

TEST(TopologiesTest, OfEquallySpreadDimensionsTheLargerSmallOnesWin) {
  Ints dims(5);
  MPI_Dims_create(98'784, 5, dims.data());
  EXPECT_EQ(dims, (Ints{14, 14, 9, 8, 7}));
}

TEST(TopologiesTest, DimensionsLieCloseTogether) {
  EXPECT_EQ(Dimensions(7, {0, 0}), (Ints{7, 1}));
  EXPECT_EQ(Dimensions(24, {0, 3, 0}), (Ints{4, 3, 2}));
  EXPECT_EQ(Dimensions(5040, {0, 0, 0}), (Ints{21, 16, 15}));
  EXPECT_EQ(Dimensions(2'095'133'040, {0, 0, 0}), (Ints{1292, 1287, 1260}));
}

TEST(TopologiesTest, NeighboursOnBothSidesKeepTheirBlocksApart) {
  MPI_Comm grid = MPI_COMM_NULL;
  MPI_Cart_create(MPI_COMM_WORLD, 3, Ints{2, 1, 1}.data(), Ints{1, 1, 0}.data(),
                  /*reorder=*/0, &grid);
  ASSERT_EQ(grid != MPI_COMM_NULL, RankIn() < 2);
  if (grid == MPI_COMM_NULL) return;
  const int own = 10 * RankIn();
  const int other = 10 - own;
  Ints in(6, -1);
  MPI_Neighbor_alltoall(CountingFrom(own, 6).data(), 1, MPI_INT, in.data(), 1,
                        MPI_INT, grid);
  EXPECT_EQ(in, (Ints{other + 1, other, own + 3, own + 2, -1, -1}));
  MPI_Comm column = MPI_COMM_NULL;
  MPI_Cart_sub(grid, Ints{0, 1, 1}.data(), &column);
  EXPECT_EQ(SizeOf(column), 1);
  MPI_Comm_free(&column);
  MPI_Comm_free(&grid);
}

TEST(TopologiesTest, AGridThatIsTooLargeGivesNoCommunicator) {
  ReturnErrors();
  MPI_Comm grid = MPI_COMM_WORLD;
  EXPECT_EQ(
      ClassOf(MPI_Cart_create(MPI_COMM_WORLD, 1, Ints{SizeOf() + 1}.data(),
                              Ints{0}.data(), 0, &grid)),
      MPI_ERR_ARG);
  EXPECT_EQ(grid, MPI_COMM_NULL);
}

TEST(TopologiesTest, OneRankMayDescribeTheEdgesOfAll) {
  const int size = SizeOf();
  Ints destinations = CountingFrom(1, size);
  destinations.back() = 0;
  MPI_Comm ring = MPI_COMM_NULL;
  MPI_Dist_graph_create(MPI_COMM_WORLD, RankIn() == 1 ? size : 0,
                        CountingFrom(0, size).data(), Ints(size, 1).data(),
                        destinations.data(), MPI_UNWEIGHTED, MPI_INFO_NULL,
                        /*reorder=*/0, &ring);
  const int own = RankIn();
  int heard = -1;
  MPI_Neighbor_allgather(&own, 1, MPI_INT, &heard, 1, MPI_INT, ring);
  EXPECT_EQ(heard, Left());
  MPI_Comm_free(&ring);
}

}  // namespace
}  // namespace pcomm::mpi_test
