#ifndef PCOMM_SHM_SHM_CARRIER_H_
#define PCOMM_SHM_SHM_CARRIER_H_

#include <memory>

#include "absl/status/statusor.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/shm/connections.h"

namespace pcomm::internal {

// Returns the carrier among the ranks of one host. It exposes a block by
// passing its segment to the peer once, and attaches one by pointing into that
// mapping.
absl::StatusOr<std::unique_ptr<Carrier>> NewShmCarrier(HostInfo host);

}  // namespace pcomm::internal

#endif  // PCOMM_SHM_SHM_CARRIER_H_
