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

// An interface with several addresses is listed once for each.
struct Interface {
  std::string name;
  std::string address;  // It is numeric.
};

// Returns the interfaces that are up and may lead to other hosts, those with
// IPv4 addresses first.
absl::StatusOr<std::vector<Interface>> ListInterfaces();

// Returns the names of the interfaces that share a cable with one of UCX's
// devices, such as "eth0" or "mlx5_0:1". An InfiniBand port may have none.
std::vector<std::string> InterfacesOfDevice(std::string_view device);

class SocketAddress {
 public:
  // Returns nothing unless `address` is numeric.
  static std::optional<SocketAddress> Parse(std::string_view address,
                                            uint16_t port);
  static SocketAddress OfThisEnd(int socket);
  static SocketAddress OfOtherEnd(int socket);

  // Returns this host's address on the route to this one, or an empty text if
  // there is no route. It sends nothing.
  std::string Source() const;

  // Returns the numeric address, or an empty text for a socket that has none.
  std::string host() const;
  uint16_t port() const;

  int family() const { return storage_.ss_family; }
  // The cast is sound because the socket calls define their addresses so.
  const sockaddr* get() const {
    return reinterpret_cast<const sockaddr*>(&storage_);
  }
  socklen_t size() const { return size_; }

 private:
  sockaddr* buffer() { return reinterpret_cast<sockaddr*>(&storage_); }

  sockaddr_storage storage_ = {};
  socklen_t size_ = sizeof storage_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_NET_INTERFACES_H_
