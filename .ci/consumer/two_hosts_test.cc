#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "pcomm/testing/world.h"

namespace {

TEST(TwoHostsTest, RanksSwapTheirNumbersOverUcx) {
  pcomm::Group& world = pcomm::testing::World();
  const int mine = world.rank().value();
  const pcomm::Rank peer(1 - mine);
  EXPECT_THAT(world.CarrierTo(peer).value(), testing::StartsWith("ucx"));

  auto sender = world.OpenSender<int>(peer, "swap", {.capacity = 1}).value();
  auto receiver = world.OpenReceiver<int>(peer, "swap").value();
  ASSERT_EQ(sender.Send({&mine, 1}), absl::OkStatus());
  const pcomm::Message<int> message = receiver.Receive().value();
  EXPECT_THAT(message.span(), testing::ElementsAre(peer.value()));
}

}  // namespace
