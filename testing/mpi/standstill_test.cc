// Real ranks seldom stand still while a message is on its way, so these cases
// are made by hand.

#include "pcomm/mpi/check/standstill.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace pcomm::mpi_internal::check {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr uint64_t kContext = 7;

Standstill WaitingFor(Offer::Kind kind, std::vector<int32_t> peers,
                      int tag = 0) {
  const Offer offer = {kind, kContext,
                       peers.size() == 1 ? peers[0] : Offer::kAny, tag};
  return {.needs = {{offer, std::move(peers), {}, /*collective=*/2}},
          .offers = {offer}};
}

TEST(StandstillTest, AMatchedPairIsOnlySlow) {
  Standstills ranks = {{0, WaitingFor(Offer::kSend, {1})},
                       {1, WaitingFor(Offer::kReceive, {0})}};
  EXPECT_THAT(FindDeadlock(ranks, 0), IsEmpty());
  ranks[1] = WaitingFor(Offer::kReceive, {0}, /*tag=*/1);
  EXPECT_THAT(FindDeadlock(ranks, 0), ElementsAre(0, 1));
}

TEST(StandstillTest, AMessageOnItsWayIsNoDeadlock) {
  Standstills ranks = {{0, WaitingFor(Offer::kReceive, {1})},
                       {1, WaitingFor(Offer::kReceive, {0})}};
  ranks[0].tallies = {{.peer = 1, .sent = 5}};
  EXPECT_THAT(FindDeadlock(ranks, 0), IsEmpty());
  ranks[1].tallies = {{.peer = 0, .received = 5}};
  EXPECT_THAT(FindDeadlock(ranks, 0), ElementsAre(0, 1));
}

TEST(StandstillTest, AWildcardIsStuckOnlyIfAllSendersAre) {
  Standstills ranks = {{0, WaitingFor(Offer::kReceive, {0, 1, 2})},
                       {1, WaitingFor(Offer::kReceive, {0})}};
  EXPECT_THAT(FindDeadlock(ranks, 1), IsEmpty());
  ranks[2] = WaitingFor(Offer::kReceive, {1});
  EXPECT_THAT(FindDeadlock(ranks, 2), ElementsAre(1, 0));
}

TEST(StandstillTest, ACollectiveIsStuckIfOneMemberIs) {
  Standstills ranks = {{0, WaitingFor(Offer::kCollective, {0, 1, 2})},
                       {2, WaitingFor(Offer::kReceive, {0})}};
  ranks[0].counts = {{kContext, 2}};
  ranks[2].counts = {{kContext, 1}};
  EXPECT_THAT(FindDeadlock(ranks, 0), ElementsAre(0, 2));
  ranks[2].counts = {{kContext, 2}};
  EXPECT_THAT(FindDeadlock(ranks, 0), IsEmpty());
}

}  // namespace
}  // namespace pcomm::mpi_internal::check
