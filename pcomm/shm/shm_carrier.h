#ifndef PCOMM_SHM_SHM_CARRIER_H_
#define PCOMM_SHM_SHM_CARRIER_H_

#include <memory>

#include "absl/status/statusor.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/shm/connections.h"

namespace pcomm::internal {

// The carrier among the ranks of one host. A block is exposed by passing its
// segment to the peer, once, and attached by pointing into the peer's mapping.
absl::StatusOr<std::unique_ptr<Carrier>> NewShmCarrier(
    Neighbourhood neighbourhood);

}  // namespace pcomm::internal

#endif  // PCOMM_SHM_SHM_CARRIER_H_
