// The listener is the passive end of lifelines.h. It accepts the lifelines of
// peers, keeps them open, and echoes their pings.

#ifndef PCOMM_NET_LIFELINE_LISTENER_H_
#define PCOMM_NET_LIFELINE_LISTENER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/descriptor.h"
#include "pcomm/base/platform.h"
#include "pcomm/base/uninherited.h"

namespace pcomm::internal {

// A lifeline begins with this. Each further byte is a ping.
struct LifelineGreeting {
  static constexpr size_t kSize = 12;
  uint64_t job_secret = 0;
  int32_t rank = 0;
  static auto Fields(auto& s) { return std::tie(s.job_secret, s.rank); }
};

struct PortRange {
  uint16_t first = 0;
  uint16_t last = 0;
};

class LifelineListener {
 public:
  // Listens on `host`, at the highest free port of `ports`, or else at any.
  static absl::StatusOr<std::unique_ptr<LifelineListener>> Create(
      std::string_view host, PortRange ports, int job_size,
      uint64_t job_secret);

  uint16_t port() const { return port_; }

  // Poll has work when the descriptor is readable, or when the time is up.
  int descriptor() const { return epoll_.get(); }
  Nanos TimeUntilPoll() const;
  void Poll();

  // Closes the lifelines of `peer`, and any that it makes later.
  void Close(int peer);

  // Returns the peers whose lifelines are open.
  std::vector<int> Peers() const;

  // It is not OK while a shortage keeps a lifeline from being accepted.
  const absl::Status& health() const { return health_; }

 private:
  static constexpr int kSilent = -1;

  struct Accepted {
    Uninherited socket;
    // A peer greets in its next pcomm call, which may be long after it
    // connected.
    int peer = kSilent;
  };
  using AcceptedById = absl::btree_map<uint64_t, Accepted>;

  LifelineListener(int job_size, uint64_t job_secret)
      : job_size_(job_size), job_secret_(job_secret) {}

  absl::Status Listen(std::string_view host, PortRange ports);
  void AcceptSome();
  // Reads a greeting or a ping. It closes the connection if that has ended, or
  // is not of this job.
  void Read(AcceptedById::iterator entry);
  void Remove(AcceptedById::iterator entry);

  int job_size_;
  uint64_t job_secret_;
  Descriptor epoll_;
  Uninherited socket_;
  uint16_t port_ = 0;
  absl::Status health_;
  bool must_accept_ = false;  // The socket's queue may not be empty.
  uint64_t last_id_ = 0;
  AcceptedById accepted_;
  int silent_count_ = 0;
  absl::flat_hash_set<int> closed_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_NET_LIFELINE_LISTENER_H_
