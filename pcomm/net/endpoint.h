// An endpoint connects to one peer's worker, and queues what is sent there.

#ifndef PCOMM_NET_ENDPOINT_H_
#define PCOMM_NET_ENDPOINT_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/net/ordering.h"
#include "pcomm/net/ucx_library.h"

namespace pcomm::internal {

// A key gives the right to put into, and to get from, one of a peer's segments.
// It is null once the endpoint is closed.
using RemoteKey = std::unique_ptr<ucp_rkey, void (*)(ucp_rkey_h)>;

struct Transmission {
  enum Kind {
    kMessage,         // Sends an active message of `header` and `bytes`.
    kPut,             // Puts `bytes`.
    kGet,             // Fills `bytes`.
    kFlag,            // Puts `word`.
    kFencedFlag,      // Puts `word` behind a fence, once the put before it has
                      // ended.
    kFlush,           // Ends when all before it has arrived.
    kFlushUnlessTcp,  // Flushes, but does nothing over tcp.
    kBarrier,         // Flushes, and nothing else starts before it ends.
  };

  Kind kind;
  std::string header = {};
  std::span<const std::byte> bytes = {};
  ucp_mem_h registration = nullptr;             // It covers `bytes`, if set.
  std::shared_ptr<const void> owner = nullptr;  // Keeps `bytes` alive.
  std::shared_ptr<RemoteKey> key = nullptr;
  uint64_t address = 0;
  uint64_t word = 0;
  void* request = nullptr;  // It is set while UCX works on the operation.
};

// Operations start in order. UCX would queue without bound when it runs out of
// resources, so only a few are handed to it; the rest wait here for Pump.
// Before Open, all of them wait.
class Endpoint {
 public:
  // `on_failure` is called once at most, possibly from within UCX. The worker
  // must outlive the endpoint.
  Endpoint(const UcxLibrary& ucx, ucp_worker_h worker,
           std::function<void(absl::Status)> on_failure);
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;
  ~Endpoint();

  // Connects to the worker that has `address`, and starts what is queued.
  void Open(std::string_view address);
  bool was_opened() const { return was_opened_; }

  // Only an endpoint that is open has lanes. UCX may change them until the
  // peer's first packet has come.
  std::vector<Lane> Lanes() const;
  bool over_tcp() const { return over_tcp_; }

  // Returns UCX's words for how it sent the first large write that did not end
  // at once, if there was one.
  const std::string& large_write_protocol() const {
    return large_write_protocol_;
  }

  // The endpoint must be open, or never be opened. Keys with the same `id`
  // are unpacked once.
  absl::StatusOr<std::shared_ptr<RemoteKey>> Unpack(uint64_t id,
                                                    std::string_view packed);

  // Returns the value that ended() has once the operation is over.
  uint64_t Start(Transmission operation);

  // Retires what has ended and starts what can. Returns whether it did either.
  bool Pump();

  uint64_t ended() const { return ended_; }
  bool idle() const { return operations_.empty(); }

  // Drops the connection at once. Pump until idle before destruction.
  void Close();

 private:
  bool MayIssueNext();
  void IssueNext();
  void* Issue(Transmission& operation);
  void NoteProtocol(void* request);
  bool HasEnded(Transmission& operation);
  void Fail(ucs_status_t status, std::string_view action);

  const UcxLibrary& ucx_;
  ucp_worker_h worker_;
  std::function<void(absl::Status)> on_failure_;
  ucp_ep_h endpoint_ = nullptr;
  bool failed_ = false;
  bool was_opened_ = false;
  bool over_tcp_ = false;
  absl::flat_hash_map<uint64_t, std::weak_ptr<RemoteKey>> keys_;
  // A region is exposed anew in every step; its key should outlast the gaps.
  std::array<std::shared_ptr<RemoteKey>, 8> recent_keys_;
  size_t unpacked_count_ = 0;
  std::deque<Transmission> operations_;  // Those in flight come first.
  size_t in_flight_ = 0;
  size_t open_requests_ = 0;
  std::string large_write_protocol_;
  uint64_t ended_ = 0;
};

}  // namespace pcomm::internal

#endif  // PCOMM_NET_ENDPOINT_H_
