// Lifelines notice the end of remote peers, and the loss of their hosts.
//
// A lifeline is a TCP connection that carries no data. The peer's kernel closes
// it when the process ends, and answers its keepalives while the process is
// only busy or stopped. A timeout on UCX's own connection could not tell those
// apart, and a forked child would keep that one open.
//
//              the peer's kernel answers              Confirm
//   Connect --> connecting ---------> unconfirmed -------------> confirmed
//                   |                      |                         |
//                   | refused, or the      | closed; silent; or      | closed;
//                   v timeout passes       v ten pings are echoed    v silent
//                   +----------------------+-------> broken <--------+
//
// UCX connects only while both processes poll, so a link that is not made may
// have a busy peer or a broken path. An echoed ping shows that both have
// polled.
//
// A lifeline is made on one of the interfaces that UCX may use. If UCX then
// picks another, Follow moves it there, so that it shares the data's fate.

#ifndef PCOMM_NET_LIFELINES_H_
#define PCOMM_NET_LIFELINES_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "pcomm/base/descriptor.h"
#include "pcomm/base/platform.h"
#include "pcomm/base/uninherited.h"
#include "pcomm/net/dialer.h"
#include "pcomm/net/host_watch.h"
#include "pcomm/net/interfaces.h"
#include "pcomm/net/lifeline_listener.h"

namespace pcomm::internal {

class Lifelines {
 public:
  struct Options {
    int rank;
    int job_size;
    uint64_t job_secret;
    bool one_host;
    // It is at least 2 s. If it is infinite, no host is watched, and an attempt
    // to connect ends after two minutes.
    absl::Duration timeout;
    PortRange ports = {};
    // These are UCX's. If none has an IP address, every interface is used.
    std::vector<std::string> devices = {};
  };

  using OnChange = absl::FunctionRef<void(int peer, absl::Status status)>;

  static absl::StatusOr<std::unique_ptr<Lifelines>> Create(Options options);

  // Returns what a peer's Connect needs.
  std::string Address() const;

  // Starts the lifeline to `peer`, and returns true if it is already connected.
  // After false, Poll reports the outcome. A nearby host answers within
  // microseconds, so this waits up to 200 of those; after waiting in vain it
  // does not wait again for 10 ms.
  absl::StatusOr<bool> Connect(int peer, std::string_view address);

  // Moves a connected lifeline to the cable of UCX's `device`. If the host does
  // not answer there, the lifeline stays, or breaks if the data goes by TCP
  // too.
  void Follow(int peer, std::string_view device, bool data_is_tcp);

  // Says that data has come from `peer`, which ends the pings.
  void Confirm(int peer);

  // Closes the lifelines in both directions, and any that `peer` makes later,
  // so that the peer gives up too.
  void Close(int peer);

  // Reports OK once for each lifeline that has connected, and the cause once
  // for each that has broken. `on_change` may call this object.
  void Poll(OnChange on_change);

  // Poll has work when the descriptor is readable, or when the time is up.
  int descriptor() const { return epoll_.get(); }
  Nanos TimeUntilPoll() const;

  bool any_connecting() const { return !attempts_.empty(); }

  const LifelineListener& listener() const { return *listener_; }

  // Returns what to append to the error of a link that UCX never made: the
  // settings that may mend it.
  std::string Advise(int peer) const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Lifeline {
    std::string peer_addresses;  // Spaces separate them.
    uint16_t peer_port = 0;
    Uninherited socket = {};  // It is open only while it is connected.
    std::string host = {};    // The socket leads to this address,
    std::string source = {};  // from this one.
    bool confirmed = false;
    int echo_count = 0;
  };

  struct Attempt {
    Dialer dialer;
    Clock::time_point deadline;
    bool first_target_is_proven = false;
    // This is set if the attempt is to move a lifeline, and must succeed.
    std::string required_device = {};
  };

  struct WatchedHost {
    HostWatch watch;
    absl::flat_hash_set<int> peers = {};
  };

  struct Change {
    int peer;
    absl::Status status;
  };

  explicit Lifelines(Options options) : options_(std::move(options)) {}

  absl::Status Listen();
  bool IsOwn(std::string_view address) const;
  // Returns the name of this host's interface with that address, if any.
  std::string_view InterfaceWith(std::string_view address) const;

  std::vector<SocketAddress> TargetsOf(const Lifeline& lifeline) const;
  Attempt& StartAttempt(int peer, std::vector<SocketAddress> targets);
  // Waits up to `wait` for an answer, and has the result of Connect. An attempt
  // that has ended is removed.
  absl::StatusOr<bool> CheckAttempt(int peer, Nanos wait);
  absl::Status FailureOf(const Attempt& attempt, const Lifeline& lifeline);
  absl::Status Establish(int peer, Uninherited socket);
  void Disconnect(int peer);

  void AdvanceAttempt(int peer, std::vector<Change>& changes);
  void Read(int peer, std::vector<Change>& changes);
  void RunTimers(std::vector<Change>& changes);
  void SchedulePing(int peer);

  Options options_;
  std::vector<Interface> all_interfaces_;
  std::vector<Interface> interfaces_;  // Peers are told of these.
  absl::flat_hash_map<std::string, std::vector<std::string>>
      interfaces_of_devices_;
  Descriptor epoll_;
  std::unique_ptr<LifelineListener> listener_;
  Clock::time_point next_wait_;
  // No attempt, ping or watch is due before this time.
  Clock::time_point next_timer_ = Clock::time_point::max();
  absl::node_hash_map<int, Lifeline> lifelines_;
  absl::node_hash_map<int, Attempt> attempts_;
  absl::flat_hash_map<int, Clock::time_point> next_pings_;
  absl::node_hash_map<std::string, WatchedHost> watched_;  // By Lifeline::host.
  // Both go by Lifeline::peer_addresses, so that what one rank of a host has
  // shown need not be waited for again with each of the others.
  absl::flat_hash_map<std::string, std::string> proven_addresses_;
  absl::flat_hash_set<std::string> lost_hosts_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_NET_LIFELINES_H_
