// Carriers within one process, which take every liberty that Carrier allows.

#ifndef PCOMM_TESTING_SIM_SIM_CARRIER_H_
#define PCOMM_TESTING_SIM_SIM_CARRIER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "pcomm/base/platform.h"
#include "pcomm/carrier/carrier.h"
#include "testing/sim/faults.h"
#include "testing/sim/scheduler.h"

namespace pcomm::internal {

enum class Medium { kSharedMemory, kChunks, kPuts };

class SimCarrier;

// By rank, over all its carriers.
struct Tallies {
  explicit Tallies(int ranks)
      : bytes_written(ranks), frames(ranks), connections(ranks) {}

  std::vector<uint64_t> bytes_written;
  std::vector<uint64_t> frames;
  std::vector<int> connections;
};

// What the carriers of one kind share.
struct Fabric {
  std::shared_ptr<Scheduler> scheduler;
  std::shared_ptr<Faults> faults;
  Medium medium;
  Nanos latency;
  bool jitter;
  bool has_leases;
  std::vector<SimCarrier*> carriers;  // By rank. Null once stopped.
  std::shared_ptr<Tallies> tallies;
};

// `platform` is woken by news. It must outlive the carrier's Stop.
std::unique_ptr<Carrier> NewSimCarrier(std::shared_ptr<Fabric> fabric, int rank,
                                       Platform& platform);

// Has each end of a link that a partition has silenced for long enough give the
// other up.
void NoticePartitions(Fabric& fabric);

}  // namespace pcomm::internal

#endif  // PCOMM_TESTING_SIM_SIM_CARRIER_H_
