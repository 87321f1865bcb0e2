#include "pcomm/peer/group_table.h"

#include <utility>

#include "absl/status/status.h"
#include "gtest/gtest.h"
#include "pcomm/peer/fake_rank.h"
#include "pcomm/peer/group_kind.h"
#include "testing/suite/matchers.h"

namespace pcomm::internal {
namespace {

void DropNow(FakeRank& rank, GroupRef group) { rank.groups.Drop(*group); }

TEST(GroupTableTest, AGroupIsForgottenOnceAllContactsHaveDroppedIt) {
  FakeRank ranks[] = {{0, 2}, {1, 2}};
  GroupRef first = ranks[0].NewChild(*ranks[0].world);
  GroupRef second = ranks[1].NewChild(*ranks[1].world);
  EXPECT_EQ(first->id(), second->id());
  EXPECT_TRUE(ranks[0].groups.Contact(*first, 1));
  DropNow(ranks[0], std::move(first));
  DeliverAll(ranks);
  EXPECT_FAILS(ranks[1].groups.CheckSender(*second, 0), kAborted, "dropped");
  EXPECT_EQ(ranks[0].groups.size(), 2);

  DropNow(ranks[1], std::move(second));
  DeliverAll(ranks);
  for (const FakeRank& rank : ranks) EXPECT_EQ(rank.groups.size(), 1);
}

TEST(GroupTableTest, AForgottenGroupIsToldFromOneThatIsYetToBeMade) {
  FakeRank ranks[] = {{0, 2}, {1, 2}};
  DropNow(ranks[1], ranks[1].NewChild(*ranks[1].world));
  const GroupRef forgotten = ranks[0].NewChild(*ranks[0].world);
  const GroupRef unmade = ranks[0].NewChild(*ranks[0].world);
  ranks[0].groups.ContactAll(*forgotten);
  ranks[0].groups.ContactAll(*unmade);
  DeliverAll(ranks);
  EXPECT_FAILS(ranks[0].groups.CheckSender(*forgotten, 1), kAborted);
  EXPECT_OK(ranks[0].groups.CheckSender(*unmade, 1));

  // Without its parent, the other can no longer be made.
  ranks[1].groups.Drop(*ranks[1].world);
  DeliverAll(ranks);
  EXPECT_FAILS(ranks[0].groups.CheckSender(*unmade, 1), kAborted);
}

// A progress thread polls before Join has returned the world to the program.
TEST(GroupTableTest, TheWorldIsOpenToPeersBeforeAnyHandleRefersToIt) {
  FakeRank ranks[] = {{0, 2}, {1, 2}};
  GroupTable newborn(ranks[1].peers, ranks[1]);
  newborn.On(0, GroupHelloFrame{ranks[0].groups.LineageOf(*ranks[0].world)});
  EXPECT_FALSE(newborn.IsDropped(ranks[0].world->id()));
  EXPECT_EQ(newborn.World()->members().size(), 2);
}

TEST(GroupTableTest, ALostContactKeepsNoGroupAlive) {
  FakeRank rank(0, 2);
  GroupRef group = rank.NewChild(*rank.world);
  rank.groups.ContactAll(*group);
  DropNow(rank, std::move(group));
  EXPECT_EQ(rank.groups.size(), 2);
  rank.Lose(1);
  EXPECT_EQ(rank.groups.size(), 1);
}

TEST(GroupTableTest, AWideRevocationReachesLaterSubgroupsButNotThoseOfShrink) {
  FakeRank ranks[] = {{0, 2}, {1, 2}};
  const GroupRef earlier = ranks[1].NewChild(*ranks[1].world);
  ranks[0].groups.Revoke(*ranks[0].world, absl::AbortedError("enough"), {});
  DeliverAll(ranks);
  EXPECT_FAILS(ranks[1].world->revocation(), kAborted, "enough");
  EXPECT_OK(earlier->revocation());

  ranks[0].groups.Revoke(*ranks[0].world, absl::AbortedError("more"),
                         {.subgroups = true});
  DeliverAll(ranks);
  EXPECT_FAILS(earlier->revocation(), kAborted, "enough");
  EXPECT_FAILS(ranks[1].NewChild(*earlier)->revocation(), kAborted);
  EXPECT_OK(ranks[1].NewChild(*earlier, GroupKind::kRecovery)->revocation());
}

TEST(GroupTableTest, ARevocationComesBeforeTheDropThatItCaused) {
  FakeRank ranks[] = {{0, 3}, {1, 3}, {2, 3}};
  ranks[2].groups.Contact(*ranks[2].world, 1);
  DeliverAll(ranks);
  ranks[0].groups.Revoke(*ranks[0].world, absl::AbortedError("enough"), {});
  ranks[0].carrier().sent.pop_back();
  DeliverAll(ranks);
  ranks[1].groups.Drop(*ranks[1].world);
  DeliverAll(ranks);
  EXPECT_FAILS(ranks[2].world->revocation(), kAborted, "enough");
}

TEST(GroupTableTest, ARevocationIsRepeatedIfItsTellerFailsHalfway) {
  FakeRank ranks[] = {{0, 3}, {1, 3}, {2, 3}};
  ranks[0].groups.Revoke(*ranks[0].world, absl::AbortedError("enough"), {});
  ranks[0].carrier().sent.pop_back();
  DeliverAll(ranks);
  EXPECT_OK(ranks[2].world->revocation());
  ranks[1].Lose(0);
  DeliverAll(ranks);
  EXPECT_FAILS(ranks[2].world->revocation(), kAborted, "enough");
}

}  // namespace
}  // namespace pcomm::internal
