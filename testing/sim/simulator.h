// Runs a program's ranks in one process, on virtual time, over pcomm's real
// protocol. A seed decides the schedule, the delays and the faults, and replays
// them exactly. docs/simulator.md is the manual.
//
//   #include "pcomm/testing/simulator.h"
//
//   for (uint64_t seed = 0; seed < 100; ++seed) {
//     const auto run = pcomm::testing::Simulate(
//         {.ranks = 8, .hosts = 2, .seed = seed},
//         [](pcomm::Job& job) { return Solve(job.world()); });
//     ASSERT_TRUE(run.ok()) << run.status();
//   }

#ifndef PCOMM_TESTING_SIMULATOR_H_
#define PCOMM_TESTING_SIMULATOR_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "pcomm/pcomm.h"

namespace pcomm::testing {

struct SimulationOptions {
  // From 1 to 1,024, spread over the hosts in blocks.
  int ranks = 2;
  int hosts = 1;
  uint64_t seed = 0;

  // As in JobOptions, but the environment is not read. With kAuto and kUcx, the
  // seed chooses between puts and chunks.
  Transport transport = Transport::kAuto;
  absl::Duration timeout = absl::InfiniteDuration();
  absl::Duration host_timeout = internal::kDefaultHostTimeout;
  size_t memory_budget = internal::kDefaultMemoryBudget;
  size_t unexpected_budget = internal::kDefaultUnexpectedBudget;
  bool progress_thread = false;

  // Between hosts. Without jitter every message takes exactly this long, so
  // that the time of a run counts its rounds.
  absl::Duration latency = absl::Microseconds(2);
  bool jitter = true;

  // So many ranks are killed.
  int kills = 0;
  // So many times, some hosts are cut off from the others for good. Nothing
  // passes, and after `host_timeout` each side takes the other for failed.
  int partitions = 0;
  // So many times, a rank's machine refuses its next request for memory.
  int shortages = 0;
  // Each fault comes at some moment before this one.
  absl::Duration faults_within = absl::Microseconds(200);

  // A run that takes longer is taken for a livelock.
  absl::Duration time_limit = absl::Hours(1);
};

// A fault whose moment came too late to matter is not listed.
struct SimulationReport {
  absl::Duration elapsed;
  std::vector<Rank> killed;
  // Those that a partition has parted from rank 0.
  std::vector<Rank> cut_off;
  // Those that were refused memory.
  std::vector<Rank> short_of_memory;
  // For each rank: what it wrote into the memory of other hosts, how many
  // messages of pcomm's own it sent, and with how many peers it was connected.
  std::vector<uint64_t> bytes_sent;
  std::vector<uint64_t> control_messages;
  std::vector<int> connections;
};

// Calls `program` as every rank, and leaves the job for each that returns OK
// and has neither left nor dropped it. Fails, naming the seed and the faults,
// if a rank that was not killed fails; and with DeadlineExceeded as soon as all
// ranks wait for each other. A killed rank's calls fail until it returns.
//
// Ranks share the calling thread, and have 1 MiB of stack each. They must not
// let an exception out, start threads that use pcomm, or wait for each other
// outside pcomm.
absl::StatusOr<SimulationReport> Simulate(
    const SimulationOptions& options,
    const std::function<absl::Status(Job&)>& program);

}  // namespace pcomm::testing

#endif  // PCOMM_TESTING_SIMULATOR_H_
