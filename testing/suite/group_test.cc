#include <utility>
#include <vector>

#include "testing/suite/channel_ends.h"

namespace pcomm::suite {
namespace {

PCOMM_SUITE(Groups);

TEST_P(Groups, NumberTheirMembersAndKeepTheirTrafficApart) {
  Run(3, [](Rig& rig) {
    if (rig.rank() == 1) return;
    const std::vector members = {Rank(2), Rank(0)};
    std::vector<Sender<Word>> outs;
    std::vector<Group> groups;
    const Rank other(rig.rank() == 2 ? 1 : 0);
    for (int i = 0; i < 2; ++i) {
      ASSERT_OK_AND_ASSIGN(Group group, rig.world().Subgroup(members));
      EXPECT_EQ(group.size(), 2);
      EXPECT_EQ(group.rank(), Rank(1 - other.value()));
      ASSERT_OK_AND_ASSIGN(auto out,
                           group.OpenSender<Word>(other, "x", {.capacity = 1}));
      EXPECT_EQ(out.peer(), other);
      ASSERT_OK(SendPattern(out, i, 1));
      outs.push_back(std::move(out));
      groups.push_back(std::move(group));
    }
    for (int i = 1; i >= 0; --i) {
      ASSERT_OK_AND_ASSIGN(auto in, groups[i].Accept<Word>("x"));
      EXPECT_EQ(in.peer(), other);
      EXPECT_OK(ReceivePattern(in, i, 1));
    }
  });
}

TEST_P(Groups, RefuseBadLists) {
  Run(2, {.seeds = 1}, [](Rig& rig) {
    Group& world = rig.world();
    const Rank self = world.rank();
    EXPECT_FAILS(world.Subgroup({{self, self}}), kInvalidArgument, "twice");
    EXPECT_FAILS(world.Subgroup({{self, Rank(2)}}), kInvalidArgument,
                 "no rank 2");
    EXPECT_FAILS(world.Subgroup({{rig.peer()}}), kInvalidArgument,
                 "calling rank");
  });
}

TEST_P(Groups, TheHostGroupHoldsTheRanksThatShareMemory) {
  Run(3, {.seeds = 1}, [](Rig& rig) {
    int sharing = 0;
    for (int rank = 0; rank < 3; ++rank) {
      ASSERT_OK_AND_ASSIGN(const auto carrier,
                           rig.world().CarrierTo(Rank(rank)));
      EXPECT_EQ(carrier == "shm", rig.world().HostOf(Rank(rank)) ==
                                      rig.world().HostOf(rig.world().rank()));
      sharing += carrier == "shm" ? 1 : 0;
    }
    ASSERT_OK_AND_ASSIGN(const Group host, rig.world().OnThisHost());
    EXPECT_EQ(host.size(), sharing);
    rig.Meet();
  });
}

TEST_P(Groups, ADroppedGroupTurnsDownWhatWaitsInIt) {
  Run(2, [](Rig& rig) {
    ASSERT_OK_AND_ASSIGN(Group group,
                         rig.world().Subgroup({{Rank(0), Rank(1)}}));
    if (rig.rank() == 1) {
      rig.Meet();
      {
        const Group dropped = std::move(group);
      }
      return rig.Meet();
    }
    ASSERT_OK_AND_ASSIGN(auto out,
                         group.OpenSender<Word>(Rank(1), "x", {.depth = 1}));
    ASSERT_OK(out.Send({}));
    ASSERT_OK(out.Flush());
    rig.Meet();
    EXPECT_FAILS(out.Reserve(), kUnavailable, "without opening its end");
    rig.Meet();
  });
}

}  // namespace
}  // namespace pcomm::suite
