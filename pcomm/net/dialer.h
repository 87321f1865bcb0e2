// A dialer makes one TCP connection to a port that has several addresses,
// without blocking.
//
// It tries the addresses in order, a few milliseconds apart, and keeps the
// first that answers. It then starts over at intervals, because the kernel
// repeats a lost SYN only after a second, which is too seldom for a short
// timeout.

#ifndef PCOMM_NET_DIALER_H_
#define PCOMM_NET_DIALER_H_

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/platform.h"
#include "pcomm/base/uninherited.h"
#include "pcomm/net/interfaces.h"

namespace pcomm::internal {

// Returns a TCP socket that does not block.
absl::StatusOr<Uninherited> NewTcpSocket(int family);

absl::Status SetSocketOption(int socket, int level, int name, int64_t value);

// Returns the errno of a socket's failure, or 0, and clears it.
int TakeSocketError(int socket);

class Dialer {
 public:
  using Clock = std::chrono::steady_clock;

  // `watch`, if set, gets each new socket. That turns writable when Advance has
  // work.
  Dialer(std::vector<SocketAddress> targets, Nanos redial_interval,
         std::function<absl::Status(int socket)> watch = nullptr);

  // Dials if it is time to, and waits up to `wait` for an answer. Returns the
  // connection once there is one. It fails only for a shortage on this host.
  //
  // Closing any of its sockets resets the connection, so that it takes no place
  // in the queue of a listener whose process is busy.
  absl::StatusOr<std::optional<Uninherited>> Advance(Nanos wait);

  Clock::time_point next_dial() const { return next_dial_; }
  int dial_count() const { return dial_count_; }

  // A target that has refused is not dialled again.
  bool first_refused() const { return !refused_.empty() && refused_.front(); }
  bool any_refused() const { return std::ranges::count(refused_, true) > 0; }
  bool all_refused() const { return std::ranges::count(refused_, false) == 0; }

 private:
  struct Call {
    size_t target;
    Uninherited socket;
  };

  absl::Status DialNext();
  void NoteFailure(size_t target, int error);

  std::vector<SocketAddress> targets_;
  Nanos redial_interval_;
  std::function<absl::Status(int socket)> watch_;
  std::vector<bool> refused_;

  std::deque<Call> calls_;  // The oldest comes first.
  size_t next_target_ = 0;
  Clock::time_point next_dial_;
  int dial_count_ = 0;
};

}  // namespace pcomm::internal

#endif  // PCOMM_NET_DIALER_H_
