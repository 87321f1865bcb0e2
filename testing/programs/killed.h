// Generated programs on real processes, of which one is killed.

#ifndef PCOMM_TESTING_PROGRAMS_KILLED_H_
#define PCOMM_TESTING_PROGRAMS_KILLED_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

namespace pcomm::programs {

struct KillReport {
  std::string setup;
  // The kind of scene that the victim was in, or what else it was doing.
  std::string moment;
};

// Several real hosts may share a run. Each then starts every `hosts`-th rank,
// from rank `host` on, and they meet at MASTER_ADDR.
struct Share {
  int host = 0;
  int hosts = 1;
};

// The seed decides the set-up, the program and the victim, and about when a
// timer sends it SIGKILL. Fails if a survivor hangs, departs from the model, or
// keeps a descriptor or a mapping of the job; or if a process is left.
//
// It makes this process the reaper of its orphans, and must be its only source
// of children. PermissionDenied if the set-up needs namespaces that are not to
// be had.
absl::StatusOr<KillReport> RunWithAKill(uint64_t seed, const Share& share = {});

}  // namespace pcomm::programs

#endif  // PCOMM_TESTING_PROGRAMS_KILLED_H_
