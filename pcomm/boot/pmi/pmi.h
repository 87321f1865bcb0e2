#ifndef PCOMM_BOOT_PMI_PMI_H_
#define PCOMM_BOOT_PMI_PMI_H_

#include <optional>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "pcomm/base/options.h"

namespace pcomm::internal {

// A PMI launcher gives these as PMI_FD, PMI_RANK and PMI_SIZE.
struct PmiPlace {
  int socket = -1;
  int rank = 0;
  int size = 0;
};

// Begins a join through that launcher. The first call connects, for the life of
// the process. Another thread's call waits until this thread has dropped the
// result. After a failure the ranks are out of step, so later joins fail too.
absl::StatusOr<Bootstrap> BootstrapFromPmi(const PmiPlace& place,
                                           absl::Duration join_timeout);

// These two do nothing unless this process has connected.
std::optional<int> PmiApplicationNumber();
void AbortThroughPmi(int exit_code);

}  // namespace pcomm::internal

#endif  // PCOMM_BOOT_PMI_PMI_H_
