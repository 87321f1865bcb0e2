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

// This is the carrier between hosts. A write is a put where ordering.h allows
// that, and active messages in chunks elsewhere.
class UcxCarrier : public Carrier {
 public:
  static absl::StatusOr<std::unique_ptr<UcxCarrier>> Create(
      const UcxOptions& options, int rank, int job_size, uint64_t job_secret);

  // Returns what the other ranks need to reach this one.
  virtual std::string Address() const = 0;

  // Takes every rank's address. It must precede every call of Carrier.
  virtual absl::Status Meet(std::vector<std::string> addresses) = 0;
};

}  // namespace pcomm::internal

#endif  // PCOMM_NET_UCX_CARRIER_H_
