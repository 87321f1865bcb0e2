// A host watch decides whether one address of another host has fallen silent.
//
// The kernel sends keepalives on each lifeline, and the other kernel answers
// them whatever its processes do. But it sends at most one a second, so with a
// short timeout a single lost packet would condemn a host. Therefore the kernel
// only reports the silence, and the watch then asks for itself:
//
//   last answer    keepalive   suspect: a new connection          timeout
//        |             |       |    in every 32nd of the timeout  |
//        +-------------?-------?--?--?--?--?--?--?--?--?--?--?--?-+--> lost
//
// Any answer starts the line anew. A host is lost only after eight questions in
// a row have had none, so a rank that comes back from computing asks first.

#ifndef PCOMM_NET_HOST_WATCH_H_
#define PCOMM_NET_HOST_WATCH_H_

#include <chrono>
#include <optional>

#include "absl/status/status.h"
#include "pcomm/base/platform.h"
#include "pcomm/net/dialer.h"

namespace pcomm::internal {

class HostWatch {
 public:
  using Clock = std::chrono::steady_clock;

  // The host has just answered.
  explicit HostWatch(Nanos timeout);

  // Turns on the keepalives of a connection to the host.
  absl::Status KeepAlive(int lifeline) const;

  // Check has nothing to do before this time.
  Clock::time_point due() const { return due_; }

  // Returns whether the host still counts as there. `lifeline` is any open
  // connection that KeepAlive has had.
  bool Check(int lifeline);

 private:
  std::chrono::seconds keepalive_interval() const;
  Nanos probe_interval() const { return timeout_ / 32; }
  Nanos suspect_after() const;

  Nanos timeout_;
  Clock::time_point last_answer_ = Clock::now();
  Clock::time_point due_;
  std::optional<Dialer> prober_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_NET_HOST_WATCH_H_
