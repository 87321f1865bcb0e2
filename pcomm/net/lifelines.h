// Lifelines notice the end of remote peers, and the loss of their hosts.
//
// A lifeline is a TCP connection that carries one greeting and then nothing.
// The peer's kernel closes it when the process ends, and answers its keepalives
// while the process is only busy or stopped. A timeout on UCX's own connection
// could not tell those apart, and a forked child would keep that one open.
//
//   Connect --> connecting --- the peer's kernel answers ---> connected
//                   |                                             |
//                   | refused, or the timeout passes              | closed, or
//                   v                                             | silent
//                 broken <----------------------------------------+
//
// UCX's own connect can block for minutes on a lost host, so the carrier gives
// UCX a peer's address only once the lifeline is connected.

#ifndef PCOMM_NET_LIFELINES_H_
#define PCOMM_NET_LIFELINES_H_

#include <chrono>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "pcomm/base/descriptor.h"
#include "pcomm/base/platform.h"
#include "pcomm/base/uninherited.h"
#include "pcomm/net/interfaces.h"

namespace pcomm::internal {

class Lifelines {
 public:
  struct Options {
    int rank;
    int job_size;
    uint64_t job_secret;
    bool one_host;
    // It is at least 2 s. If it is infinite, no keepalives are sent, and only
    // the kernel's own limit ends an attempt to connect.
    absl::Duration timeout;
    // The listener takes the highest free port of these, or else any.
    uint16_t first_port = 0;
    uint16_t last_port = 0;
  };

  static absl::StatusOr<std::unique_ptr<Lifelines>> Create(
      const Options& options);

  // Returns what a peer's Connect needs.
  std::string Address() const;

  // Starts the lifeline to `peer`, and returns true if it is already connected.
  // After false, Poll reports the outcome. A nearby host answers within
  // microseconds, so this waits up to 200 of those; after waiting in vain it
  // does not wait again for 10 ms.
  absl::StatusOr<bool> Connect(int peer, std::string_view address);

  // Closes the lifelines in both directions, and any that `peer` makes later,
  // so that the peer gives up too.
  void Close(int peer);

  // Reports OK once for each lifeline that has connected, and the cause once
  // for each that has broken. `on_change` must not call this object.
  void Poll(absl::FunctionRef<void(int peer, absl::Status status)> on_change);

  // Poll has work when the descriptor is readable, or when the time is up.
  int descriptor() const { return epoll_.get(); }
  Nanos TimeUntilPoll() const;

  bool any_connecting() const { return !attempts_.empty(); }

  // Returns the peers whose own lifelines to this rank are open.
  std::vector<int> AcceptedPeers() const;

  // It is not OK while a shortage keeps a peer's lifeline from being accepted.
  const absl::Status& health() const { return health_; }

  // Returns advice to append to an error of UCX if this host and the peer's
  // have an address in common, and otherwise nothing.
  std::string WarnOfSharedAddresses(std::string_view address) const;

 private:
  using Clock = std::chrono::steady_clock;

  // An attempt tries all of a host's addresses at once, and keeps the first
  // that answers.
  struct Attempt {
    std::string host;
    std::vector<Uninherited> sockets = {};
    Clock::time_point deadline = Clock::time_point::max();
    bool refused = false;
  };

  explicit Lifelines(const Options& options) : options_(options) {}

  absl::Status Listen();
  absl::Status Watch(int operation, int socket, uint32_t events, int key);
  bool IsOwn(std::string_view address) const;

  // Waits up to `wait` for an answer, and has the result of Connect. An attempt
  // that has ended is removed.
  absl::StatusOr<bool> CheckAttempt(int peer, Nanos wait);
  absl::Status Establish(int peer, Uninherited socket);
  absl::Status KeepAlive(int socket) const;

  void AcceptSome();
  // Takes or closes `socket` and returns true, unless it is still silent.
  bool ReadGreeting(Uninherited& socket);

  Options options_;
  std::vector<Interface> interfaces_;
  Descriptor epoll_;
  Uninherited listener_;
  uint16_t port_ = 0;
  absl::Status health_;
  bool must_accept_ = false;  // The listener's queue may not be empty.
  Clock::time_point next_wait_;
  absl::flat_hash_map<int, Attempt> attempts_;
  absl::flat_hash_map<int, Uninherited> outgoing_;
  absl::flat_hash_map<int, Uninherited> incoming_;  // They are only kept open.
  // A peer greets in its next pcomm call, which may be long after it connected.
  std::deque<Uninherited> silent_;
  absl::flat_hash_set<int> closed_;
  // A lost host is waited for once, and not once for each of its ranks.
  absl::flat_hash_set<std::string> lost_hosts_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_NET_LIFELINES_H_
