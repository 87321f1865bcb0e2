#include "pcomm/net/lifelines.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/btree_set.h"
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

// In epoll, every other socket goes by its peer's rank.
constexpr uint64_t kListenerKey = UINT64_MAX;

// The kernel takes no keepalive interval that would suit a longer timeout.
constexpr absl::Duration kLongestTimeout = absl::Hours(24);
constexpr absl::Duration kAttemptTimeWithoutTimeout = absl::Minutes(2);

constexpr Nanos kConnectWait = std::chrono::microseconds(200);
constexpr Nanos kPauseBetweenWaits = std::chrono::milliseconds(10);
constexpr int kDialsPerAttempt = 8;
constexpr int kLeastDials = 4;
// In this time the kernel has itself repeated a SYN three times.
constexpr Nanos kTimeOfKernelRetries = std::chrono::seconds(8);
// An address may refuse because it belongs to another host, so the other
// addresses still get the time to repeat a lost SYN.
constexpr Nanos kWaitAfterRefusal = std::chrono::milliseconds(1250);

constexpr int kEchoesToGiveUp = 10;
// UCX's own connection may need this long if it loses two packets.
constexpr absl::Duration kLeastTimeForEchoes = absl::Seconds(5);

struct LifelineAddress {
  uint16_t port = 0;
  std::string_view addresses = {};  // Spaces separate them.
  static auto Fields(auto& s) { return std::tie(s.port, s.addresses); }
};

bool IsIpv6(std::string_view address) {
  return absl::StrContains(address, ':');
}

absl::Status HostIsSilent() {
  return absl::DeadlineExceededError(
      "its host does not answer within PCOMM_HOST_TIMEOUT");
}

absl::Status HostIsUnreachable(std::string_view addresses, uint16_t port) {
  return absl::DeadlineExceededError(absl::StrCat(
      "at ", addresses, ", port ", port, ": ", HostIsSilent().message(),
      "; if that host runs, name an interface that reaches it in "
      "UCX_NET_DEVICES, or the ports that its firewall leaves open in "
      "UCX_TCP_PORT_RANGE"));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Lifelines>> Lifelines::Create(Options options) {
  if (options.timeout != absl::InfiniteDuration()) {
    options.timeout = std::min(options.timeout, kLongestTimeout);
  }
  auto lifelines = absl::WrapUnique(new Lifelines(std::move(options)));
  PCOMM_RETURN_IF_ERROR(lifelines->Listen());
  return lifelines;
}

absl::Status Lifelines::Listen() {
  if (!options_.one_host) {
    PCOMM_ASSIGN_OR_RETURN(all_interfaces_, ListInterfaces());
    absl::flat_hash_set<std::string> names;
    for (const std::string& device : options_.devices) {
      const auto [entry, is_new] = interfaces_of_devices_.try_emplace(device);
      if (is_new) entry->second = InterfacesOfDevice(device);
      names.insert(entry->second.begin(), entry->second.end());
    }
    for (const Interface& each : all_interfaces_) {
      if (names.contains(each.name)) interfaces_.push_back(each);
    }
    if (interfaces_.empty()) interfaces_ = all_interfaces_;
  }
  std::string_view host = "127.0.0.1";
  if (interfaces_.empty()) {
    interfaces_ = all_interfaces_ = {{"lo", std::string(host)}};
  } else {
    host = IsIpv6(interfaces_.back().address) ? "::" : "0.0.0.0";
  }
  PCOMM_ASSIGN_OR_RETURN(listener_, LifelineListener::Create(
                                        host, options_.ports, options_.job_size,
                                        options_.job_secret));
  PCOMM_ASSIGN_OR_RETURN(
      epoll_,
      Descriptor::FromCall(epoll_create1(EPOLL_CLOEXEC), "create an epoll"));
  return WatchDescriptor(epoll_, EPOLL_CTL_ADD, listener_->descriptor(),
                         EPOLLIN, kListenerKey);
}

std::string Lifelines::Address() const {
  const std::string addresses = absl::StrJoin(
      interfaces_, " ",
      [](std::string* out, const Interface& each) { *out += each.address; });
  return ToWire(LifelineAddress{listener_->port(), addresses});
}

bool Lifelines::IsOwn(std::string_view address) const {
  return !InterfaceWith(address).empty();
}

std::string_view Lifelines::InterfaceWith(std::string_view address) const {
  const auto found =
      std::ranges::find(all_interfaces_, address, &Interface::address);
  return found == all_interfaces_.end() ? std::string_view() : found->name;
}

absl::StatusOr<bool> Lifelines::Connect(int peer, std::string_view address) {
  PCOMM_ASSERT(!lifelines_.contains(peer));
  const auto parsed = FromWire<LifelineAddress>(address);
  if (!parsed) return absl::DataLossError("its address is malformed");
  if (lost_hosts_.contains(parsed->addresses)) {
    return HostIsUnreachable(parsed->addresses, parsed->port);
  }
  const Lifeline& lifeline =
      lifelines_[peer] = {std::string(parsed->addresses), parsed->port};
  StartAttempt(peer, TargetsOf(lifeline)).first_target_is_proven =
      proven_addresses_.contains(lifeline.peer_addresses);
  const Clock::time_point now = Clock::now();
  if (now < next_wait_) return CheckAttempt(peer, Nanos::zero());
  absl::StatusOr<bool> connected = CheckAttempt(peer, kConnectWait);
  if (connected.ok() && !*connected) next_wait_ = now + kPauseBetweenWaits;
  return connected;
}

std::vector<SocketAddress> Lifelines::TargetsOf(
    const Lifeline& lifeline) const {
  std::vector<std::string_view> all =
      absl::StrSplit(lifeline.peer_addresses, ' ');
  const auto is_own = [&](std::string_view each) { return IsOwn(each); };
  // An address that both have, as of a container bridge, leads to this host.
  if (!std::ranges::all_of(all, is_own)) std::erase_if(all, is_own);
  if (const auto proven = proven_addresses_.find(lifeline.peer_addresses);
      proven != proven_addresses_.end()) {
    const auto place = std::ranges::find(all, proven->second);
    if (place != all.end()) std::rotate(all.begin(), place, place + 1);
  }
  std::vector<SocketAddress> targets;
  for (const std::string_view each : all) {
    if (const auto target = SocketAddress::Parse(each, lifeline.peer_port)) {
      targets.push_back(*target);
    }
  }
  return targets;
}

void Lifelines::Follow(int peer, std::string_view device, bool data_is_tcp) {
  const auto names = interfaces_of_devices_.find(device);
  if (names == interfaces_of_devices_.end()) return;
  const auto is_on_device = [&](std::string_view source) {
    return absl::c_linear_search(names->second, InterfaceWith(source));
  };
  const Lifeline& lifeline = lifelines_.at(peer);
  if (lifeline.socket.get() < 0 || is_on_device(lifeline.source)) return;
  std::vector<SocketAddress> targets = TargetsOf(lifeline);
  std::erase_if(targets, [&](const SocketAddress& target) {
    return !is_on_device(target.Source());
  });
  if (targets.empty()) return;
  Attempt& attempt = StartAttempt(peer, std::move(targets));
  if (data_is_tcp) attempt.required_device = device;
}

Lifelines::Attempt& Lifelines::StartAttempt(
    int peer, std::vector<SocketAddress> targets) {
  // The whole timeout would leave none for the report.
  const absl::Duration time = options_.timeout == absl::InfiniteDuration()
                                  ? kAttemptTimeWithoutTimeout
                                  : options_.timeout * 0.9;
  const Clock::time_point now = Clock::now();
  next_timer_ = std::min(next_timer_, now);
  Dialer dialer(
      std::move(targets), absl::ToChronoNanoseconds(time / kDialsPerAttempt),
      [this, peer](int socket) {
        return WatchDescriptor(epoll_, EPOLL_CTL_ADD, socket, EPOLLOUT, peer);
      });
  return attempts_
      .emplace(peer, Attempt{std::move(dialer),
                             now + absl::ToChronoNanoseconds(time)})
      .first->second;
}

absl::StatusOr<bool> Lifelines::CheckAttempt(int peer, Nanos wait) {
  Attempt& attempt = attempts_.at(peer);
  // The clock is read first, so that an answer in time is never missed.
  const Clock::time_point now = Clock::now();
  absl::StatusOr<std::optional<Uninherited>> socket =
      attempt.dialer.Advance(wait);
  if (!socket.ok() || socket->has_value()) {
    attempts_.erase(peer);
    PCOMM_RETURN_IF_ERROR(socket.status());
    PCOMM_RETURN_IF_ERROR(Establish(peer, **std::move(socket)));
    return true;
  }
  const Dialer& dialer = attempt.dialer;
  if (dialer.all_refused() ||
      (dialer.first_refused() && attempt.first_target_is_proven)) {
    attempt.deadline = now;
  } else if (dialer.any_refused()) {
    attempt.deadline = std::min(attempt.deadline, now + kWaitAfterRefusal);
  } else if (dialer.dial_count() < kLeastDials &&
             now < attempt.deadline + kTimeOfKernelRetries) {
    // A rank that has been computing has not dialled meanwhile.
    attempt.deadline = std::max(attempt.deadline, dialer.next_dial());
  }
  if (now < attempt.deadline) return false;
  absl::Status failure = FailureOf(attempt, lifelines_.at(peer));
  attempts_.erase(peer);
  return failure;
}

absl::Status Lifelines::FailureOf(const Attempt& attempt,
                                  const Lifeline& lifeline) {
  if (attempt.dialer.any_refused()) {
    return absl::UnavailableError(
        "its process ended, or a firewall refuses ports outside "
        "UCX_TCP_PORT_RANGE");
  }
  if (lifeline.socket.get() >= 0) {
    return absl::DeadlineExceededError(
        absl::StrCat("UCX chose ", attempt.required_device, ", where ",
                     HostIsSilent().message()));
  }
  lost_hosts_.insert(lifeline.peer_addresses);
  return HostIsUnreachable(lifeline.peer_addresses, lifeline.peer_port);
}

absl::Status Lifelines::Establish(int peer, Uninherited socket) {
  const std::string greeting =
      ToWire(LifelineGreeting{options_.job_secret, options_.rank});
  const std::string host = SocketAddress::OfOtherEnd(socket.get()).host();
  // After any other error the lifeline is broken, and Poll says so.
  if (send(socket.get(), greeting.data(), greeting.size(), MSG_NOSIGNAL) < 0 &&
      (errno == ENOMEM || errno == ENOBUFS)) {
    return SystemError("greet a peer");
  }
  PCOMM_RETURN_IF_ERROR(
      WatchDescriptor(epoll_, EPOLL_CTL_MOD, socket.get(), EPOLLIN, peer));
  Disconnect(peer);
  Lifeline& lifeline = lifelines_.at(peer);
  lifeline.source = SocketAddress::OfThisEnd(socket.get()).host();
  lifeline.host = host;
  lifeline.socket = std::move(socket);
  if (!host.empty()) proven_addresses_[lifeline.peer_addresses] = host;
  SchedulePing(peer);
  if (options_.timeout == absl::InfiniteDuration()) return absl::OkStatus();
  const Nanos timeout = absl::ToChronoNanoseconds(options_.timeout);
  WatchedHost& watched =
      watched_.try_emplace(host, WatchedHost{HostWatch(timeout)}).first->second;
  watched.peers.insert(peer);
  next_timer_ = std::min(next_timer_, watched.watch.due());
  return watched.watch.KeepAlive(lifeline.socket.get());
}

// The lifeline's record stays, for Advise.
void Lifelines::Disconnect(int peer) {
  attempts_.erase(peer);
  next_pings_.erase(peer);
  Lifeline& lifeline = lifelines_.at(peer);
  lifeline.socket = {};
  if (const auto watched = watched_.find(lifeline.host);
      watched != watched_.end()) {
    watched->second.peers.erase(peer);
    if (watched->second.peers.empty()) watched_.erase(watched);
  }
}

void Lifelines::Confirm(int peer) {
  if (const auto found = lifelines_.find(peer); found != lifelines_.end()) {
    found->second.confirmed = true;
    next_pings_.erase(peer);
  }
}

void Lifelines::Close(int peer) {
  if (lifelines_.contains(peer)) Disconnect(peer);
  lifelines_.erase(peer);
  listener_->Close(peer);
}

void Lifelines::SchedulePing(int peer) {
  if (lifelines_.at(peer).confirmed) return;
  const absl::Duration time = std::clamp(options_.timeout, kLeastTimeForEchoes,
                                         kAttemptTimeWithoutTimeout);
  const Clock::time_point due =
      Clock::now() + absl::ToChronoNanoseconds(time * 0.9 / kEchoesToGiveUp);
  next_pings_[peer] = due;
  next_timer_ = std::min(next_timer_, due);
}

void Lifelines::Poll(OnChange on_change) {
  std::vector<Change> changes;
  bool listener_has_work = listener_->TimeUntilPoll() != kForever;
  std::array<epoll_event, 32> events = {};
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), 0);
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    if (event.data.u64 == kListenerKey) {
      listener_has_work = true;
      continue;
    }
    const auto peer = static_cast<int>(event.data.u64);
    Read(peer, changes);
    if (attempts_.contains(peer)) AdvanceAttempt(peer, changes);
  }
  if (listener_has_work) listener_->Poll();
  if (Clock::now() >= next_timer_) RunTimers(changes);
  for (Change& change : changes) {
    on_change(change.peer, std::move(change.status));
  }
}

void Lifelines::AdvanceAttempt(int peer, std::vector<Change>& changes) {
  const bool is_move = lifelines_.at(peer).socket.get() >= 0;
  const bool is_required = !attempts_.at(peer).required_device.empty();
  const absl::StatusOr<bool> connected = CheckAttempt(peer, Nanos::zero());
  if (connected.ok()) {
    if (*connected && !is_move) changes.push_back({peer, absl::OkStatus()});
  } else if (!is_move || is_required) {
    Disconnect(peer);
    changes.push_back({peer, connected.status()});
  }
}

void Lifelines::Read(int peer, std::vector<Change>& changes) {
  const auto found = lifelines_.find(peer);
  if (found == lifelines_.end() || found->second.socket.get() < 0) return;
  Lifeline& lifeline = found->second;
  char echo = 0;
  const ssize_t size = recv(lifeline.socket.get(), &echo, 1, 0);
  if (size < 0 && errno == EAGAIN) return;
  absl::Status cause;
  if (size == 0 || (size < 0 && (errno == ECONNRESET || errno == EPIPE))) {
    cause = absl::UnavailableError("its process ended, or gave this rank up");
  } else if (size < 0) {
    cause = HostIsSilent();
  } else if (lifeline.confirmed || ++lifeline.echo_count < kEchoesToGiveUp) {
    return SchedulePing(peer);
  } else {
    cause = absl::DeadlineExceededError("it runs, but UCX does not reach it");
  }
  Disconnect(peer);
  changes.push_back({peer, std::move(cause)});
}

void Lifelines::RunTimers(std::vector<Change>& changes) {
  const Clock::time_point now = Clock::now();
  next_timer_ = Clock::time_point::max();
  const auto is_due = [&](Clock::time_point time) {
    if (time > now) next_timer_ = std::min(next_timer_, time);
    return time <= now;
  };
  const auto due_time_of = [](const Attempt& attempt) {
    return std::min(attempt.deadline, attempt.dialer.next_dial());
  };

  std::vector<int> due_peers;
  for (const auto& [peer, attempt] : attempts_) {
    if (is_due(due_time_of(attempt))) due_peers.push_back(peer);
  }
  for (const int peer : due_peers) {
    AdvanceAttempt(peer, changes);
    if (const auto left = attempts_.find(peer); left != attempts_.end()) {
      next_timer_ = std::min(next_timer_, due_time_of(left->second));
    }
  }

  absl::erase_if(next_pings_, [&](const auto& ping) {
    if (!is_due(ping.second)) return false;
    send(lifelines_.at(ping.first).socket.get(), "?", 1, MSG_NOSIGNAL);
    return true;
  });

  absl::btree_set<int> lost_peers;
  for (auto& [host, watched] : watched_) {
    if (!is_due(watched.watch.due())) continue;
    const int socket = lifelines_.at(*watched.peers.begin()).socket.get();
    if (watched.watch.Check(socket)) {
      next_timer_ = std::min(next_timer_, watched.watch.due());
    } else {
      lost_peers.insert(watched.peers.begin(), watched.peers.end());
    }
  }
  for (const int peer : lost_peers) {
    Disconnect(peer);
    changes.push_back({peer, HostIsSilent()});
  }
}

Nanos Lifelines::TimeUntilPoll() const {
  const Nanos left = listener_->TimeUntilPoll();
  if (next_timer_ == Clock::time_point::max()) return left;
  return std::clamp<Nanos>(next_timer_ - Clock::now(), Nanos::zero(), left);
}

std::string Lifelines::Advise(int peer) const {
  const auto found = lifelines_.find(peer);
  if (found == lifelines_.end() || options_.one_host) return "";
  const Lifeline& lifeline = found->second;
  const std::string_view working = InterfaceWith(lifeline.source);
  if (working.empty()) return "";
  const std::vector<std::string_view> theirs =
      absl::StrSplit(lifeline.peer_addresses, ' ');
  absl::btree_set<std::string_view> shared;
  bool has_other_interface = false;
  bool has_unanswered_ipv4 = false;
  for (const auto& [name, address] : interfaces_) {
    if (name == working) {
      has_unanswered_ipv4 |= IsIpv6(lifeline.source) && !IsIpv6(address);
      continue;
    }
    has_other_interface = true;
    if (absl::c_linear_search(theirs, address)) shared.insert(name);
  }
  std::vector<std::string> settings;
  if (has_other_interface) {
    settings.push_back(absl::StrCat("UCX_NET_DEVICES=", working));
  }
  if (has_unanswered_ipv4) settings.emplace_back("UCX_TCP_AF_PRIO=inet6");
  if (settings.empty()) {
    return "; if the rank runs, check UCX_NET_DEVICES and UCX_TLS, and behind "
           "a firewall UCX_TCP_PORT_RANGE";
  }
  return absl::StrCat(
      shared.empty() ? ""
                     : "; both hosts have the same address on " +
                           absl::StrJoin(shared, ", "),
      "; its host answered on ", working, ", so if the rank runs, set ",
      absl::StrJoin(settings, " and "));
}

}  // namespace pcomm::internal
