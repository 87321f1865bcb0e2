// Notices the end of remote peers, and the loss of their hosts.
//
// A lifeline is a TCP connection that carries one greeting and then nothing.
// The peer's kernel closes it when the process ends, and answers its keepalives
// while the process is only busy or stopped. A timeout on UCX's own connection
// could not tell those apart, and a forked child would keep that one open.

#ifndef PCOMM_NET_LIFELINES_H_
#define PCOMM_NET_LIFELINES_H_

#include <cstdint>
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
    absl::Duration timeout;  // Finite, and at least 2 s.
  };

  static absl::StatusOr<std::unique_ptr<Lifelines>> Create(
      const Options& options);

  // What a peer's Tie needs.
  std::string Address() const;

  // Blocks until the peer's kernel has answered, or for the timeout at most;
  // so that UCX, whose connect blocks for minutes, meets no lost host.
  absl::Status Tie(int peer, std::string_view introduction);
  // Closes the lines in both directions, so that the peer gives up too.
  void Cut(int peer);

  // For an error of UCX: says so if an address is the peer's and this host's.
  std::string WarnOfSharedAddresses(std::string_view introduction) const;

  // Readable when Poll has work.
  int descriptor() const { return epoll_.get(); }
  // Reports each line that has broken, until that is cut.
  void Poll(absl::FunctionRef<void(int peer, absl::Status cause)> on_broken);

 private:
  explicit Lifelines(const Options& options) : options_(options) {}

  absl::Status Listen();
  absl::Status Watch(int socket, int peer);
  void AcceptAll();
  bool IsOwn(std::string_view address) const;
  absl::StatusOr<Uninherited> ConnectToAny(
      const std::vector<SocketAddress>& addresses) const;
  absl::Status KeepAlive(int socket) const;

  Options options_;
  std::vector<Interface> interfaces_;
  Descriptor epoll_;
  Uninherited listener_;
  uint16_t port_ = 0;
  absl::flat_hash_map<int, Uninherited> outgoing_;
  absl::flat_hash_map<int, Uninherited> incoming_;  // Only kept open.
  // So that a lost host is waited for once, and not once for each of its ranks.
  absl::flat_hash_set<std::string> lost_hosts_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_NET_LIFELINES_H_
