#ifndef PCOMM_BOOT_RENDEZVOUS_RENDEZVOUS_H_
#define PCOMM_BOOT_RENDEZVOUS_RENDEZVOUS_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "pcomm/base/options.h"

namespace pcomm::internal::rendezvous {

// Rank 0 has a connection to each.
inline constexpr int kMaxRanks = 4096;

// Rank 0 listens on the first of them that is free, and the others try all.
struct Ports {
  int first = 0;
  int last = 0;
};

// Returns a few ports that leave `taken` alone, and the round numbers near it
// too, which other jobs tend to get.
Ports PortsBeside(int taken);

// Returns "port 7", or "ports 7 to 9".
std::string Describe(Ports ports);

struct Plan {
  int rank = 0;
  int size = 0;
  std::string address = {};  // It names rank 0's host, or is numeric.
  Ports ports = {};
  std::string job = {};  // Only ranks that agree on it and on `size` meet.
};

// Begins a join. Ranks may call it in any order. Once `join_timeout` has
// passed, the result's all_gather fails with DeadlineExceeded and names those
// that are missing. Nothing else that connects to the port holds it up.
Bootstrap Begin(const Plan& plan, absl::Duration join_timeout);

}  // namespace pcomm::internal::rendezvous

#endif  // PCOMM_BOOT_RENDEZVOUS_RENDEZVOUS_H_
