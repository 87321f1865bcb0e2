#include "pcomm/boot/rendezvous/tcp.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstddef>
#include <cstring>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"

namespace pcomm::internal::rendezvous {
namespace {

// The name has both an IPv4 and an IPv6 address; all ranks take the first.
std::string WithoutLocalhost(const std::string& address) {
  return absl::EqualsIgnoreCase(address, "localhost") ? "127.0.0.1" : address;
}

bool IsLoopback(const std::string& address) {
  in_addr v4 = {};
  in6_addr v6 = {};
  return (inet_pton(AF_INET, address.c_str(), &v4) == 1 &&
          ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET) ||
         (inet_pton(AF_INET6, address.c_str(), &v6) == 1 &&
          IN6_IS_ADDR_LOOPBACK(&v6));
}

// Opens a socket, and gives it to bind or connect. Holds nothing, with the
// cause in errno, if either step fails.
Descriptor OpenAnd(int (*call)(int, const sockaddr*, socklen_t),
                   const Endpoint& endpoint, int port) {
  static_assert(offsetof(sockaddr_in, sin_port) ==
                offsetof(sockaddr_in6, sin6_port));
  // The kernel's interface tells the kinds of sockaddr apart by their family.
  union {
    sockaddr any;
    sockaddr_in6 largest;
  } address = {};
  std::memcpy(&address, endpoint.data(), endpoint.size());
  address.largest.sin6_port = htons(static_cast<uint16_t>(port));
  Descriptor opened(socket(address.any.sa_family,
                           SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!opened.valid()) return {};
  const int on = 1;
  const int off = 0;
  // What is left of one join's connections must not block the next one's port.
  setsockopt(opened.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (address.any.sa_family == AF_INET6) {
    setsockopt(opened.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
  }
  if (call(opened.get(), &address.any, endpoint.size()) != 0 &&
      errno != EINPROGRESS) {
    return {};
  }
  return opened;
}

absl::StatusOr<Descriptor> BindTo(const std::string& numeric, int port) {
  PCOMM_ASSIGN_OR_RETURN(const auto endpoints, Resolve(numeric));
  return OpenAnd(bind, endpoints.front(), port);
}

}  // namespace

absl::StatusOr<std::vector<Endpoint>> Resolve(const std::string& address) {
  addrinfo wanted = {};
  wanted.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(WithoutLocalhost(address).c_str(), nullptr,
                                    &wanted, &found)) {
    return absl::UnavailableError(
        absl::StrCat("the name cannot be resolved: ", gai_strerror(error)));
  }
  std::vector<Endpoint> endpoints;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    // Any object may be read as chars.
    endpoints.emplace_back(reinterpret_cast<const char*>(each->ai_addr),
                           each->ai_addrlen);
  }
  freeaddrinfo(found);
  return endpoints;
}

absl::StatusOr<Descriptor> Listen(const std::string& address, int port) {
  const std::string named = WithoutLocalhost(address);
  const bool everywhere = !IsLoopback(named);
  PCOMM_ASSIGN_OR_RETURN(Descriptor listener,
                         BindTo(everywhere ? "::" : named, port));
  if (!listener.valid() && everywhere && errno == EAFNOSUPPORT) {
    PCOMM_ASSIGN_OR_RETURN(listener, BindTo("0.0.0.0", port));
  }
  if (listener.valid() && listen(listener.get(), SOMAXCONN) == 0) {
    return listener;
  }
  if (errno == EADDRINUSE) return Descriptor();
  return SystemError(absl::StrCat("listen on port ", port));
}

absl::StatusOr<Descriptor> Accept(const Descriptor& listener) {
  Descriptor accepted(
      accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  // Any other error is that of a connection which has failed already.
  if (!accepted.valid() && (errno == EMFILE || errno == ENFILE ||
                            errno == ENOBUFS || errno == ENOMEM)) {
    return SystemError("accept a rank's connection");
  }
  return accepted;
}

absl::StatusOr<Descriptor> StartConnecting(const Endpoint& endpoint, int port) {
  Descriptor connecting = OpenAnd(connect, endpoint, port);
  if (!connecting.valid()) return SystemError("connect");
  return connecting;
}

}  // namespace pcomm::internal::rendezvous
