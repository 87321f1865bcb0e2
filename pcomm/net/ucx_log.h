// pcomm reads UCX's log for two reasons. UCX writes it to standard output,
// which belongs to the program. And only the log tells a shortage on this rank
// from a dead peer: the status is "Input/output error" or "Destination is
// unreachable" for both, and a failed accept has no status at all.

#ifndef PCOMM_NET_UCX_LOG_H_
#define PCOMM_NET_UCX_LOG_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "pcomm/net/ucx_library.h"

namespace pcomm::internal {

// Starts to read the log of `ucx`, unless that has been done. `loaded_here` is
// false if the program or its MPI loaded UCX first, with the log on standard
// output; it is then redirected, unless UCX_LOG_FILE is set.
void WatchUcxLog(const UcxLibrary& ucx, bool loaded_here);

// These count how often UCX has run out of descriptors or socket memory, in any
// thread and for any job of this process.
struct alignas(uint64_t) UcxShortages {
  uint32_t all = 0;
  uint32_t accepts = 0;  // After such a failure, UCX stops listening for good.
};
UcxShortages CountUcxShortages();

// Returns the latest shortage, as the failure of an attempt to `action`.
absl::Status LastUcxShortage(std::string_view action);

// Fails as an attempt to `action` unless `count` descriptors can be opened.
absl::Status CheckSpareDescriptors(int count, std::string_view action);

}  // namespace pcomm::internal

#endif  // PCOMM_NET_UCX_LOG_H_
