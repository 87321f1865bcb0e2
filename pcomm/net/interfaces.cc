#include "pcomm/net/interfaces.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>

#include <array>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"

namespace pcomm::internal {

absl::StatusOr<std::vector<Interface>> ListInterfaces() {
  constexpr size_t kMostInterfaces = 8;
  ifaddrs* all = nullptr;
  if (getifaddrs(&all) != 0) return SystemError("list the network interfaces");
  const absl::Cleanup release = [&] { freeifaddrs(all); };
  for (const int family : {AF_INET, AF_INET6}) {
    std::vector<Interface> found;
    for (const ifaddrs* each = all;
         each != nullptr && found.size() < kMostInterfaces;
         each = each->ifa_next) {
      std::array<char, NI_MAXHOST> text = {};
      if (each->ifa_addr != nullptr && each->ifa_addr->sa_family == family &&
          (each->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP &&
          getnameinfo(
              each->ifa_addr,
              family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6),
              text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) == 0 &&
          // An address with a scope means nothing on another host.
          !absl::StrContains(text.data(), '%')) {
        found.push_back({each->ifa_name, text.data()});
      }
    }
    if (!found.empty()) return found;
  }
  return OnlyLoopback();
}

std::vector<Interface> OnlyLoopback() { return {{"lo", "127.0.0.1"}}; }

std::optional<SocketAddress> SocketAddress::Parse(std::string_view address,
                                                  uint16_t port) {
  addrinfo hints = {};
  hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
  addrinfo* found = nullptr;
  if (getaddrinfo(std::string(address).c_str(), absl::StrCat(port).c_str(),
                  &hints, &found) != 0) {
    return std::nullopt;
  }
  SocketAddress parsed;
  parsed.size_ = found->ai_addrlen;
  std::memcpy(&parsed.storage_, found->ai_addr, found->ai_addrlen);
  freeaddrinfo(found);
  return parsed;
}

absl::StatusOr<uint16_t> SocketAddress::PortOf(int socket) {
  // The port has the same place in both families.
  sockaddr_in6 address = {};
  socklen_t size = sizeof address;
  if (getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size) != 0) {
    return SystemError("find a socket's port");
  }
  return ntohs(address.sin6_port);
}

}  // namespace pcomm::internal
