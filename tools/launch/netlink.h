#ifndef PCOMM_TOOLS_LAUNCH_NETLINK_H_
#define PCOMM_TOOLS_LAUNCH_NETLINK_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/descriptor.h"

namespace pcomm::launch {

// An interface, whose index is chosen by its creator.
struct Interface {
  int index;
  std::string name;
};

// Configures the network namespace in which it was opened, as `ip` would.
class Netlink {
 public:
  static absl::StatusOr<Netlink> Open();

  // The bridge is up.
  absl::Status AddBridge(const Interface& bridge);

  // Adds a veth pair: `port` is up and on the bridge, and `far_end` is down and
  // in `far_namespace`.
  absl::Status AddCable(const Interface& port, int bridge,
                        const Interface& far_end,
                        const internal::Descriptor& far_namespace);

  // `address` is IPv4, in this machine's byte order.
  absl::Status AddAddress(int interface, uint32_t address, int prefix_length);

  absl::Status BringUp(int interface);

  // Whether the kernel has noticed the interface's carrier.
  absl::StatusOr<bool> IsRunning(int interface);

 private:
  explicit Netlink(internal::Descriptor socket) : socket_(std::move(socket)) {}

  // Returns the reply's body.
  absl::StatusOr<std::string> Request(uint16_t type, uint16_t flags,
                                      std::string_view body,
                                      std::string_view action);

  internal::Descriptor socket_;
};

}  // namespace pcomm::launch

#endif  // PCOMM_TOOLS_LAUNCH_NETLINK_H_
