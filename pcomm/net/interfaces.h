// These describe a host's IP addresses in a form that other ranks can use.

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
  std::string address;  // It is numeric.
};

// Returns up to 8 interfaces that are up and lead to other hosts: those with
// IPv4 addresses, or else those with IPv6 addresses, or else loopback.
absl::StatusOr<std::vector<Interface>> ListInterfaces();

std::vector<Interface> OnlyLoopback();

class SocketAddress {
 public:
  // Returns nothing unless `address` is numeric.
  static std::optional<SocketAddress> Parse(std::string_view address,
                                            uint16_t port);
  static absl::StatusOr<uint16_t> PortOf(int socket);

  int family() const { return storage_.ss_family; }
  // The cast is sound because the socket calls define their addresses so.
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
