#ifndef PCOMM_BOOT_RENDEZVOUS_SERVER_H_
#define PCOMM_BOOT_RENDEZVOUS_SERVER_H_

#include <cstddef>
#include <list>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "pcomm/base/descriptor.h"
#include "pcomm/base/record_socket.h"
#include "pcomm/boot/deadline.h"
#include "pcomm/boot/rendezvous/protocol.h"
#include "pcomm/boot/rendezvous/rendezvous.h"

namespace pcomm::internal::rendezvous {

// Runs rank 0's side of protocol.h. A caller is pending until it has
// claimed a rank; nothing that it does meanwhile fails or delays the join.
// Until the first round ends, a rank can be given up and claimed again, as by a
// rank that restarts.
class Server {
 public:
  Server(Plan plan, JoinDeadline deadline)
      : plan_(std::move(plan)), deadline_(deadline), members_(plan_.size) {}

  absl::Status AllGather(std::span<const std::byte> mine,
                         std::span<std::byte> all);

 private:
  struct Member {
    RecordSocket records;
    absl::Duration began;  // Its join began this long after this rank's.
    uint64_t nonce;
    std::optional<std::string> share = std::nullopt;
    bool gave_up = false;
  };

  absl::Status Open();
  // Returns once every member has a share. A timeout is still without its
  // limit.
  absl::Status Collect();
  absl::Status Serve();
  absl::Status Admit();
  // Returns whether the caller is still pending.
  bool Hear(RecordSocket& caller);
  std::optional<launcher::Refusal> Judge(const Claim& claim,
                                         absl::Duration began);
  // Returns whether the member's connection is still of use.
  static bool Hear(Member& member);
  absl::Status Distribute(std::span<const std::byte> mine,
                          std::span<std::byte> all);

  const Plan plan_;
  const JoinDeadline deadline_;
  bool complete_ = false;  // The first round has ended.
  Descriptor listener_;
  std::list<RecordSocket> pending_;             // The oldest comes first.
  std::vector<std::optional<Member>> members_;  // Rank 0's stays empty.
  std::string last_stranger_;
};

}  // namespace pcomm::internal::rendezvous

#endif  // PCOMM_BOOT_RENDEZVOUS_SERVER_H_
