#ifndef PCOMM_BOOT_LAUNCHER_CLIENT_H_
#define PCOMM_BOOT_LAUNCHER_CLIENT_H_

#include <optional>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "pcomm/base/options.h"

namespace pcomm::internal {

// Begins a join through the `pcomm run` that started this process. It returns
// nothing if none did. The k-th calls of all ranks meet each other.
//
// The result's all_gather takes up to 64 KiB a rank. It fails with Unavailable,
// naming the rank, if one has exited or dropped its Bootstrap; and with
// DeadlineExceeded, naming those that are missing, once `join_timeout` has
// passed since this call.
absl::StatusOr<std::optional<Bootstrap>> BootstrapFromLauncher(
    absl::Duration join_timeout);

// Sends that launcher an Abort, if there is one.
absl::Status AnnounceAbortToLauncher();

}  // namespace pcomm::internal

#endif  // PCOMM_BOOT_LAUNCHER_CLIENT_H_
