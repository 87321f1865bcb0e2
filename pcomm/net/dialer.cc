#include "pcomm/net/dialer.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "absl/time/time.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"

namespace pcomm::internal {
namespace {

constexpr Nanos kPauseBetweenTargets = std::chrono::milliseconds(5);
// At least this many calls stay open, so that a slow answer still counts.
constexpr size_t kCallsKept = 4;

}  // namespace

absl::StatusOr<Uninherited> NewTcpSocket(int family) {
  return Uninherited::FromCall(
      [&] {
        return socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
      },
      "create a socket");
}

absl::Status SetSocketOption(int socket, int level, int name, int64_t value) {
  const auto narrow = static_cast<int>(value);
  if (setsockopt(socket, level, name, &narrow, sizeof narrow) == 0) {
    return absl::OkStatus();
  }
  return SystemError("set a socket's option");
}

int TakeSocketError(int socket) {
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size);
  return error;
}

Dialer::Dialer(std::vector<SocketAddress> targets, Nanos redial_interval,
               std::function<absl::Status(int)> watch)
    : targets_(std::move(targets)),
      redial_interval_(redial_interval),
      watch_(std::move(watch)),
      refused_(targets_.size()) {}

absl::StatusOr<std::optional<Uninherited>> Dialer::Advance(Nanos wait) {
  std::vector<pollfd> entries;
  const auto poll_calls = [&](Nanos longest) {
    entries.clear();
    for (const Call& call : calls_) {
      entries.push_back({call.socket.get(), POLLOUT, 0});
    }
    const timespec limit = absl::ToTimespec(absl::FromChrono(longest));
    return !entries.empty() &&
           ppoll(entries.data(), entries.size(), &limit, nullptr) > 0;
  };
  // An answer that has come is taken before a new call can push it out.
  if (!poll_calls(Nanos::zero())) {
    if (all_refused() || Clock::now() < next_dial_) return std::nullopt;
    absl::Status dialled = DialNext();
    if (!dialled.ok() && calls_.empty()) return dialled;
    if (!poll_calls(wait)) return std::nullopt;
  }
  for (size_t i = 0; i < entries.size(); ++i) {
    if (entries[i].revents == 0) continue;
    Uninherited socket = std::move(calls_[i].socket);
    const int error = TakeSocketError(socket.get());
    if (error == 0) return socket;
    NoteFailure(calls_[i].target, error);
  }
  std::erase_if(calls_, [](const Call& call) { return call.socket.get() < 0; });
  return std::nullopt;
}

absl::Status Dialer::DialNext() {
  const size_t target = next_target_;
  next_target_ = (target + 1) % targets_.size();
  next_dial_ = Clock::now() +
               (next_target_ == 0 ? redial_interval_ : kPauseBetweenTargets);
  if (refused_[target]) return absl::OkStatus();
  const SocketAddress& address = targets_[target];
  absl::StatusOr<Uninherited> socket = NewTcpSocket(address.family());
  if (absl::IsResourceExhausted(socket.status())) return socket.status();
  // Any other failure means that this host lacks the address's family.
  if (!socket.ok()) return absl::OkStatus();
  const linger reset = {.l_onoff = 1, .l_linger = 0};
  setsockopt(socket->get(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
  ++dial_count_;
  if (connect(socket->get(), address.get(), address.size()) != 0 &&
      errno != EINPROGRESS) {
    if (errno == ENOMEM || errno == ENOBUFS) return SystemError("connect");
    if (errno == EADDRNOTAVAIL && address.family() == AF_INET) {
      return absl::ResourceExhaustedError(
          "cannot connect: this host has no free port; widen "
          "net.ipv4.ip_local_port_range");
    }
    NoteFailure(target, errno);
    return absl::OkStatus();
  }
  if (watch_ != nullptr) PCOMM_RETURN_IF_ERROR(watch_(socket->get()));
  if (calls_.size() >= std::max(kCallsKept, targets_.size())) {
    calls_.pop_front();
  }
  calls_.push_back({target, *std::move(socket)});
  return absl::OkStatus();
}

void Dialer::NoteFailure(size_t target, int error) {
  // A missing route may come back, so only a refusal is final.
  if (error == ECONNREFUSED || error == ECONNRESET) {
    refused_[target] = true;
  }
}

}  // namespace pcomm::internal
