#ifndef PCOMM_NET_UCX_CARRIER_H_
#define PCOMM_NET_UCX_CARRIER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/net/ucx_options.h"

namespace pcomm::internal {

// The carrier between hosts. A write is a put where the hardware is one-sided,
// and active messages in chunks elsewhere; the exposing side chooses, for each
// peer.
class UcxCarrier : public Carrier {
 public:
  static absl::StatusOr<std::unique_ptr<UcxCarrier>> Create(
      const UcxOptions& options, int rank, int job_size, uint64_t job_secret);

  // What the other ranks need to reach this one.
  virtual std::string Introduction() const = 0;

  // Takes every rank's introduction. Must precede all other calls.
  virtual absl::Status Meet(std::vector<std::string> introductions) = 0;
};

}  // namespace pcomm::internal

#endif  // PCOMM_NET_UCX_CARRIER_H_
