#include <array>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mpi.h"
#include "pcomm/float16.h"
#include "testing/mpi/support.h"

namespace pcomm::mpi_test {
namespace {

int SumOfRanksBelow(int rank) { return rank * (rank - 1) / 2; }

// No rank waits for the others' arguments, so ranks run ahead. The sizes pass
// every way of posting, each for the first time.
TEST(CollectivesTest, ScansAndRootedCallsAreRightBackToBack) {
  const int rank = RankIn();
  for (int count = 1; count < 70'000; count *= 4) {
    const Ints own(count, rank);
    Ints out(count, -1);
    MPI_Exscan(own.data(), out.data(), count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    EXPECT_EQ(out, Ints(count, rank == 0 ? -1 : SumOfRanksBelow(rank)));
    MPI_Scan(own.data(), out.data(), count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    EXPECT_EQ(out, Ints(count, SumOfRanksBelow(rank + 1)));
    for (int root = 0; root < SizeOf(); ++root) {
      MPI_Reduce(own.data(), rank == root ? out.data() : nullptr, count,
                 MPI_INT, MPI_SUM, root, MPI_COMM_WORLD);
      MPI_Bcast(out.data(), count, MPI_INT, root, MPI_COMM_WORLD);
      EXPECT_EQ(out, Ints(count, SumOfRanksBelow(SizeOf())));
    }
  }
}

TEST(CollectivesTest, SmallRootedCallsRunFarAheadAndKeepTheirOrder) {
  const int last = SizeOf() - 1;
  for (const int count : {1, 500}) {
    for (int round = 0; round < 200; ++round) {
      Ints data(count, RankIn() == last ? round : -1);
      MPI_Bcast(data.data(), count, MPI_INT, last, MPI_COMM_WORLD);
      EXPECT_EQ(data, Ints(count, round));
    }
    for (int round = 0; round < 200; ++round) {
      Ints data(count, round);
      MPI_Reduce(RankIn() == last ? MPI_IN_PLACE : data.data(), data.data(),
                 count, MPI_INT, MPI_SUM, last, MPI_COMM_WORLD);
      EXPECT_EQ(data, Ints(count, RankIn() == last ? round * SizeOf() : round));
    }
  }
}

// Each rank describes its blocks in another way.
TEST(CollectivesTest, LargeBlocksArriveWhateverTheirLayouts) {
  constexpr int kBlock = 10'000;
  MPI_Datatype spaced = SpacedInt();
  const int in_step = 1 + RankIn() % 2;
  const int out_step = 1 + RankIn() / 2 % 2;
  MPI_Datatype in_type = in_step == 1 ? MPI_INT : spaced;
  MPI_Datatype out_type = out_step == 1 ? MPI_INT : spaced;
  MPI_Comm pair = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, RankIn() / 2, 0, &pair);
  for (MPI_Comm comm : {MPI_COMM_WORLD, pair}) {
    const size_t total = size_t{kBlock} * SizeOf(comm);
    const auto value = [](int from, size_t at) {
      return from + 100 * static_cast<int>(at);
    };
    Ints in(total * in_step, -2);
    Ints traded(total * out_step, -1);
    Ints gathered = traded;
    for (size_t at = 0; at < total; ++at) {
      const int from = static_cast<int>(at / kBlock);
      in[at * in_step] = value(RankIn(comm), at);
      traded[at * out_step] =
          value(from, size_t{kBlock} * RankIn(comm) + at % kBlock);
      gathered[at * out_step] = value(from, at % kBlock);
    }
    Ints out(traded.size(), -1);
    MPI_Alltoall(in.data(), kBlock, in_type, out.data(), kBlock, out_type,
                 comm);
    EXPECT_EQ(out, traded);
    MPI_Allgather(in.data(), kBlock, in_type, out.data(), kBlock, out_type,
                  comm);
    EXPECT_EQ(out, gathered);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_INT, out.data(), kBlock, out_type, comm);
    EXPECT_EQ(out, gathered);
  }
  MPI_Comm_free(&pair);
  MPI_Type_free(&spaced);
}

TEST(CollectivesTest, BlocksMayHaveGapsAndAnyOrder) {
  const int size = SizeOf();
  MPI_Datatype spaced = SpacedInt();
  const Ints ones(size, 1);
  Ints backwards(size);
  std::iota(backwards.rbegin(), backwards.rend(), 0);
  Ints expected(size_t{2} * size, -1);
  for (int rank = 0; rank < size; ++rank)
    expected[size_t{2} * backwards[rank]] = rank;

  const int own = RankIn();
  Ints all(expected.size(), -1);
  MPI_Allgatherv(&own, 1, MPI_INT, all.data(), ones.data(), backwards.data(),
                 spaced, MPI_COMM_WORLD);
  EXPECT_EQ(all, expected);
  int back = -1;
  MPI_Scatterv(all.data(), ones.data(), backwards.data(), spaced, &back, 1,
               MPI_INT, 1, MPI_COMM_WORLD);
  EXPECT_EQ(back, own);
  MPI_Alltoallv(MPI_IN_PLACE, nullptr, nullptr, MPI_DATATYPE_NULL, all.data(),
                ones.data(), backwards.data(), spaced, MPI_COMM_WORLD);
  for (int& value : expected) value = value < 0 ? value : own;
  EXPECT_EQ(all, expected);
  MPI_Type_free(&spaced);
}

TEST(CollectivesTest, AnInputThatIsTheOwnBlockFailsOnEveryRank) {
  ReturnErrors();
  Ints all(SizeOf());
  EXPECT_EQ(ClassOf(MPI_Allgather(&all[RankIn()], 1, MPI_INT, all.data(), 1,
                                  MPI_INT, MPI_COMM_WORLD)),
            MPI_ERR_BUFFER);
  EXPECT_EQ(MPI_Barrier(MPI_COMM_WORLD), MPI_SUCCESS);
}

TEST(CollectivesTest, InPlaceFormsUseTheOwnBlock) {
  const int size = SizeOf();
  const int rank = RankIn();
  Ints all(size, -1);
  all[rank] = rank;
  MPI_Gather(rank == 1 ? MPI_IN_PLACE : &all[rank], 1, MPI_INT, all.data(), 1,
             MPI_INT, 1, MPI_COMM_WORLD);
  EXPECT_TRUE(rank != 1 || all == CountingFrom(0, size));
  MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all.data(), 1, MPI_INT,
                MPI_COMM_WORLD);
  EXPECT_EQ(all, CountingFrom(0, size));
  MPI_Reduce_scatter(MPI_IN_PLACE, all.data(), Ints(size, 1).data(), MPI_INT,
                     MPI_SUM, MPI_COMM_WORLD);
  EXPECT_EQ(all[0], rank * size);
}

TEST(CollectivesTest, PairsWithPaddingFindTheFirstExtreme) {
  struct Pair {
    double value;
    int location;
  };
  std::array<Pair, 2> pairs = {
      {{RankIn() % 2 * 1.0, RankIn()}, {-RankIn() * 1.0, RankIn()}}};
  MPI_Allreduce(MPI_IN_PLACE, pairs.data(), 2, MPI_DOUBLE_INT, MPI_MAXLOC,
                MPI_COMM_WORLD);
  EXPECT_EQ(pairs[0].location, 1);
  EXPECT_EQ(pairs[1].location, 0);
}

// Appending digits does not commute. Each element has its digits and then their
// weight, with gaps.
void AppendDigits(void* in, void* inout, int* count,
                  MPI_Datatype* /*datatype*/) {
  for (ptrdiff_t i = 0; i < *count; ++i) {
    const int* const left = static_cast<int*>(in) + 4 * i;
    int* const right = static_cast<int*>(inout) + 4 * i;
    right[0] += left[0] * right[2];
    right[2] *= left[2];
  }
}

TEST(CollectivesTest, TheProgramsFunctionSeesItsOwnLayoutInRankOrder) {
  MPI_Datatype spaced = SpacedInt();
  MPI_Datatype number = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(2, spaced, &number);
  MPI_Type_commit(&number);
  MPI_Op append = MPI_OP_NULL;
  MPI_Op_create(AppendDigits, /*commute=*/0, &append);
  Ints numbers;
  for (int i = 0; i < 3000; ++i)
    numbers.insert(numbers.end(), {RankIn() + 1, -1, 10, -1});
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(MPI_IN_PLACE, numbers.data(), 3000, number, append,
                 MPI_COMM_WORLD, &request);
  MPI_Op_free(&append);
  MPI_Type_free(&number);
  MPI_Type_free(&spaced);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  int digits = 0;
  for (int rank = 0; rank < SizeOf(); ++rank) digits = 10 * digits + rank + 1;
  EXPECT_EQ(numbers.front(), digits);
  EXPECT_EQ(numbers[numbers.size() - 4], digits);
  EXPECT_EQ(numbers.back(), -1);
}

TEST(CollectivesTest, PersistentOnesMayStartInAnyOrder) {
  int from_root = 0;
  int sum = 0;
  std::array<MPI_Request, 2> requests = {};
  MPI_Bcast_init(&from_root, 1, MPI_INT, 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                 &requests[0]);
  MPI_Allreduce_init(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD,
                     MPI_INFO_NULL, &requests[1]);
  for (int step = 1; step < 4; ++step) {
    from_root = RankIn() == 0 ? step : -1;
    sum = step;
    MPI_Start(&requests[RankIn() % 2]);
    MPI_Start(&requests[1 - RankIn() % 2]);
    MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
    EXPECT_EQ(from_root, step);
    EXPECT_EQ(sum, step * SizeOf());
  }
  for (MPI_Request& request : requests) MPI_Request_free(&request);
}

TEST(CollectivesTest, EachSideOfAnIntercommunicatorGetsTheOthers) {
  MPI_Comm both = EvenAgainstOdd();
  const int own = RankIn();
  Ints others;
  for (int rank = 1 - own % 2; rank < SizeOf(); rank += 2)
    others.push_back(rank);
  Ints gathered(others.size());
  MPI_Allgather(&own, 1, MPI_INT, gathered.data(), 1, MPI_INT, both);
  EXPECT_EQ(gathered, others);
  int value = 0;
  MPI_Allreduce(&own, &value, 1, MPI_INT, MPI_SUM, both);
  EXPECT_EQ(value, std::accumulate(others.begin(), others.end(), 0));
  value = own;
  MPI_Bcast(&value, 1, MPI_INT,
            own % 2 == 1 ? 1
            : own == 2   ? MPI_ROOT
                         : MPI_PROC_NULL,
            both);
  EXPECT_EQ(value, own % 2 == 1 ? 2 : own);
  MPI_Comm_free(&both);
}

TEST(CollectivesTest, ABadArgumentLeavesTheCommunicatorUsable) {
  ReturnErrors();
  Ints in(size_t{2} * SizeOf(), 1);
  Ints out(in.size());
  EXPECT_EQ(ClassOf(MPI_Bcast(in.data(), 1, MPI_INT, SizeOf(), MPI_COMM_WORLD)),
            MPI_ERR_ROOT);
  EXPECT_EQ(ClassOf(MPI_Allreduce(in.data(), out.data(), 1, MPI_FLOAT, MPI_BAND,
                                  MPI_COMM_WORLD)),
            MPI_ERR_OP);
  EXPECT_EQ(ClassOf(MPI_Allreduce(in.data(), in.data(), 1, MPI_INT, MPI_SUM,
                                  MPI_COMM_WORLD)),
            MPI_ERR_BUFFER);
  EXPECT_THAT(ClassOf(MPI_Allgather(in.data(), 1, MPI_INT, out.data(), 2,
                                    MPI_INT, MPI_COMM_WORLD)),
              ::testing::AnyOf(MPI_ERR_ARG, MPI_ERR_COUNT));
  ASSERT_EQ(
      MPI_Allreduce(in.data(), out.data(), 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD),
      MPI_SUCCESS);
  EXPECT_EQ(out[0], SizeOf());
}

#ifdef MPIX_C_FLOAT16
TEST(CollectivesTest, MpichsNumbersOfSixteenBitsAreSummed) {
  Float16 half(1.5F);
  BFloat16 brain(1.5F);
  MPI_Allreduce(MPI_IN_PLACE, &half, 1, MPIX_C_FLOAT16, MPI_SUM,
                MPI_COMM_WORLD);
  MPI_Allreduce(MPI_IN_PLACE, &brain, 1, MPIX_BFLOAT16, MPI_SUM,
                MPI_COMM_WORLD);
  EXPECT_EQ(static_cast<float>(half), 1.5 * SizeOf());
  EXPECT_EQ(static_cast<float>(brain), 1.5 * SizeOf());
}
#endif

}  // namespace
}  // namespace pcomm::mpi_test
