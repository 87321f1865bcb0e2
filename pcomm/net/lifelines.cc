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
#include "pcomm/base/assertion.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/base/wire.h"

namespace pcomm::internal {
namespace {

// In epoll, an outgoing socket goes by its peer's rank.
constexpr int kListenerKey = -1;
constexpr int kSilentKey = -2;
constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;
// The kernel takes no longer timeout.
constexpr absl::Duration kLongestTimeout = absl::Hours(24);

constexpr Nanos kConnectWait = std::chrono::microseconds(200);
constexpr Nanos kPauseBetweenWaits = std::chrono::milliseconds(10);
// A refusal shows that the host is there, so another route to it would not
// take much longer than this.
constexpr Nanos kWaitAfterRefusal = std::chrono::milliseconds(200);
constexpr Nanos kAcceptRetryInterval = std::chrono::milliseconds(5);
constexpr int kMostAcceptsPerPoll = 256;

struct LifelineAddress {
  uint16_t port = 0;
  std::string_view addresses = {};  // Spaces separate them.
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

bool HasEvent(int socket, int16_t event) {
  pollfd entry = {socket, event, 0};
  return poll(&entry, 1, 0) > 0;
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
  if (options.timeout != absl::InfiniteDuration()) {
    lifelines->options_.timeout = std::min(options.timeout, kLongestTimeout);
  }
  PCOMM_RETURN_IF_ERROR(lifelines->Listen());
  return lifelines;
}

absl::Status Lifelines::Listen() {
  PCOMM_ASSIGN_OR_RETURN(interfaces_,
                         options_.one_host ? OnlyLoopback() : ListInterfaces());
  const Interface& first = interfaces_.front();
  const char* const any =
      absl::StrContains(first.address, ':') ? "::" : "0.0.0.0";
  const std::string host = first.name == "lo" ? first.address : any;
  const std::optional<SocketAddress> local = SocketAddress::Parse(host, 0);
  if (!local) return absl::UnavailableError("this host has no IP address");
  PCOMM_ASSIGN_OR_RETURN(listener_, NewSocket(local->family()));
  // The kernel then holds a silent connection back, so it costs no descriptor.
  PCOMM_RETURN_IF_ERROR(SetOption(listener_.get(), IPPROTO_TCP,
                                  TCP_DEFER_ACCEPT,
                                  absl::ToInt64Seconds(absl::Minutes(10))));
  const auto bind_to = [&](int port) {
    const auto address =
        SocketAddress::Parse(host, static_cast<uint16_t>(port));
    return address &&
           bind(listener_.get(), address->get(), address->size()) == 0;
  };
  int port = options_.last_port;
  while (port >= options_.first_port && !bind_to(port)) --port;
  if ((port < options_.first_port && !bind_to(0)) ||
      listen(listener_.get(), SOMAXCONN) != 0) {
    return SystemError("listen for other hosts");
  }
  PCOMM_ASSIGN_OR_RETURN(port_, SocketAddress::PortOf(listener_.get()));
  PCOMM_ASSIGN_OR_RETURN(
      epoll_,
      Descriptor::FromCall(epoll_create1(EPOLL_CLOEXEC), "create an epoll"));
  // The watch is edge-triggered, or a connection that finds no free descriptor
  // would forbid sleep.
  return Watch(EPOLL_CTL_ADD, listener_.get(), EPOLLIN | EPOLLET, kListenerKey);
}

absl::Status Lifelines::Watch(int operation, int socket, uint32_t events,
                              int key) {
  epoll_event event = {.events = events, .data = {.fd = key}};
  if (epoll_ctl(epoll_.get(), operation, socket, &event) == 0) {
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

std::string Lifelines::WarnOfSharedAddresses(std::string_view address) const {
  const std::vector<std::string_view> theirs = absl::StrSplit(
      FromWire<LifelineAddress>(address).value_or(LifelineAddress()).addresses,
      ' ');
  std::vector<std::string> shared;
  std::vector<std::string> others;
  for (const auto& [name, own] : interfaces_) {
    (std::ranges::count(theirs, own) > 0 ? shared : others).push_back(name);
  }
  if (shared.empty() || others.empty()) return "";
  return absl::StrCat("; both hosts have the same address on ",
                      absl::StrJoin(shared, ", "),
                      ", so set UCX_NET_DEVICES=", absl::StrJoin(others, ","));
}

absl::StatusOr<bool> Lifelines::Connect(int peer, std::string_view address) {
  PCOMM_ASSERT(!attempts_.contains(peer) && !outgoing_.contains(peer));
  const auto parsed = FromWire<LifelineAddress>(address);
  if (!parsed) return absl::DataLossError("its address is malformed");
  Attempt attempt = {.host = std::string(parsed->addresses)};
  if (lost_hosts_.contains(attempt.host)) {
    return InContext("at " + attempt.host, Broken(ETIMEDOUT));
  }
  const std::vector<std::string_view> all =
      absl::StrSplit(parsed->addresses, ' ');
  // An address that both have, as of a container bridge, leads to this host.
  const bool is_here =
      std::ranges::all_of(all, [&](auto each) { return IsOwn(each); });
  for (const std::string_view each : all) {
    const auto target = SocketAddress::Parse(each, parsed->port);
    if (!target || (!is_here && IsOwn(each))) continue;
    PCOMM_ASSIGN_OR_RETURN(Uninherited socket, NewSocket(target->family()));
    if (connect(socket.get(), target->get(), target->size()) == 0 ||
        errno == EINPROGRESS) {
      PCOMM_RETURN_IF_ERROR(Watch(EPOLL_CTL_ADD, socket.get(), EPOLLOUT, peer));
      attempt.sockets.push_back(std::move(socket));
    } else if (errno == ENOMEM || errno == ENOBUFS) {
      return SystemError("connect");
    } else if (errno == EADDRNOTAVAIL && target->family() == AF_INET) {
      return absl::ResourceExhaustedError(
          "cannot connect: this host has no free port; widen "
          "net.ipv4.ip_local_port_range");
    } else if (errno == ECONNREFUSED) {
      attempt.refused = true;
    }
  }
  const Clock::time_point now = Clock::now();
  if (options_.timeout != absl::InfiniteDuration()) {
    // The whole timeout would leave none for the report.
    attempt.deadline = now + absl::ToChronoNanoseconds(options_.timeout * 0.9);
  }
  attempts_.emplace(peer, std::move(attempt));
  if (now < next_wait_) return CheckAttempt(peer, Nanos::zero());
  absl::StatusOr<bool> connected = CheckAttempt(peer, kConnectWait);
  if (connected.ok() && !*connected) next_wait_ = now + kPauseBetweenWaits;
  return connected;
}

absl::StatusOr<bool> Lifelines::CheckAttempt(int peer, Nanos wait) {
  Attempt& attempt = attempts_.at(peer);
  std::vector<pollfd> entries;
  entries.reserve(attempt.sockets.size());
  for (const Uninherited& socket : attempt.sockets) {
    entries.push_back({socket.get(), POLLOUT, 0});
  }
  // The clock is read first, so that an answer in time is never missed.
  const Clock::time_point now = Clock::now();
  const timespec limit = absl::ToTimespec(absl::FromChrono(wait));
  if (!entries.empty() &&
      ppoll(entries.data(), entries.size(), &limit, nullptr) < 0) {
    if (errno == EINTR) return false;
    const absl::Status failure = SystemError("wait for a connection");
    attempts_.erase(peer);
    return failure;
  }
  for (size_t i = 0; i < entries.size(); ++i) {
    if (entries[i].revents == 0) continue;
    Uninherited socket = std::move(attempt.sockets[i]);
    const int error = TakeError(socket.get());
    if (error == 0) {
      attempts_.erase(peer);
      PCOMM_RETURN_IF_ERROR(Establish(peer, std::move(socket)));
      return true;
    }
    attempt.refused |= error == ECONNREFUSED || error == ECONNRESET;
  }
  std::erase_if(attempt.sockets,
                [](const Uninherited& socket) { return socket.get() < 0; });
  if (attempt.refused) {
    attempt.deadline = std::min(attempt.deadline, now + kWaitAfterRefusal);
  }
  if (!attempt.sockets.empty() && now < attempt.deadline) return false;
  const Attempt failed = std::move(attempts_.extract(peer).mapped());
  if (failed.refused) return Broken(ECONNREFUSED);
  lost_hosts_.insert(failed.host);
  return InContext("at " + failed.host, Broken(ETIMEDOUT));
}

absl::Status Lifelines::Establish(int peer, Uninherited socket) {
  const std::string greeting =
      ToWire(Greeting{options_.job_secret, options_.rank});
  // After any other error the lifeline is broken, and Poll says so.
  if (send(socket.get(), greeting.data(), greeting.size(), MSG_NOSIGNAL) < 0 &&
      (errno == ENOMEM || errno == ENOBUFS)) {
    return SystemError("greet a peer");
  }
  PCOMM_RETURN_IF_ERROR(KeepAlive(socket.get()));
  PCOMM_RETURN_IF_ERROR(Watch(EPOLL_CTL_MOD, socket.get(), EPOLLRDHUP, peer));
  outgoing_[peer] = std::move(socket);
  return absl::OkStatus();
}

absl::Status Lifelines::KeepAlive(int socket) const {
  if (options_.timeout == absl::InfiniteDuration()) return absl::OkStatus();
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

void Lifelines::Close(int peer) {
  attempts_.erase(peer);
  outgoing_.erase(peer);
  incoming_.erase(peer);
  closed_.insert(peer);
}

std::vector<int> Lifelines::AcceptedPeers() const {
  std::vector<int> peers;
  peers.reserve(incoming_.size());
  for (const auto& [peer, socket] : incoming_) peers.push_back(peer);
  return peers;
}

void Lifelines::AcceptSome() {
  health_ = absl::OkStatus();
  for (int i = 0; i < kMostAcceptsPerPoll; ++i) {
    // Without a free descriptor, accept fails even if nothing is waiting.
    must_accept_ = HasEvent(listener_.get(), POLLIN);
    if (!must_accept_) return;
    absl::StatusOr<Uninherited> socket = Uninherited::FromCall(
        [&] {
          return accept4(listener_.get(), nullptr, nullptr, kSocketFlags);
        },
        "accept a connection");
    if (absl::IsResourceExhausted(socket.status())) {
      health_ = socket.status();
      return;
    }
    if (!socket.ok() || ReadGreeting(*socket)) continue;
    // If the watch fails, the socket still serves its peer by staying open.
    Watch(EPOLL_CTL_ADD, socket->get(), EPOLLIN | EPOLLONESHOT, kSilentKey)
        .IgnoreError();
    silent_.push_back(*std::move(socket));
    if (std::ssize(silent_) > options_.job_size) silent_.pop_front();
  }
}

bool Lifelines::ReadGreeting(Uninherited& socket) {
  std::array<char, Greeting::kSize> bytes = {};
  const ssize_t size = recv(socket.get(), bytes.data(), bytes.size(), 0);
  if (size < 0 && errno == EAGAIN) return false;
  const auto greeting = FromWire<Greeting>(
      {bytes.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))});
  Uninherited taken = std::move(socket);
  if (greeting && greeting->job_secret == options_.job_secret &&
      greeting->rank >= 0 && greeting->rank < options_.job_size &&
      !closed_.contains(greeting->rank)) {
    incoming_.try_emplace(greeting->rank, std::move(taken));
  }
  return true;
}

void Lifelines::Poll(
    absl::FunctionRef<void(int peer, absl::Status status)> on_change) {
  const auto check_attempt = [&](int peer) {
    const absl::StatusOr<bool> connected = CheckAttempt(peer, Nanos::zero());
    if (!connected.ok() || *connected) on_change(peer, connected.status());
  };
  std::array<epoll_event, 32> events = {};
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), 0);
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    const int key = event.data.fd;
    if (key == kListenerKey) {
      must_accept_ = true;
    } else if (key == kSilentKey) {
      for (Uninherited& socket : silent_) ReadGreeting(socket);
      std::erase_if(silent_,
                    [](const Uninherited& socket) { return socket.get() < 0; });
    } else if (attempts_.contains(key)) {
      check_attempt(key);
    } else if (const auto found = outgoing_.find(key);
               // The event may be that of an address which lost the race.
               found != outgoing_.end() &&
               HasEvent(found->second.get(), POLLRDHUP)) {
      const int error = TakeError(found->second.get());
      outgoing_.erase(found);
      on_change(key, Broken(error));
    }
  }
  if (must_accept_) AcceptSome();
  if (attempts_.empty()) return;
  const Clock::time_point now = Clock::now();
  std::vector<int> overdue;
  for (const auto& [peer, attempt] : attempts_) {
    if (attempt.deadline <= now) overdue.push_back(peer);
  }
  for (const int peer : overdue) check_attempt(peer);
}

Nanos Lifelines::TimeUntilPoll() const {
  Nanos left = kForever;
  if (must_accept_) left = health_.ok() ? Nanos::zero() : kAcceptRetryInterval;
  if (attempts_.empty()) return left;
  const Clock::time_point now = Clock::now();
  for (const auto& [peer, attempt] : attempts_) {
    left = std::min<Nanos>(left, attempt.deadline - now);
  }
  return std::max(left, Nanos::zero());
}

}  // namespace pcomm::internal
