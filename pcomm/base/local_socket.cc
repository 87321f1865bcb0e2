#include "pcomm/base/local_socket.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <cstddef>
#include <random>

#include "absl/strings/str_format.h"
#include "pcomm/base/status_macros.h"

namespace pcomm::internal {
namespace {

constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

absl::StatusOr<Descriptor> NewSocket() {
  return Descriptor::FromCall(socket(AF_UNIX, SOCK_STREAM | kSocketFlags, 0),
                              "create a Unix socket");
}

// Calls bind or connect, and returns whether it succeeded.
bool WithName(int (*call)(int, const sockaddr*, socklen_t),
              const Descriptor& socket, std::string_view name) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  const size_t length =
      1 + name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  // The socket interface takes every kind of address as a sockaddr.
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address),
              offsetof(sockaddr_un, sun_path) + length) == 0;
}

bool IsOfThisUser(const Descriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == geteuid();
}

}  // namespace

uint64_t RandomBits() {
  std::random_device device;
  return std::uniform_int_distribution<uint64_t>()(device);
}

std::string UniqueSocketName() {
  return absl::StrFormat("pcomm-%016x%016x", RandomBits(), RandomBits());
}

absl::StatusOr<Descriptor> ListenOn(std::string_view name) {
  PCOMM_ASSIGN_OR_RETURN(Descriptor socket, NewSocket());
  if (!WithName(bind, socket, name) || listen(socket.get(), SOMAXCONN) != 0) {
    return SystemError("listen on a Unix socket");
  }
  return socket;
}

absl::StatusOr<bool> IsWithinReach(std::string_view name) {
  // Binding finds out without disturbing the listener.
  PCOMM_ASSIGN_OR_RETURN(const Descriptor socket, NewSocket());
  return !WithName(bind, socket, name) && errno == EADDRINUSE;
}

absl::StatusOr<std::optional<Descriptor>> ConnectTo(std::string_view name) {
  PCOMM_ASSIGN_OR_RETURN(Descriptor socket, NewSocket());
  if (!WithName(connect, socket, name)) {
    if (errno == EAGAIN) return std::nullopt;
    return SystemError("connect");
  }
  if (!IsOfThisUser(socket)) {
    return absl::UnavailableError("its socket belongs to another user");
  }
  return socket;
}

absl::StatusOr<std::optional<Descriptor>> AcceptFrom(
    const Descriptor& listener) {
  while (true) {
    Descriptor socket(accept4(listener.get(), nullptr, nullptr, kSocketFlags));
    if (socket.valid()) {
      if (IsOfThisUser(socket)) return socket;
    } else if (errno == EAGAIN) {
      return std::nullopt;
    } else if (errno != ECONNABORTED && errno != EINTR) {
      return SystemError("accept a connection");
    }
  }
}

}  // namespace pcomm::internal
