#ifndef PCOMM_BOOT_LAUNCHER_SERVER_H_
#define PCOMM_BOOT_LAUNCHER_SERVER_H_

#include <poll.h>

#include <list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "pcomm/base/descriptor.h"
#include "pcomm/base/record_socket.h"
#include "pcomm/boot/launcher/protocol.h"

namespace pcomm::internal::launcher {

// Runs the launcher's side of protocol.h. It never blocks.
class Server {
 public:
  Server(int size, std::vector<Descriptor> listeners);

  // Adds what Serve waits for.
  void Watch(std::vector<pollfd>& watched) const;

  // Does all that can be done now. Fails only if it cannot accept.
  absl::Status Serve();

  // `cause` completes "rank 2 ...". Takes effect in the next Serve.
  void RankEnded(int rank, std::string cause);

  // Returns whether some rank waited in a join that this one had ended without
  // beginning.
  bool deserted(int rank) const { return ranks_[rank].deserted; }

  // Returns whether the rank has sent an Abort.
  bool aborted(int rank) const { return ranks_[rank].aborted; }

 private:
  struct RankState {
    int joins_begun = 0;
    std::optional<std::string> end;
    bool deserted = false;
    bool aborted = false;
  };

  struct Connection {
    RecordSocket records;
    std::optional<int> rank = std::nullopt;  // The Hello sets it.
    int join = 0;
    std::optional<std::string> share = std::nullopt;  // A waiting rank has one.
  };

  struct Join {
    // Each rank's entry is null before its Hello and after its connection ends.
    std::vector<Connection*> members;
    std::optional<Refusal> refusal;  // Once set, it answers every share.
  };

  // These return whether the connection is still of use.
  bool ReadFrom(Connection& connection);
  bool Handle(Connection& connection, std::string_view record);
  bool Admit(Connection& connection, const Hello& hello);

  // Answers those who wait in the join, if their round has ended.
  void Settle(int number, Join& join);
  std::optional<Refusal> ReasonToRefuse(int number, const Join& join);
  bool IsOver(int number, const Join& join) const;

  std::vector<RankState> ranks_;
  std::vector<Descriptor> listeners_;
  std::list<Connection> connections_;  // The oldest comes first.
  std::map<int, Join> joins_;
};

}  // namespace pcomm::internal::launcher

#endif  // PCOMM_BOOT_LAUNCHER_SERVER_H_
