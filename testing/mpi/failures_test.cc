#include <utility>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mpi.h"
#include "pcomm/testing/world.h"
#include "testing/mpi/support.h"

namespace pcomm::mpi_test {
namespace {

// The others see the rank fail, as one does that ends without a goodbye.
void FailThisRank() { const Job abandoned = std::move(testing::CurrentJob()); }

// Frees the group, and returns its ranks of MPI_COMM_WORLD.
Ints WorldRanksIn(MPI_Group group) {
  MPI_Group world = MPI_GROUP_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  int size = 0;
  MPI_Group_size(group, &size);
  Ints ranks(size);
  MPI_Group_translate_ranks(group, size, CountingFrom(0, size).data(), world,
                            ranks.data());
  MPI_Group_free(&world);
  MPI_Group_free(&group);
  return ranks;
}

TEST(FailuresTest, ARevocationEndsEveryKindOfWaitButSparesADuplicate) {
  ReturnErrors();
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_dup(comm, &copy);
  MPI_Request requests[2];
  MPI_Barrier_init(comm, MPI_INFO_NULL, &requests[0]);
  MPI_Recv_init(nullptr, 0, MPI_INT, MPI_ANY_SOURCE, 0, comm, &requests[1]);
  if (RankIn() > 0) MPI_Startall(2, requests);
  MPI_Barrier(MPI_COMM_WORLD);
  if (RankIn() == 0) MPIX_Comm_revoke(comm);
  for (MPI_Request& request : requests) {
    EXPECT_EQ(ClassOf(MPI_Wait(&request, MPI_STATUS_IGNORE)),
              RankIn() > 0 ? MPIX_ERR_REVOKED : MPI_SUCCESS);
    MPI_Request_free(&request);
  }
  int flag = 0;
  MPIX_Comm_is_revoked(comm, &flag);
  EXPECT_EQ(flag, 1);
  EXPECT_EQ(ClassOf(MPI_Barrier(comm)), MPIX_ERR_REVOKED);
  EXPECT_EQ(ClassOf(MPI_Send(nullptr, 0, MPI_INT, Right(), 0, comm)),
            MPIX_ERR_REVOKED);
  EXPECT_EQ(MPI_Barrier(copy), MPI_SUCCESS);
  flag = ~(1 << RankIn());
  EXPECT_EQ(MPIX_Comm_agree(comm, &flag), MPI_SUCCESS);
  EXPECT_EQ(flag, -(1 << SizeOf()));
  MPI_Comm_free(&copy);
  MPI_Comm_free(&comm);
}

TEST(FailuresTest, EachSideOfAnIntercommunicatorGetsTheOthersFlags) {
  MPI_Comm both = EvenAgainstOdd();
  int flag = RankIn() % 2 == 0 ? -6 : 3;
  MPIX_Comm_agree(both, &flag);
  EXPECT_EQ(flag, RankIn() % 2 == 0 ? 3 : -6);
  MPI_Comm_free(&both);
}

TEST(FailuresTest, AnAgreementFailsAlikeUntilAllHaveAcknowledged) {
  ReturnErrors();
  if (RankIn() == 0) return FailThisRank();
  for (const int last_to_acknowledge : {1, SizeOf()}) {
    int flag = RankIn() == 1 ? 5 : 7;
    EXPECT_EQ(ClassOf(MPIX_Comm_agree(MPI_COMM_WORLD, &flag)),
              MPIX_ERR_PROC_FAILED);
    EXPECT_EQ(flag, 5);
    MPI_Group group = MPI_GROUP_NULL;
    MPIX_Comm_get_failed(MPI_COMM_WORLD, &group);
    EXPECT_EQ(WorldRanksIn(group), Ints{0});
    if (RankIn() <= last_to_acknowledge) MPIX_Comm_failure_ack(MPI_COMM_WORLD);
    MPIX_Comm_failure_get_acked(MPI_COMM_WORLD, &group);
    EXPECT_EQ(WorldRanksIn(group),
              Ints(RankIn() <= last_to_acknowledge ? 1 : 0, 0));
  }
  int flag = 1;
  EXPECT_EQ(MPIX_Comm_agree(MPI_COMM_WORLD, &flag), MPI_SUCCESS);
}

TEST(FailuresTest, TheSurvivorsShrinkAndKeepTheirOrder) {
  ReturnErrors();
  if (RankIn() == 1) return FailThisRank();
  const int code = MPI_Barrier(MPI_COMM_WORLD);
  EXPECT_EQ(ClassOf(code), MPIX_ERR_PROC_FAILED);
  EXPECT_THAT(TextOf(code), ::testing::HasSubstr("rank 1 has"));
  MPI_Comm shrunk = MPI_COMM_NULL;
  ASSERT_EQ(MPIX_Comm_shrink(MPI_COMM_WORLD, &shrunk), MPI_SUCCESS);
  const int own = RankIn();
  Ints ranks(SizeOf(shrunk));
  EXPECT_EQ(MPI_Allgather(&own, 1, MPI_INT, ranks.data(), 1, MPI_INT, shrunk),
            MPI_SUCCESS);
  Ints expected = CountingFrom(1, SizeOf() - 1);
  expected[0] = 0;
  EXPECT_EQ(ranks, expected);
  MPI_Comm_free(&shrunk);
}

TEST(FailuresTest, ReceivesFromAnyRankStayPendingUntilTheAcknowledgement) {
  ReturnErrors();
  if (RankIn() == 1) return FailThisRank();
  int value = 42;
  if (RankIn() == 2) {
    MPI_Recv(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  }
  if (RankIn() != 0) return;
  value = 0;
  MPI_Request kept = MPI_REQUEST_NULL;
  MPI_Request cancelled = MPI_REQUEST_NULL;
  MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &kept);
  MPI_Irecv(nullptr, 0, MPI_INT, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &cancelled);
  MPI_Status status;
  for (MPI_Request* const request : {&cancelled, &kept, &kept})
    EXPECT_EQ(ClassOf(MPI_Wait(request, &status)),
              MPIX_ERR_PROC_FAILED_PENDING);
  EXPECT_EQ(ClassOf(MPI_Recv(nullptr, 0, MPI_INT, MPI_ANY_SOURCE, 2,
                             MPI_COMM_WORLD, &status)),
            MPIX_ERR_PROC_FAILED);
  MPI_Cancel(&cancelled);
  EXPECT_EQ(MPI_Wait(&cancelled, &status), MPI_SUCCESS);
  int count = 0;
  MPIX_Comm_ack_failed(MPI_COMM_WORLD, SizeOf(), &count);
  EXPECT_EQ(count, 1);
  MPI_Send(nullptr, 0, MPI_INT, 2, 0, MPI_COMM_WORLD);
  EXPECT_EQ(MPI_Wait(&kept, &status), MPI_SUCCESS);
  EXPECT_EQ(status.MPI_SOURCE, 2);
  EXPECT_EQ(value, 42);
}

}  // namespace
}  // namespace pcomm::mpi_test
