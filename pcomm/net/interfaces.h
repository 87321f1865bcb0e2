// A host's IP addresses, in a form that can be sent to other ranks.

#ifndef PCOMM_NET_INTERFACES_H_
#define PCOMM_NET_INTERFACES_H_

#include <sys/socket.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace pcomm::internal {

struct Interface {
  std::string name;
  std::string address;  // Numeric.
};

// Those that are up and lead to other hosts: with IPv4 addresses, or with IPv6
// ones if there is none of those. At most 8; loopback if there is none.
absl::StatusOr<std::vector<Interface>> ListInterfaces();

std::vector<Interface> OnlyLoopback();

class SocketAddress {
 public:
  // Empty unless `address` is numeric.
  static std::optional<SocketAddress> Parse(std::string_view address,
                                            uint16_t port);
  static absl::StatusOr<uint16_t> PortOf(int socket);

  int family() const { return storage_.ss_family; }
  // Sound because the socket calls define their addresses so.
  const sockaddr* get() const {
    return reinterpret_cast<const sockaddr*>(&storage_);
  }
  socklen_t size() const { return size_; }

 private:
  sockaddr_storage storage_ = {};
  socklen_t size_ = sizeof storage_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_NET_INTERFACES_H_
