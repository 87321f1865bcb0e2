// The connections among the ranks of one host: who is at the other end, records
// in order, and the peer's end.
//
// A rank connects on first use. It writes to the first socket that it has for a
// peer, and reads from all, so two ranks may connect to each other at once.
// After writing, it sets a word in the peer's memory, so that a rank which
// polls needs no system call to learn that there is nothing to read.

#ifndef PCOMM_SHM_CONNECTIONS_H_
#define PCOMM_SHM_CONNECTIONS_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "absl/status/statusor.h"
#include "pcomm/base/descriptor.h"
#include "pcomm/base/record_socket.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/shm/shared_file.h"

namespace pcomm::internal {

// What a rank has learnt of its host while joining.
struct Neighbourhood {
  int rank = 0;
  uint64_t job_secret = 0;
  Descriptor listener;
  // The listeners of the ranks on this host, this one's included.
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

  static absl::StatusOr<std::unique_ptr<ShmConnections>> Create(
      Neighbourhood neighbourhood);

  // These have the contracts of their namesakes in Carrier.
  void Connect(int rank) { Reach(rank); }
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

 private:
  static constexpr int kStranger = -1;

  struct Line {
    uint64_t id;
    RecordSocket records;
    int rank = kStranger;  // Known from the start on a line that we dialled.
    bool greeted = false;  // The other end has proven itself.
    bool awaits_room = false;
  };

  struct Peer {
    std::vector<Line*> lines;  // We write to the first.
    Descriptor process;        // A forked child holds sockets open, not this.
    Mapping attention;
    Departure departure = Departure::kUnknown;
    absl::Status cause;  // Not OK once the link is doomed.
    bool muted = false;
  };

  ShmConnections(Neighbourhood neighbourhood, Descriptor epoll,
                 SharedFile attention);

  // Null if the link is doomed.
  Peer* Reach(int rank);
  Line& AddLine();
  void RemoveLine(Line& line);
  void Dial(Line& line);
  void AcceptAll();
  absl::Status Watch(int operation, const Descriptor& descriptor,
                     uint32_t events, uint64_t token);
  absl::Status Greet(Line& line);
  void Write(Line& line);
  void ReadAll(Line& line, Listener& listener);
  // Gives up the member, if any, whose greeting is next on a stranger's line.
  void DisconnectGreeter(Line& line, absl::Status cause);
  absl::Status Handle(Line& line, std::string_view bytes, Listener& listener);
  absl::Status Recognise(Line& line, uint64_t secret, int rank,
                         bool with_process);
  void Doom(int rank, absl::Status cause);
  void BuryDoomed(Listener& listener);

  Neighbourhood neighbourhood_;
  Descriptor epoll_;
  SharedFile attention_;
  absl::Status health_;
  uint64_t last_line_id_ = 0;
  absl::btree_map<uint64_t, std::unique_ptr<Line>> lines_;
  absl::node_hash_map<int, Peer> peers_;
  std::vector<uint64_t> busy_lines_;  // The listener's queue was full.
  std::vector<int> doomed_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_SHM_CONNECTIONS_H_
