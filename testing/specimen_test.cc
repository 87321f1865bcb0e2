// A pcomm_test. macros_test.cc runs its disabled tests, which fail on purpose.

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "gtest/gtest.h"
#include "pcomm/testing/world.h"

namespace pcomm {
namespace {

using testing::World;

bool IAm(int rank) { return World().rank() == Rank(rank); }

[[noreturn]] void Hang() {
  while (true) pause();
}

// The first call keeps its channel, and so its name, for as long as it can.
void PassAroundARing(int token) {
  Group& world = World();
  const int size = world.size();
  const Rank right((world.rank().value() + 1) % size);
  const Rank left((world.rank().value() + size - 1) % size);
  auto sender = world.OpenSender<int>(right, "ring", {.capacity = 1}).value();
  auto receiver = world.OpenReceiver<int>(left, "ring").value();
  const int mine = token + world.rank().value();
  ASSERT_EQ(sender.Send({&mine, 1}), absl::OkStatus());
  const Message<int> message = receiver.Receive().value();
  EXPECT_EQ(message.span()[0], token + left.value());
  static Sender<int> kept = std::move(sender);
}

TEST(RingTest, PassesAToken) { PassAroundARing(100); }
TEST(RingTest, ReusesTheNameInAFreshGroup) { PassAroundARing(200); }

TEST(DISABLED_Job, CountsItsTrafficAndMayBeLeftEarly) {
  Job& job = testing::CurrentJob();
  EXPECT_EQ(&job.world(), &World());
  ASSERT_EQ(Barrier(World()), absl::OkStatus());
  EXPECT_FALSE(job.CountTraffic().value().peers.empty());
  EXPECT_EQ(std::move(job).Leave(), absl::OkStatus());
}

TEST(DISABLED_Layout, PrintsTheCarrier) {
  const Rank last(World().size() - 1);
  std::printf("of %d by %.3s\n", World().size(),
              World().CarrierTo(last).value().data());
}

TEST(DISABLED_Mixed, PassesFirst) { PassAroundARing(1); }
TEST(DISABLED_Mixed, FailsOnOneRank) {
  if (!IAm(2)) Hang();
  FAIL() << "<\"a\" & b> \x01\xff\xc3\xa9";
}
TEST(DISABLED_Mixed, IsKilledOnOneRank) {
  if (IAm(1)) raise(SIGKILL);
}
TEST(DISABLED_Mixed, ExitsOnOneRank) {
  if (IAm(1)) _exit(0);
}
TEST(DISABLED_Mixed, ExitsOnAllRanks) { _exit(0); }
TEST(DISABLED_Mixed, IsSkipped) { GTEST_SKIP() << "not today"; }
TEST(DISABLED_Mixed, PassesLast) { PassAroundARing(2); }

class DISABLED_BrokenSetUp : public ::testing::Test {
 protected:
  static void SetUpTestSuite() { World().size(); }
};
TEST_F(DISABLED_BrokenSetUp, NeverRuns) { Hang(); }

TEST(DISABLED_Late, FailsAtExit) {
  if (IAm(1)) std::atexit([] { _exit(23); });
}

TEST(DISABLED_Stuck, HangsOnOneRank) {
  if (!IAm(1)) return;
  std::puts("hanging");
  std::fflush(stdout);
  Hang();
}

TEST(DISABLED_Deadlock, WaitsInACircle) {
  if (IAm(0)) Hang();
  const Rank other(3 - World().rank().value());
  const auto sender =
      World().OpenSender<int>(other, IAm(1) ? "East" : "west", {}).value();
  auto receiver = World().OpenReceiver<int>(other, IAm(1) ? "west" : "east");
  EXPECT_TRUE(receiver->Receive().ok());
}
TEST(DISABLED_Deadlock, ComesTooLate) {}

}  // namespace
}  // namespace pcomm
