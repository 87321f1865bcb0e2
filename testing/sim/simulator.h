// Runs a program's ranks in one process, on virtual time, over pcomm's real
// protocol. A seed decides the schedule, the delays and the kills, and replays
// them exactly.
//
//   for (uint64_t seed = 0; seed < 100; ++seed) {
//     const auto run = pcomm::testing::Simulate(
//         {.ranks = 8, .hosts = 2, .seed = seed},
//         [](pcomm::Job& job) { return Solve(job.world()); });
//     ASSERT_TRUE(run.ok()) << run.status();
//   }

#ifndef TESTING_SIM_SIMULATOR_H_
#define TESTING_SIM_SIMULATOR_H_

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
  // From 1 to 10,000, spread over the hosts in blocks.
  int ranks = 2;
  int hosts = 1;
  uint64_t seed = 0;
  // As in JobOptions, but the environment is not read. With kAuto and kUcx, the
  // seed chooses between puts and chunks.
  Transport transport = Transport::kAuto;
  size_t memory_budget = size_t{4} << 30;
  size_t unexpected_budget = size_t{256} << 20;
  bool progress_thread = false;
  // Between hosts. Without jitter every message takes exactly this long, so
  // that the time of a run counts its rounds.
  absl::Duration latency = absl::Microseconds(2);
  bool jitter = true;
  // So many ranks are killed, each at some moment within `kill_within`.
  int kills = 0;
  absl::Duration kill_within = absl::Microseconds(200);
  // A run that takes longer is taken for a livelock.
  absl::Duration time_limit = absl::Hours(1);
};

struct SimulationReport {
  absl::Duration elapsed;
  // Those that had not finished when their moment came.
  std::vector<Rank> killed;
  // What each rank wrote into the memory of other hosts.
  std::vector<uint64_t> bytes_sent;
};

// Calls `program` as every rank, and leaves the job for each that returns OK
// and has not left. Fails, naming the seed, if a rank that was not killed
// fails, or if all ranks wait for each other. A killed rank's calls fail until
// it returns.
//
// Ranks share the calling thread, and have 1 MiB of stack each. They must not
// start threads that use pcomm, nor wait for each other outside pcomm.
absl::StatusOr<SimulationReport> Simulate(
    const SimulationOptions& options,
    const std::function<absl::Status(Job&)>& program);

}  // namespace pcomm::testing

#endif  // TESTING_SIM_SIMULATOR_H_
