// ShmConnections holds the Unix sockets among the ranks of one host. It
// identifies each peer, delivers its records in order, and reports its end.
//
// A rank connects on first use. It writes to the first socket that it has for a
// peer, and reads from all, so two ranks may connect to each other at once.
// After writing, it rings the doorbell in the peer's status page.

#ifndef PCOMM_SHM_CONNECTIONS_H_
#define PCOMM_SHM_CONNECTIONS_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "absl/status/statusor.h"
#include "pcomm/base/descriptor.h"
#include "pcomm/base/record_socket.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/shm/status_page.h"

namespace pcomm::internal {

// A rank learns this about its host while it joins.
struct HostInfo {
  int rank = 0;
  uint64_t job_secret = 0;
  Descriptor listener;
  // This names the listener of each rank on the host, this rank included.
  absl::flat_hash_map<int, std::string> socket_names;
};

class ShmConnections {
 public:
  class Listener {
   public:
    // `descriptor` is valid if one was sent with the record.
    virtual void OnRecord(int peer, std::string_view record,
                          Descriptor descriptor) = 0;
    virtual void OnLost(int peer, Departure departure,
                        const absl::Status& cause) = 0;

   protected:
    ~Listener() = default;
  };

  static absl::StatusOr<std::unique_ptr<ShmConnections>> Create(HostInfo host);

  // These have the contracts of their namesakes in Carrier.
  void Connect(int rank) { FindOrConnect(rank); }
  void Disconnect(int rank, absl::Status cause);
  void Post(int rank, std::string_view record, Descriptor descriptor = {});
  uint64_t Flush(int rank);
  bool IsFlushed(int rank, uint64_t mark);
  bool NeedsPoll() const;
  bool Advance(Poll poll, Listener& listener);
  SleepPlan PrepareToSleep() const;
  const absl::Status& health() const { return health_; }
  void SayGoodbye();
  bool GoodbyesAreFlushed() const;
  void Stop();

  StatusPage& page() { return page_; }

  // The result is empty unless the link is up.
  PeerStatusPage& PageOf(int rank) { return peers_[rank].page; }

 private:
  static constexpr int kUnidentified = -1;

  struct Connection {
    uint64_t id;
    RecordSocket records;
    // An outgoing connection knows this from the start, and an accepted one
    // learns it from the Hello.
    int rank = kUnidentified;
    bool identified = false;  // A valid Hello has arrived.
    bool awaits_room = false;
  };

  struct Peer {
    std::vector<Connection*> connections;  // Records are written to the first.
    // This pidfd reports the end of a peer whose child holds its sockets open.
    Descriptor process;
    PeerStatusPage page;
    Departure departure = Departure::kUnknown;
    absl::Status cause;  // It is OK until the link fails.
    bool muted = false;
  };

  ShmConnections(HostInfo host, Descriptor epoll, StatusPage page);

  // Connects on first use. Returns null if the link has failed.
  Peer* FindOrConnect(int rank);
  Connection& AddConnection();
  void RemoveConnection(Connection& connection);
  void TryConnect(Connection& connection);
  void AcceptAll();
  absl::Status Watch(int operation, const Descriptor& descriptor,
                     uint32_t events, uint64_t token);
  absl::Status QueueHello(Connection& connection);
  void Write(Connection& connection);
  // Handles a bounded number of records, or all of them if the link has failed.
  void ReadSome(Connection& connection, Listener& listener);
  // Gives up the rank, if any, whose Hello is next on an unidentified
  // connection.
  void DisconnectSender(Connection& connection, absl::Status cause);
  absl::Status Handle(Connection& connection, std::string_view bytes,
                      Listener& listener);
  absl::Status HandleHello(Connection& connection, uint64_t secret, int rank,
                           bool with_process);
  void MarkFailed(int rank, absl::Status cause);
  void ReapFailed(Listener& listener);

  HostInfo host_;
  Descriptor epoll_;
  StatusPage page_;
  absl::Status health_;
  Descriptor unwatched_;  // It is accepted, but epoll had no room for it.
  uint64_t last_connection_id_ = 0;
  absl::btree_map<uint64_t, std::unique_ptr<Connection>> connections_;
  absl::node_hash_map<int, Peer> peers_;
  // Their listener's queue was full, or they await the quota of descriptors.
  absl::btree_set<uint64_t> retries_;
  absl::btree_set<uint64_t> unread_;  // ReadSome has left records on these.
  std::vector<int> failed_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_SHM_CONNECTIONS_H_
