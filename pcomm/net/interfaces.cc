#include "pcomm/net/interfaces.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>

#include <array>
#include <cstring>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "pcomm/base/descriptor.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/system_limits.h"

namespace pcomm::internal {
namespace {

std::string NumericHost(const sockaddr* address) {
  std::array<char, NI_MAXHOST> text = {};
  getnameinfo(address,
              address->sa_family == AF_INET ? sizeof(sockaddr_in)
                                            : sizeof(sockaddr_in6),
              text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

}  // namespace

absl::StatusOr<std::vector<Interface>> ListInterfaces() {
  ifaddrs* all = nullptr;
  if (getifaddrs(&all) != 0) return SystemError("list the network interfaces");
  const absl::Cleanup release = [&] { freeifaddrs(all); };
  std::vector<Interface> found;
  for (const int family : {AF_INET, AF_INET6}) {
    for (const ifaddrs* each = all; each != nullptr; each = each->ifa_next) {
      if (each->ifa_addr == nullptr || each->ifa_addr->sa_family != family ||
          (each->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP) {
        continue;
      }
      // An address with a scope means nothing on another host.
      std::string address = NumericHost(each->ifa_addr);
      if (address.empty() || absl::StrContains(address, '%')) continue;
      found.push_back({each->ifa_name, std::move(address)});
    }
  }
  return found;
}

std::vector<std::string> InterfacesOfDevice(std::string_view device) {
  const auto [card, port] = std::pair<std::string, std::string>(
      absl::StrSplit(device, absl::MaxSplits(':', 1)));
  if (port.empty()) return {card};
  const std::filesystem::path folder = "/sys/class/infiniband/" + card;
  std::vector<std::string> names;
  std::error_code absent;
  // A RoCE port has a file for each of its addresses, which names an interface.
  for (const auto& entry : std::filesystem::directory_iterator(
           folder / "ports" / port / "gid_attrs/ndevs", absent)) {
    std::string name = ReadSmallFile(entry.path());
    absl::StripAsciiWhitespace(&name);
    if (!name.empty()) names.push_back(std::move(name));
  }
  // IP over InfiniBand shows as an interface of the same PCI function.
  for (const auto& entry :
       std::filesystem::directory_iterator(folder / "device/net", absent)) {
    names.push_back(entry.path().filename());
  }
  return names;
}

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

SocketAddress SocketAddress::OfThisEnd(int socket) {
  SocketAddress address;
  getsockname(socket, address.buffer(), &address.size_);
  return address;
}

SocketAddress SocketAddress::OfOtherEnd(int socket) {
  SocketAddress address;
  getpeername(socket, address.buffer(), &address.size_);
  return address;
}

std::string SocketAddress::Source() const {
  const Descriptor socket(::socket(family(), SOCK_DGRAM | SOCK_CLOEXEC, 0));
  return socket.valid() && connect(socket.get(), get(), size()) == 0
             ? OfThisEnd(socket.get()).host()
             : "";
}

std::string SocketAddress::host() const { return NumericHost(get()); }

uint16_t SocketAddress::port() const {
  // The port has the same place in both families.
  sockaddr_in address = {};
  std::memcpy(&address, &storage_, sizeof address);
  return ntohs(address.sin_port);
}

}  // namespace pcomm::internal
