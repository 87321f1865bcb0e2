#include "testing/faults/ranks.h"

#include <dirent.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/time/time.h"
#include "gtest/gtest.h"
#include "testing/suite/matchers.h"
#include "testing/suite/pattern.h"
#include "tools/launch/launch.h"

namespace pcomm::faults {

void OnRanks(launch::Options options,
             const std::function<void(int rank)>& body) {
  options.keep_going = true;
  std::fflush(stdout);
  ASSERT_OK_AND_ASSIGN(const launch::Outcome outcome,
                       launch::Run(options, [&](int rank) {
                         body(rank);
                         return ::testing::Test::HasFailure() ? 1 : 0;
                       }));
  EXPECT_EQ(outcome.exit_code(), 0);
}

absl::Status Greet(Group& world) {
  constexpr size_t kWords = 100;
  const Rank peer(1 - world.rank().value());
  PCOMM_ASSIGN_OR_RETURN(
      auto sender,
      world.OpenSender<suite::Word>(peer, "greeting", {.capacity = kWords}));
  PCOMM_ASSIGN_OR_RETURN(auto receiver,
                         world.OpenReceiver<suite::Word>(peer, "greeting"));
  PCOMM_RETURN_IF_ERROR(suite::SendPattern(sender, peer.value(), kWords));
  PCOMM_RETURN_IF_ERROR(
      suite::ReceivePattern(receiver, world.rank().value(), kWords));
  PCOMM_RETURN_IF_ERROR(std::move(sender).Close());
  return std::move(receiver).Close();
}

absl::Status Visit(JobOptions options) {
  options.timeout = absl::Minutes(1);  // Reached only if the test has failed.
  PCOMM_ASSIGN_OR_RETURN(Job job, Job::Join(options));
  PCOMM_RETURN_IF_ERROR(Greet(job.world()));
  return std::move(job).Leave();
}

std::vector<suite::Setup> SetupsThatBearKills() {
  std::vector<suite::Setup> setups = suite::RealSetups();
  std::erase_if(setups, [](const suite::Setup& setup) {
    return std::ranges::any_of(setup.environment, [](const auto& variable) {
      return absl::StrContains(variable.second, "posix");
    });
  });
  return setups;
}

std::vector<int> OpenDescriptors() {
  std::vector<int> descriptors;
  DIR* const folder = opendir("/proc/self/fd");
  while (const dirent* entry = readdir(folder)) {
    if (int fd = 0;
        absl::SimpleAtoi(entry->d_name, &fd) && fd != dirfd(folder)) {
      descriptors.push_back(fd);
    }
  }
  closedir(folder);
  return descriptors;
}

}  // namespace pcomm::faults
