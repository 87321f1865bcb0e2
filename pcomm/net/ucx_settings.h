// These are pcomm's choices among UCX's settings. A UCX_ variable in the
// environment wins over each, except where pcomm could not work without it.

#ifndef PCOMM_NET_UCX_SETTINGS_H_
#define PCOMM_NET_UCX_SETTINGS_H_

#include <cstddef>
#include <string>
#include <vector>

#include "pcomm/net/lifeline_listener.h"
#include "pcomm/net/ucx_options.h"

namespace pcomm::internal {

// On an RDMA card, UCX reads a write of this size or more where it lies.
inline constexpr size_t kZeroCopyThreshold = 1024;

struct UcxSetting {
  const char* name;
  std::string value;
  // UCX knows some settings only if it was built with their transport.
  bool may_be_unknown = false;
};

// These follow from the devices that UCX finds with the first, plain settings.
struct DevicePlan {
  bool uses_cards = false;
  bool locked_memory_is_limited = false;
  bool avoids_cards = false;
  bool uses_bridges = false;
};

std::vector<UcxSetting> ChooseUcxSettings(const UcxOptions& options,
                                          const DevicePlan& plan);

// Returns the value of UCX_`name`, or null.
const char* UsersChoice(const char* name);

// Returns the ends of UCX_TCP_PORT_RANGE, or zeros if it is not set.
PortRange UsersTcpPorts();

// Returns the settings on which all ranks must agree, or UCX kills the
// receiver.
std::string SharedUcxSettings();

// Returns whether the user has enabled UCX's own shared memory transports.
bool UcxMayShareMemory();

}  // namespace pcomm::internal

#endif  // PCOMM_NET_UCX_SETTINGS_H_
