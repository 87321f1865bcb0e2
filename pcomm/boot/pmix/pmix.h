#ifndef PCOMM_BOOT_PMIX_PMIX_H_
#define PCOMM_BOOT_PMIX_PMIX_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "pcomm/base/options.h"

namespace pcomm::internal {

// Begins a join through the PMIx launcher that started this process. The first
// call loads `library` and connects, for the life of the process. Another
// thread's call waits until this thread has dropped the result.
//
// The result's all_gather fails with DeadlineExceeded, naming the ranks that
// are missing, once `join_timeout` has passed. After a failure the ranks are
// out of step, so later joins fail too.
absl::StatusOr<Bootstrap> BootstrapFromPmix(const std::string& library,
                                            absl::Duration join_timeout);

}  // namespace pcomm::internal

#endif  // PCOMM_BOOT_PMIX_PMIX_H_
