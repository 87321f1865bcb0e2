#include "pcomm/net/lifelines.h"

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
#include <tuple>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/base/wire.h"

namespace pcomm::internal {
namespace {

constexpr int kListenerKey = -1;
constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;
// The kernel takes no longer ones.
constexpr absl::Duration kLongestTimeout = absl::Hours(24);

struct LifelineAddress {
  uint16_t port = 0;
  std::string_view addresses = {};  // With spaces between them.
  static auto Fields(auto& s) { return std::tie(s.port, s.addresses); }
};

struct Greeting {
  static constexpr size_t kSize = 12;
  uint64_t job_secret = 0;
  int32_t rank = 0;
  static auto Fields(auto& s) { return std::tie(s.job_secret, s.rank); }
};

absl::StatusOr<Uninherited> NewSocket(int family) {
  return Uninherited::FromCall(
      [&] { return socket(family, SOCK_STREAM | kSocketFlags, 0); },
      "create a socket");
}

absl::Status SetOption(int socket, int level, int name, int64_t value) {
  const auto narrow = static_cast<int>(value);
  if (setsockopt(socket, level, name, &narrow, sizeof narrow) == 0) {
    return absl::OkStatus();
  }
  return SystemError("set a socket's option");
}

int TakeError(int socket) {
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size);
  return error;
}

absl::Status Broken(int error) {
  if (error == 0 || error == ECONNRESET) {
    return absl::UnavailableError("its process ended, or gave this rank up");
  }
  if (error == ECONNREFUSED) {
    return absl::UnavailableError("its process ended, or a firewall refuses");
  }
  return absl::DeadlineExceededError(
      "its host does not answer within PCOMM_HOST_TIMEOUT");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Lifelines>> Lifelines::Create(
    const Options& options) {
  auto lifelines = absl::WrapUnique(new Lifelines(options));
  lifelines->options_.timeout = std::min(options.timeout, kLongestTimeout);
  PCOMM_RETURN_IF_ERROR(lifelines->Listen());
  return lifelines;
}

absl::Status Lifelines::Listen() {
  PCOMM_ASSIGN_OR_RETURN(interfaces_,
                         options_.one_host ? OnlyLoopback() : ListInterfaces());
  const Interface& first = interfaces_.front();
  const char* const any =
      absl::StrContains(first.address, ':') ? "::" : "0.0.0.0";
  const std::optional<SocketAddress> local =
      SocketAddress::Parse(first.name == "lo" ? first.address : any, 0);
  if (!local) return absl::UnavailableError("this host has no IP address");
  PCOMM_ASSIGN_OR_RETURN(listener_, NewSocket(local->family()));
  // A connection is accepted once its greeting is there, so none is waited for.
  PCOMM_RETURN_IF_ERROR(SetOption(listener_.get(), IPPROTO_TCP,
                                  TCP_DEFER_ACCEPT,
                                  absl::ToInt64Seconds(absl::Minutes(10))));
  if (bind(listener_.get(), local->get(), local->size()) != 0 ||
      listen(listener_.get(), SOMAXCONN) != 0) {
    return SystemError("listen for other hosts");
  }
  PCOMM_ASSIGN_OR_RETURN(port_, SocketAddress::PortOf(listener_.get()));
  PCOMM_ASSIGN_OR_RETURN(
      epoll_,
      Descriptor::FromCall(epoll_create1(EPOLL_CLOEXEC), "create an epoll"));
  return Watch(listener_.get(), kListenerKey);
}

absl::Status Lifelines::Watch(int socket, int peer) {
  // An edge, since a connection that finds no free descriptor stays in line.
  epoll_event event = {
      .events = peer == kListenerKey ? EPOLLIN | EPOLLET : EPOLLRDHUP,
      .data = {.fd = peer}};
  if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, socket, &event) == 0) {
    return absl::OkStatus();
  }
  return SystemError("watch a socket");
}

std::string Lifelines::Address() const {
  const std::string addresses = absl::StrJoin(
      interfaces_, " ",
      [](std::string* out, const Interface& each) { *out += each.address; });
  return ToWire(LifelineAddress{port_, addresses});
}

bool Lifelines::IsOwn(std::string_view address) const {
  return std::ranges::count(interfaces_, address, &Interface::address) > 0;
}

std::string Lifelines::WarnOfSharedAddresses(
    std::string_view introduction) const {
  const std::vector<std::string_view> theirs =
      absl::StrSplit(FromWire<LifelineAddress>(introduction)
                         .value_or(LifelineAddress())
                         .addresses,
                     ' ');
  std::vector<std::string> shared;
  std::vector<std::string> others;
  for (const auto& [name, address] : interfaces_) {
    (std::ranges::count(theirs, address) > 0 ? shared : others).push_back(name);
  }
  if (shared.empty() || others.empty()) return "";
  return absl::StrCat("; both hosts have the same address on ",
                      absl::StrJoin(shared, ", "),
                      ", so set UCX_NET_DEVICES=", absl::StrJoin(others, ","));
}

absl::Status Lifelines::Tie(int peer, std::string_view introduction) {
  const std::optional<LifelineAddress> card =
      FromWire<LifelineAddress>(introduction);
  if (!card) return absl::DataLossError("its address is malformed");
  const std::vector<std::string_view> all =
      absl::StrSplit(card->addresses, ' ');
  // An address that both have, as of a container bridge, leads to this host.
  const bool is_here =
      std::ranges::all_of(all, [&](auto each) { return IsOwn(each); });
  std::vector<SocketAddress> addresses;
  for (const std::string_view each : all) {
    const auto address = SocketAddress::Parse(each, card->port);
    if (address && (is_here || !IsOwn(each))) addresses.push_back(*address);
  }
  absl::StatusOr<Uninherited> line = lost_hosts_.contains(card->addresses)
                                         ? Broken(ETIMEDOUT)
                                         : ConnectToAny(addresses);
  if (absl::IsDeadlineExceeded(line.status())) {
    lost_hosts_.emplace(card->addresses);
    return InContext(absl::StrCat("at ", card->addresses), line.status());
  }
  PCOMM_RETURN_IF_ERROR(line.status());
  const std::string greeting =
      ToWire(Greeting{options_.job_secret, options_.rank});
  // If that fails, the line is broken, and Poll says so.
  send(line->get(), greeting.data(), greeting.size(), MSG_NOSIGNAL);
  PCOMM_RETURN_IF_ERROR(KeepAlive(line->get()));
  PCOMM_RETURN_IF_ERROR(Watch(line->get(), peer));
  outgoing_[peer] = *std::move(line);
  return absl::OkStatus();
}

absl::StatusOr<Uninherited> Lifelines::ConnectToAny(
    const std::vector<SocketAddress>& addresses) const {
  std::vector<Uninherited> sockets;
  std::vector<pollfd> pending;
  for (const SocketAddress& address : addresses) {
    PCOMM_ASSIGN_OR_RETURN(Uninherited socket, NewSocket(address.family()));
    if (connect(socket.get(), address.get(), address.size()) == 0 ||
        errno == EINPROGRESS) {
      pending.push_back({socket.get(), POLLOUT, 0});
      sockets.push_back(std::move(socket));
    }
  }
  using Clock = std::chrono::steady_clock;
  // The whole timeout would leave none for the report.
  auto deadline =
      Clock::now() + absl::ToChronoMilliseconds(options_.timeout * 0.9);
  int error = ETIMEDOUT;
  for (size_t open = pending.size(); open > 0 && Clock::now() < deadline;) {
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    if (poll(pending.data(), pending.size(),
             std::max(static_cast<int>(left.count()), 0)) <= 0) {
      continue;
    }
    for (size_t i = 0; i < pending.size(); ++i) {
      if (pending[i].revents == 0) continue;
      const int result = TakeError(pending[i].fd);
      if (result == 0) return std::move(sockets[i]);
      pending[i].fd = -1;
      --open;
      if (result != ECONNREFUSED && result != ECONNRESET) continue;
      // The host is there, so another route would not take much longer.
      error = result;
      deadline =
          std::min(deadline, Clock::now() + std::chrono::milliseconds(200));
    }
  }
  return Broken(error);
}

absl::Status Lifelines::KeepAlive(int socket) const {
  const absl::Duration interval =
      std::max(options_.timeout / 10, absl::Seconds(1));
  PCOMM_RETURN_IF_ERROR(SetOption(socket, SOL_SOCKET, SO_KEEPALIVE, 1));
  for (const int option : {TCP_KEEPIDLE, TCP_KEEPINTVL}) {
    PCOMM_RETURN_IF_ERROR(
        SetOption(socket, IPPROTO_TCP, option, absl::ToInt64Seconds(interval)));
  }
  // The kernel looks at it when the next keepalive is due.
  return SetOption(
      socket, IPPROTO_TCP, TCP_USER_TIMEOUT,
      absl::ToInt64Milliseconds(options_.timeout - 1.5 * interval));
}

void Lifelines::Cut(int peer) {
  outgoing_.erase(peer);
  incoming_.erase(peer);
}

void Lifelines::AcceptAll() {
  while (true) {
    absl::StatusOr<Uninherited> line = Uninherited::FromCall(
        [&] {
          return accept4(listener_.get(), nullptr, nullptr, kSocketFlags);
        },
        "accept a connection");
    if (!line.ok()) return;
    std::array<char, Greeting::kSize> bytes = {};
    const ssize_t size = recv(line->get(), bytes.data(), bytes.size(), 0);
    const auto greeting = FromWire<Greeting>(
        {bytes.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))});
    if (greeting && greeting->job_secret == options_.job_secret &&
        greeting->rank >= 0 && greeting->rank < options_.job_size) {
      incoming_.try_emplace(greeting->rank, *std::move(line));
    }
  }
}

void Lifelines::Poll(
    absl::FunctionRef<void(int peer, absl::Status cause)> on_broken) {
  std::array<epoll_event, 32> events = {};
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), 0);
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    const int peer = event.data.fd;
    if (peer == kListenerKey) {
      AcceptAll();
    } else if (const auto line = outgoing_.find(peer);
               line != outgoing_.end()) {
      on_broken(peer, Broken(TakeError(line->second.get())));
    }
  }
}

}  // namespace pcomm::internal
