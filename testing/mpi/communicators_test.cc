#include <array>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mpi.h"
#include "pcomm/mpi/group.h"
#include "pcomm/pcomm.h"
#include "testing/mpi/support.h"

namespace pcomm::mpi_test {
namespace {

TEST(CommunicatorsTest, GroupsKeepTheOrderOfTheirRanks) {
  MPI_Group world = MPI_GROUP_NULL;
  MPI_Group backwards = MPI_GROUP_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  int ranges[1][3] = {{2, 0, -2}};
  MPI_Group_range_incl(world, 1, ranges, &backwards);
  Ints ranks(3);
  MPI_Group_translate_ranks(world, 3, CountingFrom(0, 3).data(), backwards,
                            ranks.data());
  EXPECT_EQ(ranks, (Ints{1, MPI_UNDEFINED, 0}));
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_create(MPI_COMM_WORLD, backwards, &comm);
  ASSERT_EQ(comm != MPI_COMM_NULL, RankIn() == 0 || RankIn() == 2);
  if (comm != MPI_COMM_NULL) {
    EXPECT_EQ(RankIn(comm), 1 - RankIn() / 2);
    MPI_Comm_free(&comm);
  }
  MPI_Group_free(&backwards);
  MPI_Group_free(&world);
}

TEST(CommunicatorsTest, ADuplicateHasMessagesOfItsOwn) {
  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  int result = 0;
  MPI_Comm_compare(copy, MPI_COMM_WORLD, &result);
  EXPECT_EQ(result, MPI_CONGRUENT);
  std::array<int, 2> words = {1, 2};
  MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
  MPI_Bsend(&words[0], 1, MPI_INT, Right(), 0, MPI_COMM_WORLD);
  MPI_Bsend(&words[1], 1, MPI_INT, Right(), 0, copy);
  MPI_Recv(&words[0], 1, MPI_INT, Left(), 0, copy, MPI_STATUS_IGNORE);
  MPI_Recv(&words[1], 1, MPI_INT, Left(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  EXPECT_THAT(words, ::testing::ElementsAre(2, 1));
  MPI_Comm_free(&copy);
}

TEST(CommunicatorsTest, AMergerPutsTheHighSideLast) {
  MPI_Comm both = EvenAgainstOdd();
  MPI_Comm merged = MPI_COMM_NULL;
  const bool is_even = RankIn() % 2 == 0;
  MPI_Intercomm_merge(both, /*high=*/is_even ? 1 : 0, &merged);
  EXPECT_EQ(RankIn(merged), RankIn() / 2 + (is_even ? SizeOf() / 2 : 0));
  MPI_Comm_free(&merged);
  MPI_Comm_free(&both);
}

// Libraries count the uses of a key in this way, and free it once too often.
int CountAndFreeKey(MPI_Comm /*comm*/, int keyval, void* count,
                    void* /*extra_state*/) {
  ++*static_cast<int*>(count);
  return MPI_Comm_free_keyval(&keyval);
}

TEST(CommunicatorsTest, AttributesAreCopiedAndDeleted) {
  int keyval = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(MPI_COMM_DUP_FN, CountAndFreeKey, &keyval, nullptr);
  std::array<MPI_Comm, 2> comms = {};
  int deletions = 0;
  MPI_Comm_dup(MPI_COMM_SELF, &comms[0]);
  MPI_Comm_set_attr(comms[0], keyval, &deletions);
  MPI_Comm_dup(comms[0], &comms[1]);
  void* value = nullptr;
  int flag = 0;
  MPI_Comm_get_attr(comms[1], keyval, static_cast<void*>(&value), &flag);
  EXPECT_EQ(value, &deletions);
  for (MPI_Comm& comm : comms) MPI_Comm_free(&comm);
  EXPECT_EQ(deletions, 2);
}

TEST(CommunicatorsTest, TheNullHandleHasAName) {
  char name[MPI_MAX_OBJECT_NAME];
  int length = 0;
  MPI_Comm_get_name(MPI_COMM_NULL, name, &length);
  EXPECT_STREQ(name, "MPI_COMM_NULL");
}

TEST(CommunicatorsTest, AWaitInTheTypedInterfaceAdvancesMpi) {
  Group group = GroupOf(MPI_COMM_WORLD).value();
  ASSERT_EQ(group.rank(), Rank(RankIn()));
  // The odd ranks join the typed call only after the collective, which needs
  // the even ones' help.
  Ints sums(100'000, 1);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(MPI_IN_PLACE, sums.data(), 100'000, MPI_INT, MPI_SUM,
                 MPI_COMM_WORLD, &request);
  if (RankIn() % 2 == 1) MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT_EQ(AllReduce(group, 1, Sum()).value(), SizeOf());
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT_EQ(sums.back(), SizeOf());
  EXPECT_EQ(GroupOf(MPI_COMM_NULL).status().code(),
            absl::StatusCode::kInvalidArgument);
}

}  // namespace
}  // namespace pcomm::mpi_test
