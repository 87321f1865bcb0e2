#include "pcomm/net/lifeline_listener.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <optional>
#include <span>
#include <utility>

#include "absl/memory/memory.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/base/wire.h"
#include "pcomm/net/dialer.h"
#include "pcomm/net/interfaces.h"

namespace pcomm::internal {
namespace {

// In epoll, an accepted connection goes by its id.
constexpr uint64_t kListeningSocketKey = 0;
constexpr Nanos kAcceptRetryInterval = std::chrono::milliseconds(5);
constexpr int kMostAcceptsPerPoll = 256;
constexpr int kSecondsToHoldBack = 600;

}  // namespace

absl::StatusOr<std::unique_ptr<LifelineListener>> LifelineListener::Create(
    std::string_view host, PortRange ports, int job_size, uint64_t job_secret) {
  auto listener = absl::WrapUnique(new LifelineListener(job_size, job_secret));
  PCOMM_RETURN_IF_ERROR(listener->Listen(host, ports));
  return listener;
}

absl::Status LifelineListener::Listen(std::string_view host, PortRange ports) {
  const std::optional<SocketAddress> local = SocketAddress::Parse(host, 0);
  if (!local) return absl::UnavailableError("this host has no IP address");
  PCOMM_ASSIGN_OR_RETURN(socket_, NewTcpSocket(local->family()));
  if (local->family() == AF_INET6) {
    PCOMM_RETURN_IF_ERROR(
        SetSocketOption(socket_.get(), IPPROTO_IPV6, IPV6_V6ONLY, 0));
  }
  // The kernel then holds a silent connection back, so it costs no descriptor.
  PCOMM_RETURN_IF_ERROR(SetSocketOption(socket_.get(), IPPROTO_TCP,
                                        TCP_DEFER_ACCEPT, kSecondsToHoldBack));
  const auto bind_to = [&](int port) {
    const auto address =
        SocketAddress::Parse(host, static_cast<uint16_t>(port));
    return address && bind(socket_.get(), address->get(), address->size()) == 0;
  };
  int port = ports.last;
  while (port >= ports.first && !bind_to(port)) --port;
  if ((port < ports.first && !bind_to(0)) ||
      listen(socket_.get(), std::max(job_size_, SOMAXCONN)) != 0) {
    return SystemError("listen for other hosts");
  }
  port_ = SocketAddress::OfThisEnd(socket_.get()).port();
  PCOMM_ASSIGN_OR_RETURN(
      epoll_,
      Descriptor::FromCall(epoll_create1(EPOLL_CLOEXEC), "create an epoll"));
  // The watch is edge-triggered, or a connection that finds no free descriptor
  // would forbid sleep.
  return WatchDescriptor(epoll_, EPOLL_CTL_ADD, socket_.get(),
                         EPOLLIN | EPOLLET, kListeningSocketKey);
}

Nanos LifelineListener::TimeUntilPoll() const {
  if (!must_accept_) return kForever;
  return health_.ok() ? Nanos::zero() : kAcceptRetryInterval;
}

void LifelineListener::Poll() {
  std::array<epoll_event, 32> events = {};
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), 0);
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    const uint64_t key = event.data.u64;
    if (key == kListeningSocketKey) {
      must_accept_ = true;
    } else if (const auto found = accepted_.find(key);
               found != accepted_.end()) {
      Read(found);
    }
  }
  if (must_accept_) AcceptSome();
}

void LifelineListener::AcceptSome() {
  health_ = absl::OkStatus();
  for (int i = 0; i < kMostAcceptsPerPoll; ++i) {
    // Without a free descriptor, accept fails even if nothing is waiting.
    pollfd waiting = {socket_.get(), POLLIN, 0};
    must_accept_ = poll(&waiting, 1, 0) > 0;
    if (!must_accept_) return;
    absl::StatusOr<Uninherited> socket = Uninherited::FromCall(
        [&] {
          return accept4(socket_.get(), nullptr, nullptr,
                         SOCK_NONBLOCK | SOCK_CLOEXEC);
        },
        "accept a connection");
    if (absl::IsResourceExhausted(socket.status())) {
      health_ = socket.status();
      return;
    }
    if (!socket.ok()) continue;
    // If the watch fails, the socket still serves its peer by staying open.
    WatchDescriptor(epoll_, EPOLL_CTL_ADD, socket->get(), EPOLLIN, ++last_id_)
        .IgnoreError();
    ++silent_count_;
    Read(accepted_.emplace(last_id_, Accepted{*std::move(socket)}).first);
    if (silent_count_ > job_size_) {
      Remove(std::ranges::find(accepted_, kSilent, [](const auto& entry) {
        return entry.second.peer;
      }));
    }
  }
}

void LifelineListener::Read(AcceptedById::iterator entry) {
  Accepted& accepted = entry->second;
  std::array<char, LifelineGreeting::kSize> bytes = {};
  const ssize_t size =
      recv(accepted.socket.get(), bytes.data(), bytes.size(), 0);
  if (size < 0 && errno == EAGAIN) return;
  if (size <= 0) return Remove(entry);
  if (accepted.peer != kSilent) {
    send(accepted.socket.get(), bytes.data(), 1, MSG_NOSIGNAL);
    return;
  }
  const auto greeting =
      FromWire<LifelineGreeting>({bytes.data(), static_cast<size_t>(size)});
  if (!greeting || greeting->job_secret != job_secret_ || greeting->rank < 0 ||
      greeting->rank >= job_size_ || closed_.contains(greeting->rank)) {
    return Remove(entry);
  }
  accepted.peer = greeting->rank;
  --silent_count_;
}

void LifelineListener::Remove(AcceptedById::iterator entry) {
  if (entry->second.peer == kSilent) --silent_count_;
  accepted_.erase(entry);
}

void LifelineListener::Close(int peer) {
  absl::erase_if(accepted_,
                 [&](const auto& entry) { return entry.second.peer == peer; });
  closed_.insert(peer);
}

std::vector<int> LifelineListener::Peers() const {
  std::vector<int> peers;
  for (const auto& [id, accepted] : accepted_) {
    if (accepted.peer != kSilent) peers.push_back(accepted.peer);
  }
  return peers;
}

}  // namespace pcomm::internal
