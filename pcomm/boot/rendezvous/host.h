#ifndef PCOMM_BOOT_RENDEZVOUS_HOST_H_
#define PCOMM_BOOT_RENDEZVOUS_HOST_H_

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

// Runs rank 0's side of protocol.h. A caller waits in the lobby until it has
// claimed a seat; nothing that it does there fails or delays the join. Until
// the first round ends, a seat can be left and taken again, as by a rank that
// restarts.
class Host {
 public:
  Host(Plan plan, JoinDeadline deadline)
      : plan_(std::move(plan)), deadline_(deadline), seats_(plan_.size) {}

  absl::Status AllGather(std::span<const std::byte> mine,
                         std::span<std::byte> all);

 private:
  struct Seat {
    RecordSocket records;
    absl::Duration began;  // Its join began this long after this rank's.
    uint64_t nonce;
    std::optional<std::string> share = std::nullopt;
    bool gave_up = false;
  };

  absl::Status Open();
  // Returns once every seat has a share. A timeout is still without its limit.
  absl::Status Collect();
  absl::Status Serve();
  absl::Status Admit();
  // Returns whether the caller stays in the lobby.
  bool Hear(RecordSocket& caller);
  std::optional<launcher::Refusal> Judge(const Claim& claim,
                                         absl::Duration began);
  // Returns whether the seat's connection is still of use.
  static bool Hear(Seat& seat);
  absl::Status Distribute(std::span<const std::byte> mine,
                          std::span<std::byte> all);

  const Plan plan_;
  const JoinDeadline deadline_;
  bool complete_ = false;  // The first round has ended.
  Descriptor listener_;
  std::list<RecordSocket> lobby_;           // The oldest comes first.
  std::vector<std::optional<Seat>> seats_;  // Rank 0's stays empty.
  std::string last_stranger_;
};

}  // namespace pcomm::internal::rendezvous

#endif  // PCOMM_BOOT_RENDEZVOUS_HOST_H_
