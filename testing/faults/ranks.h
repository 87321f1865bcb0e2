// Real ranks, for tests that act before they join.

#ifndef PCOMM_TESTING_FAULTS_RANKS_H_
#define PCOMM_TESTING_FAULTS_RANKS_H_

#include <functional>
#include <vector>

#include "absl/status/status.h"
#include "pcomm/pcomm.h"
#include "testing/suite/rig.h"
#include "tools/launch/options.h"

namespace pcomm::faults {

// Runs `body` in a process for each rank. Its failures fail the test.
void OnRanks(launch::Options options,
             const std::function<void(int rank)>& body);

// In a job of two: sends the peer a message, and checks the peer's.
absl::Status Greet(Group& world);

// Joins, greets and leaves.
absl::Status Visit(JobOptions options = {});

// The real set-ups but for those on UCX's posix transport, which pcomm does not
// use by default. There, a process that dies at the wrong moment can block a
// peer's queue for good, or crash the peer that answers its first message.
std::vector<suite::Setup> SetupsThatBearKills();

// Those that this process has open.
std::vector<int> OpenDescriptors();

}  // namespace pcomm::faults

#endif  // PCOMM_TESTING_FAULTS_RANKS_H_
