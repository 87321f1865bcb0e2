#include "pcomm/testing/in_process.h"

#include <thread>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace pcomm::testing {
namespace {

using ::testing::HasSubstr;

TEST(InProcessTest, EveryRankReachesRankZero) {
  std::vector<Job> jobs = JoinInProcess(4).value();
  std::vector<std::jthread> threads;
  for (int rank = 1; rank < 4; ++rank) {
    threads.emplace_back([&job = jobs[rank], rank] {
      auto sender =
          job.world().OpenSender<int>(Rank(0), "in", {.capacity = 1}).value();
      EXPECT_EQ(sender.Send({&rank, 1}), absl::OkStatus());
      EXPECT_EQ(std::move(job).Leave(), absl::OkStatus());
    });
  }
  for (int rank = 1; rank < 4; ++rank) {
    auto receiver = jobs[0].world().OpenReceiver<int>(Rank(rank), "in").value();
    const Message<int> message = receiver.Receive().value();
    EXPECT_EQ(message.span()[0], rank);
  }
  EXPECT_EQ(std::move(jobs[0]).Leave(), absl::OkStatus());
}

TEST(InProcessTest, BadInputIsNamed) {
  EXPECT_THAT(JoinInProcess(0).status().ToString(), HasSubstr("not 0"));
  EXPECT_THAT(JoinInProcess(2, {.bootstrap = Bootstrap()}).status().ToString(),
              HasSubstr("its own bootstrap"));
  EXPECT_THAT(
      JoinInProcess(3, {.transport = Transport{99}}).status().ToString(),
      HasSubstr("no Transport"));
}

}  // namespace
}  // namespace pcomm::testing
