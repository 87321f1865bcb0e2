// A context is UCX, loaded and configured for one job.

#ifndef PCOMM_NET_UCX_CONTEXT_H_
#define PCOMM_NET_UCX_CONTEXT_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/net/ucx_library.h"
#include "pcomm/net/ucx_options.h"

namespace pcomm::internal {

class UcxContext {
 public:
  // A UCX_ variable in the environment wins over pcomm's choice of that
  // setting.
  static absl::StatusOr<std::unique_ptr<UcxContext>> Create(
      const UcxOptions& options);
  UcxContext(const UcxContext&) = delete;
  UcxContext& operator=(const UcxContext&) = delete;
  ~UcxContext();

  const UcxLibrary& ucx() const { return ucx_; }
  ucp_context_h get() const { return context_; }

  // Returns whether puts are enabled and a device does them in hardware.
  bool one_sided() const { return one_sided_; }

  // Returns the ends of UCX_TCP_PORT_RANGE, or zeros if it is not set.
  static std::pair<uint16_t, uint16_t> TcpPortRange();

  // Returns the settings on which all ranks must agree, or UCX kills the
  // receiver.
  static std::string SharedSettings();

  // Returns whether a fence keeps one put behind another. If not, a flush must.
  static bool FenceOrdersPuts();

  // Returns whether the user has enabled UCX's own shared memory transports.
  static bool MayShareMemory();

 private:
  explicit UcxContext(const UcxLibrary& ucx) : ucx_(ucx) {}

  absl::Status Init(const UcxOptions& options, bool puts_over_tcp);
  bool HasOneSidedDevice() const;

  UcxLibrary ucx_;
  bool one_sided_ = false;
  ucp_context_h context_ = nullptr;
};

}  // namespace pcomm::internal

#endif  // PCOMM_NET_UCX_CONTEXT_H_
